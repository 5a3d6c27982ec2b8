package order

import (
	"slices"
	"testing"

	"github.com/amgsrv/amgsrv/internal/testkit/model"
)

func TestPartitionKeepsTheVelocitiesOfANodeTogether(t *testing.T) {
	for _, f := range []model.Flow{{Elements: 24}, {Elements: 24, Slack: 1e-3}, {Elements: 4, Cube: true}} {
		f.Viscosity, f.Open = 1, true
		a, fields := f.Matrix()
		for parts := 2; parts <= 9; parts++ {
			perm, starts := Partition(a.Canonical(), parts, 1, nil, nil)
			moved := Gather(fields, perm)
			for k, field := range moved {
				if 0 < field && field < fields[a.Rows-1] && (slices.Contains(starts, k) || moved[k-1] != field-1 || perm != nil && perm[k-1] != perm[k]-1) {
					t.Fatalf("%+v, %d parts: row %d is apart from the rest of its node", f, parts, k)
				}
			}
		}
	}
}

package order

import (
	"slices"
	"testing"

	"github.com/amgsrv/amgsrv/internal/testkit/model"
)

func TestPartitionKeepsTheVelocitiesOfANodeTogether(t *testing.T) {
	for _, slack := range []float64{0, 1e-3} {
		a, fields := model.Flow{Elements: 24, Viscosity: 1, Slack: slack, Open: true}.Matrix()
		for parts := 2; parts <= 9; parts++ {
			perm, starts := Partition(a.Canonical(), parts, 1, nil, nil)
			moved := Gather(fields, perm)
			for k, field := range moved {
				if field == 1 && (slices.Contains(starts, k) || moved[k-1] != 0 || perm != nil && perm[k-1] != perm[k]-1) {
					t.Fatalf("slack %g, %d parts: row %d is apart from the rest of its node", slack, parts, k)
				}
			}
		}
	}
}

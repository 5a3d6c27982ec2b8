package amg

import (
	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/dist"
	"github.com/amgsrv/amgsrv/internal/method"
)

// A row whose sum is more than this share of its diagonal is left to the smoother.
const dominance = 0.9

// classical returns the prolongator of classical AMG for a scalar matrix.
func classical(a dist.Matrix, c method.Multigrid, depth int) dist.Matrix {
	if depth > 0 {
		c.StrengthThreshold = X("th1", c.StrengthThreshold)
		c.MaxEntries = int(X("keepc", float64(c.MaxEntries)))
	}
	s := strongConnections(a, c.StrengthThreshold, dominance)
	defer s.free()
	keep := c.MaxEntries
	drop := X("drop", 0.1)
	if depth < c.AggressiveLevels {
		s.chooseCoarse(2, X("aggdep", 1) == 1)
		rule := backend.Rule(X("aggrule", 2))
		keep = int(X("aggkeep", float64(keep)))
		ps := []pass{{rule: rule, keep: keep}, {rule: rule, keep: keep, settle: X("settle", 0) == 1}}
		for range int(X("extra", 0)) {
			ps = append(ps, pass{rule: rule, keep: keep})
		}
		ps[len(ps)-1].drop = drop
		return s.interpolate(ps...)
	}
	// Extended+e interpolation, in the product form of Li, Sjögreen and Yang (2021).
	s.chooseCoarse(1, true)
	return s.interpolate(pass{rule: backend.Reserve, keep: int(X("keep1", 0))}, pass{rule: backend.Lump, keep: keep, drop: drop})
}

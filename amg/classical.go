package amg

import (
	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/dist"
	"github.com/amgsrv/amgsrv/internal/method"
)

// A row whose sum is more than this share of its diagonal is left to the smoother.
const dominance = 0.9

// smallWeight is the share of a row's largest weight below which one is dropped.
const smallWeight = 0.1

// classical returns the prolongator of classical AMG for a scalar matrix.
func classical(a dist.Matrix, c method.Multigrid, depth int) dist.Matrix {
	s := strongConnections(a, c.StrengthThreshold, dominance)
	// Extended+e interpolation, in the product form of Li, Sjögreen and Yang (2021).
	distance, first, second := 1, pass{rule: backend.Reserve}, pass{rule: backend.Lump, keep: c.MaxEntries, drop: smallWeight}
	if depth < c.AggressiveLevels {
		// Multipass interpolation (Stüben 2001), but the second pass also improves the rows of the first.
		distance, first, second.rule = 2, pass{rule: backend.Stretch, keep: c.MaxEntries}, backend.Stretch
	}
	s.chooseCoarse(distance, true)
	p := s.interpolate(first, second)
	s.free()
	return p
}

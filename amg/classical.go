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

// classical returns the prolongator of classical AMG for a scalar matrix: if plain, with one entry a row.
func classical(a dist.Matrix, c method.Multigrid, depth int, plain bool) dist.Matrix {
	s := strongConnections(a, c.StrengthThreshold, dominance)
	// Extended+e interpolation, in the product form of Li, Sjögreen and Yang (2021). Truncating
	// the first factor too bounds the work next to a point with very many neighbours.
	distance := 1
	first := pass{rule: backend.Reserve, keep: max(4, c.MaxEntries)}
	second := pass{rule: backend.Lump, keep: c.MaxEntries, drop: smallWeight}
	if depth < c.AggressiveLevels {
		// Multipass interpolation (Stüben 2001), but the second pass also improves the rows of the first.
		distance, first.rule, second.rule = 2, backend.Stretch, backend.Stretch
	}
	if plain {
		second.keep = 1
	}
	s.chooseCoarse(distance, true)
	p := s.interpolate(first, second)
	s.free()
	return p
}

package amg

import (
	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/dist"
)

// A row whose sum is more than this share of its diagonal is left to the smoother.
const dominance = 0.9

// smallWeight is the share of a row's largest weight below which one is dropped.
const smallWeight = 0.1

// smallAggressiveWeight is the same for multipass interpolation, whose small weights only make the coarse matrices denser.
const smallAggressiveWeight = 0.25

// classical is classical AMG, for a scalar matrix.
type classical struct{}

func (classical) accept() {}
func (classical) free()   {}

func (classical) transfer(h *Hierarchy, l *level, a dist.Matrix, plain bool) *transfer {
	c := h.config
	s := strongConnections(a, c.StrengthThreshold, dominance)
	// Extended+e interpolation, in the product form of Li, Sjögreen and Yang (2021). Truncating
	// the first factor too bounds the work next to a point with very many neighbours.
	distance := 1
	first := pass{rule: backend.Reserve, keep: max(4, c.MaxEntries)}
	second := pass{rule: backend.Lump, keep: c.MaxEntries, drop: smallWeight}
	if l.depth < c.AggressiveLevels {
		// Multipass interpolation (Stüben 2001), but the second pass also improves the rows of the first.
		distance, first.rule, second.rule = 2, backend.Stretch, backend.Stretch
		second.drop = smallAggressiveWeight
	}
	if plain {
		second.keep = 1
	}
	if distance == 1 && (l.depth == 0 || h.levels[l.depth-1].lined) {
		s.lines = findLines(a)
		l.lined = s.lines.Starts.Present()
	}
	s.chooseCoarse(distance, true)
	p := s.interpolate(first, second)
	s.free()
	return adjoint(l, p)
}

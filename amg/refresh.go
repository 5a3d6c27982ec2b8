package amg

import (
	"math"
	"slices"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/dist"
	"github.com/amgsrv/amgsrv/internal/method"
)

// Coarsening is what a hierarchy can pass on to one for new values on the same pattern: its
// transfers, and the structure of its Galerkin products.
type Coarsening struct{ transfers []*transfer }

// Coarsening unpacks the transfers, so they take no memory between updates. It can be called once.
func (h *Hierarchy) Coarsening() *Coarsening {
	c := &Coarsening{}
	for _, l := range h.levels[:len(h.levels)-1] {
		l.label("unpack")
		l.unpackTransfer(l.transfer)
		c.transfers = append(c.transfers, l.transfer)
	}
	return c
}

// Buffers returns the device memory that the coarsening holds. c may be nil.
func (c *Coarsening) Buffers() (all []backend.Buffer) {
	if c == nil {
		return nil
	}
	for _, t := range c.transfers {
		all = append(all, t.buffers()...)
	}
	return all
}

// Rebuild is Build with the coarsening of an earlier hierarchy of the same settings, which it uses up.
func Rebuild(a dist.Matrix, kept *Coarsening, c method.Multigrid) *Hierarchy {
	h := &Hierarchy{config: c}
	h.descend(a, func(l *level, a dist.Matrix) (*transfer, dist.Matrix) {
		if l.depth == len(kept.transfers) {
			return nil, dist.Matrix{}
		}
		t := kept.transfers[l.depth]
		if t.terms > 0 { // AIR converges only with the R of the present values
			t.r.Free()
			h.restrictIdeally(l, a, t)
		}
		coarse, _ := t.galerkin(l, a, math.Inf(1))
		return t, coarse
	})
	return h
}

// Refreshable reports whether Refresh may be called.
func (h *Hierarchy) Refreshable() bool {
	return !slices.ContainsFunc(h.levels, func(l *level) bool {
		return l.smoother != nil && !l.diagonal.Present() || l.transfer != nil && l.transfer.terms > 0
	})
}

// Refresh gives the coarse matrices and all smoothers the values that follow from finest, which is the
// float64 form of the first level's matrix. They are overwritten in place, so that recorded cycles stay valid.
func (h *Hierarchy) Refresh(finest *dist.Operator) {
	h.gained = 0
	h.levels[0].label("unpack")
	a := finest.Unpack()
	for _, l := range h.levels {
		if l.label("pack"); l.depth > 0 {
			l.a.Overwrite(a)
		}
		var coarse dist.Matrix
		if l.smoother != nil {
			h.refreshSmoother(l, a)
		} else {
			inverse := h.invertAgain(l, a)
			l.inverse.Overwrite(inverse)
			inverse.Free()
		}
		if l.p != nil {
			coarse = l.coarseMatrix(a)
		}
		a.Free()
		a = coarse
	}
}

// coarseMatrix returns R A P for the level's transfers, as the next level holds it.
func (l *level) coarseMatrix(a dist.Matrix) dist.Matrix {
	t := l.transfer
	l.label("unpack")
	l.unpackTransfer(t)
	t.refreshes++
	coarse, _ := t.galerkin(l, a, math.Inf(1))
	t.p.Free()
	t.r.Free()
	if l.shares == nil {
		return coarse
	}
	defer coarse.Free()
	return coarse.Replicated()
}

// refreshSmoother is for a polynomial. Its weights are part of the recorded cycle, so a new bound goes into the diagonal.
func (h *Hierarchy) refreshSmoother(l *level, a dist.Matrix) {
	spare := &level{Rank: l.Rank, depth: l.depth, a: l.a}
	old, fresh := l.smoother.(*polynomial), h.newSmoother(spare, a).(*polynomial)
	if spare.whenPacked != nil {
		spare.whenPacked()
	}
	l.Dev.Combine(backend.Sum(old.inverse, backend.Times(old.bound/fresh.bound, fresh.inverse)))
	if l.Dev.Free(fresh.inverse); spare.spectrum != nil {
		l.Dev.Free(spare.spectrum.inverse)
	}
}

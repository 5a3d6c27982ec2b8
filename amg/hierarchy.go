// Package amg builds and applies algebraic multigrid hierarchies. Each algorithm is written once,
// as one rank's program over a device and a communicator.
//
// Programs reach it through package solver: what it exports takes that package's internal types.
package amg

import (
	"fmt"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/dist"
	"github.com/amgsrv/amgsrv/internal/method"
)

// Hierarchy is a multigrid preconditioner. Its memory is the device's until the caller releases it.
type Hierarchy struct {
	config method.Multigrid
	levels []*level
}

// level is one matrix, its smoother, and the transfers from and to the next level.
type level struct {
	dist.Rank
	depth         int
	rows, entries int64 // over all ranks
	a, p, r       *dist.Operator
	smoother      smoother
	inverse       *dist.Operator // of the coarsest matrix
	whole         backend.Buffer // its right-hand side, with all other ranks' parts as ghosts
	spectrum      *jacobi

	// If the next level is replicated, shares says which of its nodes each rank restricts to.
	shares dist.Layout
	width  int // the unknowns of one of those nodes

	b    backend.Buffer
	x    [2]backend.Buffer // with room for the ghosts of every product that reads them
	kept *transfer         // for Refresh
	k    *kVectors
}

// transfer is a prolongator and its transpose, in setup's form.
type transfer struct{ p, r dist.Matrix }

// A level that keeps more than this share of its unknowns is not worth its cost.
const leastReduction = 0.9

// Build sets up the hierarchy of a, which stays the caller's. vectors, if present, holds the
// near-nullspace for aggregation, row by row.
func Build(a dist.Matrix, vectors backend.Buffer, c method.Multigrid) *Hierarchy {
	h := &Hierarchy{config: c}
	near := newNearNullspace(a, vectors, c)
	h.descend(a, func(l *level, a dist.Matrix) (transfer, bool) {
		if l.rows <= int64(c.CoarsestRows) || l.depth+1 >= c.MaxLevels {
			return transfer{}, false
		}
		near.follow(a.Rank)
		var p dist.Matrix
		if c.Coarsening == method.Classical {
			p = classical(a, c, l.depth)
		} else {
			p = h.aggregation(l, a, near)
		}
		if coarse := p.ColLayout.Total() * int64(p.BC); coarse == 0 || float64(coarse) > leastReduction*float64(l.rows) {
			p.Free()
			return transfer{}, false
		}
		l.label("transpose")
		return transfer{p, dist.Transpose(p)}, true
	})
	near.free()
	return h
}

// descend builds the levels from a down, for as long as coarsen has a transfer.
func (h *Hierarchy) descend(a dist.Matrix, coarsen func(*level, dist.Matrix) (transfer, bool)) {
	c := h.config
	for {
		l := &level{Rank: a.Rank, depth: len(h.levels)}
		l.rows, l.entries = a.Size()
		h.levels = append(h.levels, l)
		l.label("coarsen")
		t, ok := coarsen(l, a)
		if !ok {
			h.makeCoarsest(l, a)
			l.release(a)
			break
		}
		l.label("galerkin")
		coarse := galerkin(t, a)
		if a.Rank.Distributed() && coarse.RowLayout.Total()*int64(coarse.BR) <= int64(max(c.ReplicateRows, c.CoarsestRows)) {
			l.shares, l.width = coarse.RowLayout, coarse.BR
			whole := coarse.Replicated()
			coarse.Free()
			coarse = whole
		}
		l.label("pack")
		h.packTransfer(l, t)
		l.smoother = h.newSmoother(l, a)
		l.release(a)
		a = coarse
	}
	h.allocateVectors()
}

// galerkin returns R (A P).
func galerkin(t transfer, a dist.Matrix) dist.Matrix {
	ap := dist.Multiply(a, t.p, backend.Multiplication{AnyOrder: true})
	defer ap.Free()
	return dist.Multiply(t.r, ap, backend.Multiplication{})
}

func (h *Hierarchy) packTransfer(l *level, t transfer) {
	kind := h.config.Values
	l.r = t.r.Pack(kind, nil)
	if l.shares == nil {
		l.p = t.p.Pack(kind, nil)
	} else {
		p := t.p.With(t.p.Clone(l.Dev)).WithAllColumns()
		l.p = p.Pack(kind, nil)
		p.Free()
	}
	if h.config.Refreshable {
		l.kept = &t
		return
	}
	t.p.Free()
	t.r.Free()
}

// operator packs a level's matrix when it is first needed: late, so that setup's peak is low.
func (h *Hierarchy) operator(l *level, a dist.Matrix) *dist.Operator {
	if l.a == nil {
		l.a = a.Pack(h.config.Values, nil)
	}
	return l.a
}

// release frees setup's form of a level's matrix.
func (l *level) release(a dist.Matrix) {
	if l.depth > 0 {
		a.Free()
	}
	if l.spectrum != nil {
		l.Dev.Free(l.spectrum.inverse)
	}
}

func (l *level) label(step string) { l.Dev.Label(fmt.Sprintf("level %d %s", l.depth, step)) }

func (h *Hierarchy) allocateVectors() {
	for depth, l := range h.levels {
		size := l.a.Columns()
		if l.r != nil {
			size = max(size, l.r.Columns())
		}
		if depth > 0 {
			size = max(size, h.levels[depth-1].p.Columns())
		}
		vector := func(n int) backend.Buffer { return l.Dev.Alloc(h.config.Vectors, n) }
		l.b, l.x = vector(l.a.Rows()), [2]backend.Buffer{vector(size), vector(size)}
		if h.accelerated(depth) {
			l.k = &kVectors{c: vector(size), ac: vector(l.a.Rows()), scalars: l.Dev.Alloc(backend.Float64, 5)}
		}
	}
}

// Finest returns the packed matrix of the first level.
func (h *Hierarchy) Finest() *dist.Operator { return h.levels[0].a }

// Levels calls visit with each level's size, and whether it is split over the ranks.
func (h *Hierarchy) Levels(visit func(rows, entries int64, distributed bool)) {
	for _, l := range h.levels {
		visit(l.rows, l.entries, l.Distributed())
	}
}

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

// Hierarchy is a multigrid preconditioner. It has no Close: its device memory stays allocated until the caller
// releases it on the device.
type Hierarchy struct {
	config     method.Multigrid
	levels     []*level
	transposed bool    // its steps come in reverse
	gained     float64 // the gain, from its first need until a Refresh
}

// level is one matrix, its smoother, and the transfers from and to the next level.
type level struct {
	dist.Rank
	depth         int
	size          int   // of its nodes
	lined         bool  // its rows come in lines
	rows, entries int64 // over all ranks
	a, p, r       *dist.Operator
	smoother      smoother
	inverse       *dist.Operator // of the coarsest matrix
	diagonal      backend.Buffer // the smoother's inverse, if that is all that it holds
	awaited       backend.Buffer // that diagonal, until narrow has computed it
	spectrum      *jacobi
	whenPacked    func() // if set, completes the smoother once a is packed

	// If the next level is replicated, shares says which of its nodes each rank restricts to.
	shares dist.Layout
	width  int // the unknowns of one of those nodes

	transfer *transfer // kept for Coarsening; its matrices are freed once p and r are packed
	vectors
}

// vectors is a level's memory for one right-hand side.
type vectors struct {
	b       backend.Buffer
	x       [2]backend.Buffer // with room for the ghosts of every product that reads them
	scratch [2]backend.Buffer // for a smoother that asks for them
	whole   backend.Buffer    // b with all other ranks' parts as ghosts, for the dense inverse
	k       *kVectors
}

// Build sets up the hierarchy of a, which stays the caller's. modes, if present, holds the
// near-nullspace for aggregation, row by row. Finish must follow.
func Build(a dist.Matrix, modes backend.Buffer, c method.Multigrid) *Hierarchy {
	if c.Coarsening == method.AIR {
		return build(a, air{}, c)
	}
	if c.Unknowns > 1 {
		return build(a, newByUnknown(a, c.Unknowns), c)
	}
	if c.Coarsening == method.Classical && c.Complex {
		return build(a, byModuli{}, c)
	}
	if c.Coarsening == method.Classical && !a.Scalar() {
		return build(a, nodal{}, c)
	}
	if c.Coarsening == method.Classical {
		return build(a, classical{}, c)
	}
	return build(a, newAggregation(a, modes, c.Rigid && !c.Complex), c)
}

func build(a dist.Matrix, how coarsening, c method.Multigrid) *Hierarchy {
	h := &Hierarchy{config: c}
	h.descend(a, h.newCoarsener(a, how).next)
	how.free()
	return h
}

// descend builds the levels, starting with a's, until coarsen returns no transfer.
func (h *Hierarchy) descend(a dist.Matrix, coarsen func(*level, dist.Matrix) (*transfer, dist.Matrix)) {
	c := h.config
	for {
		l := &level{Rank: a.Rank, depth: len(h.levels), size: a.BR}
		l.rows, l.entries = a.Size()
		h.levels = append(h.levels, l)
		t, coarse := coarsen(l, a)
		if t == nil {
			h.makeCoarsest(l, a)
			h.release(l, a)
			return
		}
		if a.Rank.Distributed() && coarse.RowLayout.Total()*int64(coarse.BR) <= int64(max(c.ReplicateRows, c.CoarsestRows)) {
			l.shares, l.width = coarse.RowLayout, coarse.BR
			whole := coarse.Replicated()
			coarse.Free()
			coarse = whole
		}
		l.label("pack")
		h.packTransfer(l, t)
		l.smoother = h.newSmoother(l, a)
		h.release(l, a)
		a = coarse
	}
}

func (h *Hierarchy) packTransfer(l *level, t *transfer) {
	p := t.p
	if l.shares != nil {
		p = p.WithAllColumns()
	}
	l.transfer, l.p = t, p.Pack(h.config.Values)
	p.Free()
	l.r = t.r.Pack(h.config.Values)
	t.r.Free()
}

// unpackTransfer sets t's matrices to copies of the level's.
func (l *level) unpackTransfer(t *transfer) {
	p := l.p.Unpack()
	if l.shares != nil {
		p = l.transfer.p.WithOwnColumns(p.Matrix)
	}
	t.p, t.r = p, l.r.Unpack()
}

// release packs a coarse level's matrix for the cycle, and frees the CSR form that setup used.
func (h *Hierarchy) release(l *level, a dist.Matrix) {
	if l.spectrum != nil {
		l.Dev.Free(l.spectrum.inverse)
	}
	if l.depth > 0 {
		l.a = a.Pack(h.config.Values)
		a.Free()
	}
}

func (l *level) label(step string) { l.Dev.Label(fmt.Sprintf("level %d %s", l.depth, step)) }

// Finish completes the setup with the finest matrix, packed in any precision. The caller packs it, so that it can
// share that copy and free the CSR form first, which lowers the peak of memory.
func (h *Hierarchy) Finish(finest *dist.Operator) {
	h.levels[0].a = finest
	for _, l := range h.levels {
		l.label("pack")
		h.narrow(l)
		if l.whenPacked != nil {
			l.label("spectrum")
			l.whenPacked()
		}
	}
	h.allocateVectors()
}

// abridges reports whether a level's products should read abridged values: its matrix is large, and constants are its smoothest errors.
// Aggregation's coarse levels scale those by their aggregates' sizes.
func (h *Hierarchy) abridges(l *level) bool {
	c := h.config
	constants := l.size == 1 && c.Coarsening != method.SmoothedAggregation && c.Coarsening != method.Aggregation && c.Unknowns <= 1 ||
		l.size == 3 && (c.Coarsening == method.SmoothedAggregation && l.depth == 0 || c.Coarsening == method.Classical && c.Vector)
	return constants && l.p != nil && l.entries >= dist.AbridgeFrom && max(c.Values, c.Vectors) == backend.Float32
}

// narrow brings a level's matrix into the cycle's precision, and fills in an inverse that waits for that.
func (h *Hierarchy) narrow(l *level) {
	if h.abridges(l) {
		l.a, l.awaited = l.a.Abridged(l.awaited, h.floor(l)), backend.Buffer{}
	} else {
		l.a = l.a.As(h.config.Values)
	}
}

// Attach makes later changes to a's values update the finest matrix and smoother in place. It does nothing unless
// that smoother holds only an inverse diagonal.
func (h *Hierarchy) Attach(a *dist.Operand) {
	if l := h.levels[0]; l.diagonal.Present() {
		a.Attach(l.a, l.diagonal, h.gain)
	}
}

// Twin returns a hierarchy with the same matrices and vectors of its own.
func (h *Hierarchy) Twin() *Hierarchy {
	twin := h.shallowCopy()
	twin.allocateVectors()
	return twin
}

func (h *Hierarchy) shallowCopy() *Hierarchy {
	twin := &Hierarchy{config: h.config, transposed: h.transposed}
	for _, l := range h.levels {
		twin.levels = append(twin.levels, new(*l))
	}
	return twin
}

func (h *Hierarchy) allocateVectors() {
	for depth, l := range h.levels {
		rows, size := l.a.Rows(), l.a.Columns()
		if l.r != nil {
			size = max(size, l.r.Columns())
		}
		if depth > 0 {
			size = max(size, h.levels[depth-1].p.Columns())
		}
		vector := func(n int) backend.Buffer { return l.Dev.Alloc(h.config.Vectors, n) }
		l.vectors = vectors{b: vector(rows), x: [2]backend.Buffer{vector(size), vector(size)}}
		if l.smoother != nil && l.smoother.needsScratch() {
			l.scratch = [2]backend.Buffer{vector(size), vector(rows)}
		}
		if l.inverse != nil {
			l.whole = vector(l.inverse.Columns())
		}
		if h.accelerated(depth) {
			l.k = &kVectors{c: vector(size), ac: vector(rows), scalars: l.Dev.Alloc(backend.Float64, 5)}
		}
	}
}

// Levels calls visit with each level's size, and whether it is split over the ranks.
func (h *Hierarchy) Levels(visit func(rows, entries int64, distributed bool)) {
	for _, l := range h.levels {
		visit(l.rows, l.entries, l.Distributed())
	}
}

package amg

import (
	"math"
	"slices"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/dist"
	"github.com/amgsrv/amgsrv/internal/method"
)

// coarsening makes the transfers of one level after another.
type coarsening interface {
	// transfer returns P and R for a level's matrix. If plain, P has one entry for each fine row.
	transfer(h *Hierarchy, l *level, a dist.Matrix, plain bool) *transfer
	// accept commits the latest transfer: the next call of transfer is for its coarse matrix.
	accept()
	// free releases what the coarsening carries from level to level.
	free()
}

// transfer is a prolongator P and a restriction R in CSR form, with the patterns of A P and R A P.
type transfer struct {
	p, r      dist.Matrix
	adjoint   bool // R = Pᵀ
	byNodes   bool // merging nodes is progress even where the unknowns stay, as the smoother solves for whole nodes
	ap, rap   backend.Structure
	refreshes int // so far

	// Of AIR:
	keys  backend.Buffer // which points are coarse
	terms int            // of the series for R
}

// adjoint returns the transfer with R = Pᵀ.
func adjoint(l *level, p dist.Matrix) *transfer {
	l.label("transpose")
	return &transfer{p: p, r: dist.Transpose(p), adjoint: true}
}

func (t *transfer) buffers() []backend.Buffer {
	return slices.Concat(t.p.Buffers(), t.r.Buffers(), []backend.Buffer{t.ap.Ptr, t.ap.Col, t.rap.Ptr, t.rap.Col, t.keys})
}

// kept returns the share of a level that is left on the next.
func (t *transfer) kept() float64 {
	nodes := float64(t.p.ColLayout.Total()) / float64(t.p.RowLayout.Total())
	if t.byNodes {
		return nodes
	}
	return nodes * float64(t.p.BC) / float64(t.p.BR)
}

// galerkin returns R (A P). ok is false if that has more than limit blocks, or if A P predicts that it will.
func (t *transfer) galerkin(l *level, a dist.Matrix, limit float64) (coarse dist.Matrix, ok bool) {
	l.label("galerkin")
	often := t.refreshes >= 3 // a fuller structure costs about as much as it saves in two products
	ap := dist.Multiply(a, t.p, backend.Multiplication{AnyOrder: true, Structure: &t.ap, Often: often})
	// On a mesh, many terms of a product add to the same entry. If few did in A P, R A P will fill in too.
	n := dist.SumHost(l.Rank, float64(a.NNZ()), float64(t.p.NNZ()), float64(ap.NNZ()))
	spread := n[1] / float64(a.RowLayout.Total())
	if n[2] > 0.7*n[0]*spread && n[2]*spread > 2*limit {
		ap.Free()
		return coarse, false
	}
	coarse = dist.Multiply(t.r, ap, backend.Multiplication{Structure: &t.rap, Often: often})
	ap.Free()
	if t.terms > 0 { // AIR's patterns depend on the values, so their structures serve no update
		l.Dev.Free(t.ap.Ptr, t.ap.Col, t.rap.Ptr, t.rap.Col)
		coarse, t.ap, t.rap = coarse.Thinned(weakInCoarse, true), backend.Structure{}, backend.Structure{}
	}
	if dist.SumHost(l.Rank, float64(coarse.NNZ()))[0] > limit {
		coarse.Free()
		return coarse, false
	}
	return coarse, true
}

// coarsener makes each level's transfer and coarse matrix.
type coarsener struct {
	*Hierarchy
	how coarsening
	// limit is the most blocks of a coarse matrix. Graphs without geometry, such as social networks,
	// exceed it, as their coarse matrices fill in. From then on P has one entry a row, which
	// cannot add any; such graphs are so well connected that it is enough.
	limit float64
	plain bool
}

// A level that keeps more than this share of its unknowns is not worth its cost.
const leastReduction = 0.9

func (h *Hierarchy) newCoarsener(a dist.Matrix, how coarsening) *coarsener {
	const negligible = 50e3
	blocks := dist.SumHost(a.Rank, float64(a.NNZ()))[0]
	return &coarsener{Hierarchy: h, how: how, limit: max(negligible, 2*blocks),
		plain: h.config.Coarsening == method.Aggregation}
}

// next returns a level's transfer and coarse matrix, or a nil transfer if the level is to be the coarsest.
func (c *coarsener) next(l *level, a dist.Matrix) (*transfer, dist.Matrix) {
	if l.rows <= int64(c.config.CoarsestRows) || l.depth+1 >= c.config.MaxLevels || c.invertDirectly(l, a) {
		return nil, dist.Matrix{}
	}
	for ; ; c.plain = true {
		l.label("coarsen")
		t := c.how.transfer(c.Hierarchy, l, a, c.plain)
		if kept := t.kept(); kept == 0 || kept > leastReduction {
			l.Dev.Free(t.buffers()...)
			return nil, dist.Matrix{}
		}
		if c.plain {
			c.limit = math.Inf(1)
		}
		if coarse, ok := t.galerkin(l, a, c.limit); ok {
			c.how.accept()
			return t, coarse
		}
		l.Dev.Free(t.buffers()...)
	}
}

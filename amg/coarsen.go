package amg

import (
	"math"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/dist"
	"github.com/amgsrv/amgsrv/internal/method"
)

// transfer is a prolongator and its transpose in setup's form, with the structures of A P and R A P.
type transfer struct {
	p, r    dist.Matrix
	ap, rap backend.Structure
}

func (t *transfer) buffers() []backend.Buffer {
	return []backend.Buffer{t.p.Ptr, t.p.Col, t.p.Val, t.r.Ptr, t.r.Col, t.r.Val, t.ap.Ptr, t.rap.Ptr}
}

// galerkin returns R (A P), unless it is sure to have, or has, more than limit blocks.
func (t *transfer) galerkin(l *level, a dist.Matrix, limit float64) (coarse dist.Matrix, ok bool) {
	l.label("galerkin")
	ap := dist.Multiply(a, t.p, backend.Multiplication{AnyOrder: true, Structure: &t.ap})
	// On a mesh most of a product's terms fall on the same entries. Where few of A P's do, few of R A P's will.
	n := dist.SumHost(l.Rank, float64(a.NNZ()), float64(t.p.NNZ()), float64(ap.NNZ()))
	spread := n[1] / float64(a.RowLayout.Total())
	if n[2] > 0.7*n[0]*spread && n[2]*spread > 2*limit {
		ap.Free()
		return coarse, false
	}
	coarse = dist.Multiply(t.r, ap, backend.Multiplication{Structure: &t.rap})
	ap.Free()
	if dist.SumHost(l.Rank, float64(coarse.NNZ()))[0] > limit {
		coarse.Free()
		return coarse, false
	}
	return coarse, true
}

// coarsener makes each level's transfer and coarse matrix.
type coarsener struct {
	*Hierarchy
	near *nearNullspace
	// limit is the most blocks of a coarse matrix. Graphs without geometry, such as social networks,
	// exceed it, as their coarse matrices fill in. From then on P has one entry a row, which
	// cannot add any; such graphs are so well connected that it is enough.
	limit float64
	plain bool
}

// A level that keeps more than this share of its unknowns is not worth its cost.
const leastReduction = 0.9

func (h *Hierarchy) newCoarsener(a dist.Matrix, modes backend.Buffer) *coarsener {
	const negligible = 50e3
	blocks := dist.SumHost(a.Rank, float64(a.NNZ()))[0]
	return &coarsener{Hierarchy: h, near: newNearNullspace(a, modes, h.config), limit: max(negligible, 2*blocks),
		plain: h.config.Coarsening == method.Aggregation}
}

// next returns nil where the hierarchy is to end.
func (c *coarsener) next(l *level, a dist.Matrix) (*transfer, dist.Matrix) {
	if l.rows <= int64(c.config.CoarsestRows) || l.depth+1 >= c.config.MaxLevels {
		return nil, dist.Matrix{}
	}
	c.near.follow(a.Rank)
	for ; ; c.plain = true {
		l.label("coarsen")
		t := &transfer{}
		var modes backend.Buffer
		if c.config.Coarsening == method.Classical {
			t.p = classical(a, c.config, l.depth, c.plain)
		} else {
			t.p, modes = c.aggregation(l, a, c.near, c.plain)
		}
		if rows := t.p.ColLayout.Total() * int64(t.p.BC); rows == 0 || float64(rows) > leastReduction*float64(l.rows) {
			l.Dev.Free(append(t.buffers(), modes)...)
			return nil, dist.Matrix{}
		}
		l.label("transpose")
		t.r = dist.Transpose(t.p)
		if c.plain {
			c.limit = math.Inf(1)
		}
		if coarse, ok := t.galerkin(l, a, c.limit); ok {
			c.near.replace(modes)
			return t, coarse
		}
		l.Dev.Free(append(t.buffers(), modes)...)
	}
}

package krylov

import (
	"math"

	"github.com/amgsrv/amgsrv/internal/backend"
)

// cg is flexible conjugate gradients, FCG(1) (Notay 2000), for a definite matrix of either sign.
type cg struct {
	*workspace
	p, q    backend.Buffer
	iterate func() *[8]float64
	last    float64    // the latest residual
	signs   [2]float64 // of A and of M, by the first p·A p and r·z
}

// The slots of the scalars.
const (
	cgRZ = iota
	cgZQ
	cgPQ
	cgRR
)

func newCG(w *workspace) *cg {
	m := &cg{workspace: w, p: w.Dev.Alloc(w.precision, w.A.Columns()), q: w.vector()}
	r, p, q := w.r, m.p.Slice(0, w.n), m.q
	rz, zq, pq, rr := w.slot(cgRZ), w.slot(cgZQ), w.slot(cgPQ), w.slot(cgRR)
	m.iterate = w.iterationOf(func() backend.Term {
		z := w.precondition(backend.Dot(w.slots(cgRZ, 2), w.M.Input(), q))
		w.set(p, one(z), minus(p).Ratio(zq, pq))
		w.A.Times(q, m.p, backend.Dot(pq, p))
		w.feed(r, backend.Dot(rr, r), one(r), minus(q).Ratio(rz, pq))
		return one(p).Ratio(rz, pq)
	})
	return m
}

func (m *cg) start(norm float64) {
	m.Dev.Zero(m.p)
	m.Dev.Zero(m.q)
	m.Dev.Zero(m.scalars)
	if m.r != m.M.Input() {
		m.set(m.M.Input(), one(m.r))
	}
	m.signs, m.last = [2]float64{}, norm
}

func (m *cg) resume() {}

func (m *cg) direction() backend.Buffer { return m.p.Slice(0, m.n) }

func (m *cg) step() (float64, signal) {
	s := m.iterate()
	if m.signs[0] == 0 {
		m.signs = [2]float64{math.Copysign(1, s[cgPQ]), math.Copysign(1, s[cgRZ])}
	}
	norm, before := m.measure(s[cgRR]), m.last
	m.last = norm
	switch {
	case !(m.signs[0]*s[cgPQ] > 0 && m.signs[1]*s[cgRZ] > 0):
		return norm, broken
	case norm < 1e-5*before:
		// What is left may be the preconditioner's rounding along p, and the next p would cancel.
		return norm, restart
	}
	return norm, proceed
}

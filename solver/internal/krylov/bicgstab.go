package krylov

import (
	"math"

	"github.com/amgsrv/amgsrv/internal/backend"
)

// bicgstab is BiCGStab (van der Vorst 1992), preconditioned on the right. x and r are updated
// with the same preconditioned vectors, so they stay consistent when the preconditioner varies.
type bicgstab struct {
	*workspace
	p, v, shadow backend.Buffer
	z            backend.Buffer // the preconditioner's result
	iterate      func() *[8]float64
}

// The slots of the scalars: α = ρ / σ and ω = t·s / t·t.
const (
	biRR = iota
	biRho
	biSigma
	biTS
	biTT
)

func newBiCGStab(w *workspace) *bicgstab {
	// Any shadow residual serves, so it is kept as narrow as the preconditioner.
	m := &bicgstab{workspace: w, p: w.vector(), v: w.vector(), shadow: w.Dev.Alloc(w.M.Input().Kind, w.n)}
	x, r, p, v, t := w.x, w.r, m.p, m.v, w.vector()
	rho, sigma, ts, tt := w.slot(biRho), w.slot(biSigma), w.slot(biTS), w.slot(biTT)
	m.iterate = w.iterationOf(func() backend.Term {
		w.feed(p, noDots, one(r), one(p).Ratio(rho, sigma).Ratio(tt, ts), minus(v).Ratio(rho, sigma))
		y := w.precondition(noDots)
		w.A.Times(v, y, backend.Dot(sigma, m.shadow))
		w.set(x, one(x), one(y).Ratio(rho, sigma))
		w.feed(r, noDots, one(r), minus(v).Ratio(rho, sigma))

		z := w.precondition(noDots)
		m.z = z
		w.A.Times(t, z, backend.Dot(w.slots(biTS, 2), r, t))
		w.Combine(backend.Sum(r, one(r), minus(t).Ratio(ts, tt)), backend.Dot(w.slots(biRR, 2), r, m.shadow))
		return one(z).Ratio(ts, tt)
	})
	return m
}

func (m *bicgstab) start(float64) {
	m.Dev.Zero(m.p)
	m.Dev.Zero(m.v)
	m.Dev.Zero(m.scalars)
	m.set(m.shadow, backend.Times(1/m.length, m.r))
	m.resume()
}

func (m *bicgstab) resume() { m.Dot(m.r, backend.Dot(m.slot(biRho), m.shadow)) }

func (m *bicgstab) direction() backend.Buffer { return m.z.Slice(0, m.n) }

func (m *bicgstab) step() (float64, signal) {
	s := m.iterate()
	norm := m.measure(s[biRR])
	if s[biSigma] == 0 || s[biTS] == 0 || math.Abs(s[biRho]) < 1e-14*m.length {
		return norm, restart
	}
	return norm, proceed
}

package krylov

import "github.com/amgsrv/amgsrv/internal/backend"

// narrow runs a short recurrence on float32 vectors, in little over half of the time. x stays in float64, and
// now and then the true residual replaces the recurrence's, which is known as reliable updates.
type narrow struct {
	recurrence
	wide, own *workspace
	peak      float64 // the largest residual since the last true one
	aim       float64 // where the loop will look at the true residual anyway
	parted    bool    // the recurrence has strayed from the truth, so this solve needs float64
}

// recurrence is a method that can go on from a residual that has been replaced.
type recurrence interface {
	method
	resume()
}

// replaceBelow is the share of its peak at which the residual is replaced. The recurrence has by then erred by
// some times 1e-7 of the peak, and replacing disturbs it in proportion to the ratio of the two.
const replaceBelow = 3e-5

// newNarrow returns nil unless the method and the system allow it.
func newNarrow(w *workspace, kind Kind) *narrow {
	if w.Narrow == nil || w.Complex || kind != CG && kind != BiCGStab {
		return nil
	}
	m := &narrow{wide: w, own: new(*w)}
	m.own.resumer, _ = w.M.(Resumer)
	if m.own.A, m.own.precision = w.Narrow, backend.Float32; kind == CG {
		m.own.r = w.M.Input()
		m.recurrence = newCG(m.own)
	} else {
		m.own.r = m.own.vector()
		m.recurrence = newBiCGStab(m.own)
	}
	return m
}

func (m *narrow) start(norm float64) {
	m.own.gauge, m.own.scratch = m.wide.gauge, m.wide.scratch
	m.take(norm)
	m.recurrence.start(norm)
}

// take copies the true residual, which has the given norm.
func (m *narrow) take(norm float64) {
	m.own.feed(m.own.r, noDots, one(m.wide.r))
	m.own.length, m.peak = m.wide.length, norm
}

func (m *narrow) step() (float64, signal) {
	estimate, sign := m.recurrence.step()
	m.peak = max(m.peak, estimate)
	if sign == broken {
		m.parted = true
		return estimate, restart
	}
	if sign != proceed || estimate > replaceBelow*m.peak || m.aim > replaceBelow/10*m.peak {
		return estimate, sign
	}
	norm := m.wide.trueResidual()
	if m.parted = !(norm < 2*estimate); m.parted {
		return norm, restart
	}
	m.take(norm)
	m.resume()
	return norm, proceed
}

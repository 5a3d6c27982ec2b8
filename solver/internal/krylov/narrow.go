package krylov

import "github.com/amgsrv/amgsrv/internal/backend"

// narrow runs a short recurrence on float32 vectors, in little over half of the time. x stays in float64, and
// now and then the true residual replaces the recurrence's, which is known as reliable updates.
type narrow struct {
	recurrence
	wide, own *workspace
	peak      float64 // the largest residual since the last true one
	aim       float64 // where the loop will look at the true residual anyway
	parted    bool    // the recurrence has strayed from the truth, or would, so this solve needs float64
	below     float64 // the share of its peak at which the residual is replaced; 0 before a solve's first step
}

// recurrence is a method that can go on from a residual that has been replaced.
type recurrence interface {
	method
	resume()
	// direction returns a vector about as long as the error was before the first step, once that is taken.
	direction() backend.Buffer
}

// The recurrence errs by some times 1e-7 of its peak, and replacing disturbs it in proportion to the ratio of
// that to the residual. So it is replaced by leastBelow of the peak. Above mostBelow, that costs more than float32 saves.
const leastBelow, mostBelow = 3e-5, 1e-2

// pace sets below after a solve's first step. Rounding r to float32 moves x by about 2⁻²⁴ gain ‖r‖, which no residual
// shows. Where r lies in stiff rows, as in a conductor within an insulator, that can exceed x's whole error.
func (m *narrow) pace() {
	hidden := 0x1p-24 * m.wide.Gain() * m.wide.length / m.own.Length(m.direction(), m.own.slot(spare))
	m.below = max(leastBelow, 10*hidden)
}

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
	if m.peak = max(m.peak, estimate); m.below == 0 {
		m.pace()
	}
	if sign == broken || !(m.below <= mostBelow) {
		m.parted = true
		return estimate, restart
	}
	if sign != proceed || m.own.ahead || estimate > m.below*m.peak || m.aim > m.below/10*m.peak {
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

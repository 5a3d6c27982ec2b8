package krylov

import "github.com/amgsrv/amgsrv/internal/backend"

// pipeline lets ranks queue an iteration before they have read the last one's scalars, since it takes them long
// to meet and launch. x moves only by iterations that are read, so one that was queued in vain costs only time.
type pipeline struct {
	ahead  bool // another step will all but surely follow this one, with nothing in between
	queued bool // the next step's program is on its way
}

// iterationOf records an iteration whose last act is to add a step to x, and returns what runs it and reads the scalars.
// No scalar depends on that addition, so the device makes it while the host waits for them.
func (w *workspace) iterationOf(body func() (step backend.Term)) func() *[8]float64 {
	var step backend.Term
	program := w.Record(func() { step = body() })
	meanwhile := func() {
		if w.set(w.x, one(w.x), step); w.queued {
			program.Replay()
		}
	}
	return func() *[8]float64 {
		if !w.queued {
			program.Replay()
		}
		w.queued = w.ahead && w.RunsAhead()
		w.Dev.DownloadDuring(backend.AsBytes(w.host[:]), w.scalars, meanwhile)
		return &w.host
	}
}

// foresee sets ahead before a step, given the residuals since the method started and the steps that are left. The step must stay
// above the aim, and above where a narrow method replaces its residual, even if it gains as much as two of the latest.
// The route plays no part, so that all give the same results.
func (s *Solver) foresee(residuals []float64, aim float64, left int) {
	n := len(residuals)
	if s.ahead = false; n < 2 || left < 2 || !s.Distributed() || s.norm != Euclidean || s.gauge.Present() {
		return
	}
	if m, ok := s.method.(*narrow); ok {
		aim = max(aim, m.below*m.peak)
	}
	rate := min(0.5, residuals[n-1]/residuals[n-2], residuals[n-2]/residuals[max(n-3, 0)])
	s.ahead = residuals[n-1]*rate*rate > aim
}

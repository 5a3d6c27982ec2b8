package krylov

import "math"

// watch notices early that a solve is going nowhere.
type watch struct {
	Control
	best []float64 // the least residual up to each iteration, from 0
}

const (
	// divergence is the growth over the first residual that ends a solve. The residual of CG
	// may rightly grow by the root of the condition number.
	divergence = 1e10
	// grace is the iterations before a rate is judged.
	grace = 60
	// stall is the iterations without any gain that end even a patient solve.
	stall = 250
)

func newWatch(c Control, first float64) *watch { return &watch{c, []float64{first}} }

func (w *watch) beforeStart(residual float64) Status {
	switch {
	case math.IsInf(residual, 0):
		return Diverged
	case len(w.best) > w.MaxIterations:
		return MaxIterations
	}
	return ""
}

// atRounding reports whether the residual has fallen nearly as far as float64 allows, and
// has stopped there. It catches methods whose estimate is the true residual.
func (w *watch) atRounding() bool {
	const window = 20
	k := len(w.best) - 1
	return k >= window && w.best[k] < 1e-11*w.best[0] && w.best[k] > 0.9*w.best[k-window]
}

// after takes one iteration's residual, and returns why to stop, if at all.
func (w *watch) after(residual float64, sign signal) Status {
	k := len(w.best)
	best := w.best[k-1]
	if residual < best {
		best = residual
	}
	w.best = append(w.best, best)
	switch {
	case residual <= w.Tolerance:
		return ""
	case sign == broken || math.IsNaN(residual):
		return Breakdown
	case residual > divergence*w.best[0]:
		return Diverged
	case k >= w.MaxIterations:
		return MaxIterations
	case w.atRounding():
		return Stagnated
	case k >= stall && best > 0.999*w.best[k-stall]:
		return Stagnated
	case w.Patience > 0 && k >= grace:
		// Krylov methods speed up as they go, so the rate of the latter half is taken four times
		// over at first, and at face value only as patience runs out.
		hope := 1 + 3*max(0, 1-float64(k)/float64(w.Patience))
		rate := hope * math.Log(w.best[k/2]/best) / float64(k-k/2)
		if k >= w.Patience || math.Log(best/w.Tolerance) > rate*float64(w.Patience-k) && k >= w.Patience/4 {
			return Stagnated
		}
	}
	return ""
}

package engine

import (
	"math"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/krylov"
)

// Task is one solve. Its vectors hold this process's rows.
type Task struct {
	B, Guess, X   []float64 // Guess may be nil for zero, or X
	Rtol, Atol    float64
	MaxIterations int
	Patience      int // see krylov.Control
	// Observe sees the relative residual of each iteration from 0, and returns whether to go on.
	Observe func(iteration int, residual float64) bool
	// Resident, if set, takes the place of B, Guess and X.
	Resident *Resident
}

// Resident is a task's vectors on the device. X is left as the better of the guess and the result.
type Resident struct {
	B, X  Vector
	Guess bool // X holds one
}

// Iterate solves, and leaves the best iterate in X. The result's residual is relative to ‖b‖.
func (e *Engine) Iterate(t Task) (krylov.Result, error) {
	var result krylov.Result
	b, guess, x, guessed := Vector{Host: t.B}, Vector{Host: t.Guess}, Vector{Host: t.X}, t.Guess != nil
	if v := t.Resident; v != nil {
		b, guess, x, guessed = v.B, v.X, v.X, v.Guess
	}
	err := e.each(&e.Upload, func(r *rank) {
		r.read(r.system.B, b)
		if guessed {
			r.read(r.x(), guess)
		} else {
			r.Dev.Zero(r.system.X)
		}
	})
	if err != nil {
		return result, err
	}
	start, observe := math.Inf(1), t.Observe
	t.Observe = func(k int, residual float64) bool {
		if k == 0 {
			start = residual
		}
		return observe == nil || observe(k, residual)
	}
	err = e.each(&e.Solve, func(r *rank) {
		if outcome := r.iterate(t, r == e.ranks[0]); r == e.ranks[0] {
			result = outcome
		}
	})
	if err != nil {
		return result, err
	}
	return result, e.each(&e.Upload, func(r *rank) {
		if t.Resident != nil && result.Status != krylov.Converged && !(result.Residual <= start) {
			if guessed {
				return
			}
			r.Dev.Zero(r.system.X)
		}
		r.write(x, r.x())
	})
}

func (r *rank) x() backend.Buffer { return r.system.X.Slice(0, r.rows) }

func (r *rank) iterate(t Task, observed bool) krylov.Result {
	r.Dev.Label("krylov")
	norm, shift := r.normalise(r.system.B)
	if math.IsNaN(norm) || math.IsInf(norm, 0) { // only vectors on the device come unchecked
		return krylov.Result{Status: krylov.Breakdown, Residual: math.NaN()}
	}
	if norm == 0 {
		r.Dev.Zero(r.system.X)
		return krylov.Result{Status: krylov.Converged}
	}
	control := krylov.Control{Tolerance: max(t.Rtol*norm, math.Ldexp(t.Atol, shift)), MaxIterations: t.MaxIterations, Patience: t.Patience}
	if observed {
		control.Observe = func(k int, residual float64) bool { return t.Observe(k, residual/norm) }
	}
	r.rescale(r.x(), shift-r.shift)
	result := r.solver.Solve(control)
	if shift != r.shift {
		// x may overflow or underflow in the user's units, so it is checked as it will be returned.
		r.rescale(r.x(), r.shift-shift)
		r.rescale(r.x(), shift-r.shift)
		check := r.solver.Solve(krylov.Control{Tolerance: control.Tolerance})
		if result.Residual = check.Residual; result.Status == krylov.Converged && check.Status != krylov.Converged {
			result.Status, result.Rounding = krylov.Stagnated, true
		}
		r.rescale(r.x(), r.shift-shift)
	}
	result.Residual /= norm
	return result
}

// normalise multiplies v by 2^shift so that its norm, which it returns, is not far from 1.
func (r *rank) normalise(v backend.Buffer) (norm float64, shift int) {
	square := r.Dev.Alloc(backend.Float64, 1)
	measure := func(step int) {
		r.rescale(v, step)
		r.Dot(v, backend.Dot(square, v))
		norm, shift = math.Sqrt(backend.Get[float64](r.Dev, square)[0]), shift+step
	}
	switch measure(0); {
	case math.IsInf(norm, 0):
		measure(-600)
	case norm < 1e-100:
		measure(600)
	}
	if _, exponent := math.Frexp(norm); remote(exponent) != 0 {
		measure(-exponent)
	}
	r.Dev.Free(square)
	return norm, shift
}

package engine

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/solver/internal/krylov"
)

// Task is one solve. Its vectors hold this process's rows.
type Task struct {
	B, Guess, X []float64 // Guess may be nil for zero, or X
	Transposed  bool
	Rtol, Atol  float64
	Plain       bool // leaves out the test of the scaled residual
	Unchecked   bool // takes the result even if its residual is above the guess's
	Recycle     bool // starts from the corrections of earlier tasks, if it is the only one and not Transposed
	Norm        krylov.Norm
	// With Initial, residuals are relative to the guess's, and not to b. If Reference is not zero, that is taken to be Reference ‖b‖.
	Initial        bool
	Reference      float64
	MaxIterations  int
	Patience       int // see krylov.Control
	Idles, Persist bool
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

// Result is the outcome of a task. Its residuals are relative to Reference ‖b‖.
type Result struct {
	krylov.Result
	Reference float64 // 0 if the guess's residual was to serve, and could not
	// Discarded says that b is zero, so that a guess other than zero has been replaced by that.
	Discarded bool
}

// run is a task in progress.
type run struct {
	Task
	b, guess, x Vector
	guessed     bool
}

func newRun(t Task) *run {
	if v := t.Resident; v != nil {
		return &run{t, v.B, v.X, v.X, v.Guess}
	}
	return &run{t, Vector{Host: t.B}, Vector{Host: t.Guess}, Vector{Host: t.X}, t.Guess != nil}
}

// Iterate solves up to MaxTasks tasks together, and leaves each one's best iterate in its X.
// All or none are Transposed.
func (e *Engine) Iterate(tasks ...Task) ([]Result, error) {
	runs, results := make([]*run, len(tasks)), make([]Result, len(tasks))
	for k, t := range tasks {
		t.Recycle = t.Recycle && len(tasks) == 1 && !t.Transposed
		runs[k] = newRun(t)
	}
	var err error
	if tasks[0].Transposed && e.ranks[0].sides[backward].a == nil {
		if err = e.each(&e.Setup, func(r *rank) { r.lane(backward, 0) }); err != nil {
			return nil, err
		}
	}
	err = e.each(&e.Upload, func(r *rank) {
		for k, t := range runs {
			l := r.lane(sideOf(t.Transposed), k)
			r.read(l.system.B, t.b)
			if t.guessed {
				r.read(l.x(), t.guess)
			} else {
				r.Dev.Zero(l.system.X)
			}
		}
	})
	if err != nil {
		return nil, err
	}
	err = e.each(&e.Solve, func(r *rank) {
		r.weigh(sideOf(tasks[0].Transposed))
		programs := make([]func(), len(runs))
		for k, t := range runs {
			programs[k] = func() {
				if result := r.iterate(r.lane(sideOf(t.Transposed), k), t, r == e.ranks[0]); r == e.ranks[0] {
					results[k] = result
				}
			}
		}
		r.Together(programs...)
	})
	if err != nil {
		return nil, err
	}
	return results, e.each(&e.Upload, func(r *rank) {
		for k, t := range runs {
			l := r.lane(sideOf(t.Transposed), k)
			if t.Resident != nil && !results[k].Better && !t.Unchecked {
				if t.guessed {
					continue
				}
				r.Dev.Zero(l.system.X)
			}
			r.write(t.x, l.x())
		}
	})
}

func (r *rank) iterate(l *lane, t *run, observed bool) (result Result) {
	r.Dev.Label("krylov")
	norm, shift := r.normalise(l.system.B)
	if math.IsNaN(norm) || math.IsInf(norm, 0) { // only vectors on the device come unchecked
		return Result{Result: krylov.Result{Status: krylov.Breakdown, Residual: math.NaN()}}
	}
	if norm == 0 {
		guess, _ := r.normalise(l.x())
		r.Dev.Zero(l.system.X)
		return Result{krylov.Result{Status: krylov.Converged, Better: true}, 0, guess != 0}
	}
	size := l.solver.SizeOfB(t.Norm, norm)
	// reference returns what residuals are relative to, given the first.
	reference := func(first float64) float64 {
		if t.Initial && t.Reference == 0 && first > 0 && first <= math.MaxFloat64 {
			return first
		}
		return cmp.Or(t.Reference, 1) * size
	}
	control := krylov.Control{Norm: t.Norm, Tolerance: math.Ldexp(t.Atol, shift), Size: norm, Zero: !t.guessed,
		MaxIterations: t.MaxIterations, Patience: t.Patience, Idles: t.Idles, Persist: t.Persist}
	if t.Initial && t.Reference == 0 {
		control.Reduction = t.Rtol
	} else {
		control.Tolerance = max(control.Tolerance, t.Rtol*reference(0))
	}
	if t.Recycle {
		control.Corrections = &r.corrections
	}
	if !t.Plain {
		control.Scaled = scaledTolerance(control.Tolerance / norm)
		if control.Tolerance > math.Ldexp(t.Atol, shift) { // an absolute tolerance owes nothing to b
			control.Scaled = r.besideFixed(&r.sides[sideOf(t.Transposed)], l.system.B, control.Scaled)
		}
	}
	if observed && t.Observe != nil {
		var unit float64
		control.Observe = func(k int, residual float64) bool {
			unit = cmp.Or(unit, reference(residual))
			return t.Observe(k, residual/unit)
		}
	}
	r.rescale(l.x(), shift-r.shift)
	result.Result = l.solver.Solve(control)
	unit := reference(result.History[0])
	if shift != r.shift {
		control.Tolerance = max(control.Tolerance, control.Reduction*unit)
		// x may overflow or underflow in the user's units, so it is checked as it will be returned.
		r.rescale(l.x(), r.shift-shift)
		r.rescale(l.x(), shift-r.shift)
		check := l.solver.Solve(krylov.Control{Norm: t.Norm, Tolerance: control.Tolerance})
		result.Better = result.Better && check.Residual <= max(result.History[0], control.Tolerance)
		if result.Residual = check.Residual; result.Status == krylov.Converged && check.Status != krylov.Converged {
			result.Status, result.Rounding = krylov.Stagnated, true
		}
		r.rescale(l.x(), r.shift-shift)
	}
	if result.Residual /= unit; !t.Initial || !math.IsInf(result.History[0], 0) {
		result.Reference = unit / size
	}
	floats.Scale(1/unit, result.History)
	return result
}

// scaledTolerance returns the bound on the scaled residual for one on the relative residual. It is
// looser, since with rows of moderately different sizes the two differ by some factor anyway.
func scaledTolerance(relative float64) float64 {
	return max(relative, min(10*relative, math.Sqrt(relative)), 1e-15)
}

// normalise multiplies v by 2^shift so that its norm, which it returns, is not far from 1.
func (r *rank) normalise(v backend.Buffer) (norm float64, shift int) {
	square := r.Dev.Alloc(backend.Float64, 1)
	measure := func(step int) {
		r.rescale(v, step)
		norm, shift = r.Length(v, square), shift+step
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

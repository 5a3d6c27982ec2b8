package krylov

import (
	"cmp"
	"math"

	"github.com/amgsrv/amgsrv/internal/backend"
)

// A few rows far larger than the rest, such as penalties, make up all of ‖b‖ and hide the others'
// residuals. So a second test divides each row by its largest entry, which no scaling of rows changes.

// Weights is the diagonal W of that test.
type Weights struct {
	backend.Buffer
	Mean float64 // the root of its mean square
}

// lopsided is the factor by which W b may be smaller than W and b suggest before a solve starts
// in the weighted norm. Beyond it, the plain one would be blind to most rows.
const lopsided = 1e4

// course is a solve in progress.
type course struct {
	*Solver
	Control
	Result
	weights Weights
	size    float64 // ‖W b‖; 0 if there is no second test
}

// Solve improves X until both tests hold.
func (s *Solver) Solve(c Control) Result {
	s.Dev.Label("krylov")
	run := &course{Solver: s, Control: c, Result: Result{Start: 1}}
	s.norm = c.Norm
	if c.MaxIterations > 0 {
		s.choose(c.Norm == Euclidean && c.Corrections == nil)
	}
	if c.Scaled > 0 {
		run.weights = *s.Weights
		if size := s.weigh(s.r, run.weights.Buffer, s.B); size > 1e-140 && size < 1e140 { // or its squares leave float64
			run.size = size
		}
	}
	first := s.firstResidual(c.Zero)
	if run.Residual, run.History = first, []float64{first}; first <= math.MaxFloat64 {
		run.Tolerance = max(c.Tolerance, c.Reduction*first)
	}
	cancelled := s.cancelled(c, 0, first)
	if cancelled {
		run.MaxIterations = 0
	}
	if m, ok := s.method.(*cg); ok && c.Corrections != nil && first > run.Tolerance && first <= math.MaxFloat64 && run.MaxIterations > 0 {
		run.recycle(m)
	} else {
		run.follow()
	}
	if cancelled && run.Status != Converged {
		run.Status = Cancelled
	}
	run.Within, run.Better = run.first(), run.Residual <= max(first, run.Tolerance)
	return run.Result
}

func (c *course) first() bool  { return c.Residual <= c.Tolerance }
func (c *course) second() bool { return c.size == 0 || c.Result.Scaled <= c.Control.Scaled }

func (c *course) follow() {
	if c.size == 0 || c.weights.Mean*c.Size <= lopsided*c.size {
		if c.plainPass(false); c.Status != Converged || c.second() {
			return
		}
	} else if c.assess(); c.first() && c.second() {
		c.Status = Converged
		return
	}
	aim := c.Control.Scaled
	if !c.first() && !c.method.lazy() { // the last steps on a long basis are too dear to take on a guess
		aim = min(aim, c.Tolerance/c.Size)
	}
	for {
		if c.weightedPass(aim); c.Status != Converged || c.first() {
			break
		}
		if aim = c.Result.Scaled * c.Tolerance / c.Residual / 2; !(aim > 0) {
			c.Status, c.Rounding = Stagnated, true
			break
		}
	}
	if c.Rounding && !c.first() { // the largest unknowns' rounding may have hidden what is left
		c.trueResidual()
		c.plainPass(true)
	}
	switch {
	case !c.first():
	case c.second():
		c.Status, c.Rounding = Converged, false
	case c.Status != Cancelled && c.nearEnough():
		c.Status, c.Rounding, c.Unproved = Converged, false, true
	case c.Status == Converged:
		c.Status = Stagnated
	}
}

// nearEnough reports whether an x that cannot pass the second test is still no false success: it
// has half of the digits that were asked for, or some and all that rounding allows.
func (c *course) nearEnough() bool {
	if c.Result.Scaled <= math.Sqrt(c.Tolerance/c.Size) {
		return true
	}
	return c.Result.Scaled < 1e-3 && c.Result.Scaled*c.size <= 1e-14*c.Length(c.x, c.slot(spare))
}

// assess finds the scaled residual from the true one in r, which it uses up.
func (c *course) assess() {
	if c.Result.Scaled = c.Residual / cmp.Or(c.Size, 1); c.size > 0 {
		c.Result.Scaled = c.weigh(c.r, c.weights.Buffer, c.r) / c.size
	}
}

// rest returns the control for a pass that takes the iterations that are left. Its residuals times unit are comparable with b.
func (c *course) rest(tolerance, unit float64) Control {
	rest, done := c.Control, c.Iterations
	if rest.Tolerance, rest.MaxIterations = tolerance, c.MaxIterations-done; c.Patience > 0 {
		rest.Patience = max(1, c.Patience-done)
	}
	if c.Observe != nil {
		rest.Observe = func(k int, residual float64) bool { return c.Observe(done+k, unit*residual) }
	}
	return rest
}

func (c *course) book(r Result, unit float64) {
	c.Status, c.Rounding, c.Iterations = r.Status, r.Rounding, c.Iterations+r.Iterations
	for _, residual := range r.History {
		c.History = append(c.History, unit*residual)
	}
}

func (c *course) plainPass(keep bool) {
	r := c.pass(c.rest(c.Tolerance, 1), c.Residual, keep)
	c.book(r, 1)
	c.Residual = r.Residual
	c.assess()
}

// weightedPass iterates until the scaled residual is within aim.
func (c *course) weightedPass(aim float64) {
	s, unit := c.inWeightedNorm(c.weights.Buffer), c.Size/c.size
	r := s.pass(c.rest(aim*c.size, unit), s.trueResidual(), true)
	c.gauge = backend.Buffer{}
	c.book(r, unit)
	c.Residual, c.Result.Scaled = c.trueResidual(), r.Residual/c.size
}

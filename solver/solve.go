package solver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/amgsrv/amgsrv/internal/engine"
	"github.com/amgsrv/amgsrv/sparse"
)

const (
	defaultRtol          = 1e-8
	defaultMaxIterations = 1000
)

// Request is one call of Solve.
type Request struct {
	// B has a column for each right-hand side. X0, of the same shape, is the initial guess; nil is zero.
	B, X0 *sparse.Dense
	// These override the solver's options for this call.
	Rtol, Atol    *float64
	MaxIterations int
	// Progress, if set, is called before the first iteration and after each.
	Progress func(Progress)
}

// Progress is the state of a running solve. Iteration counts over all attempts.
type Progress struct {
	Column           int     `json:"column"`
	Attempt          int     `json:"attempt"`
	Iteration        int     `json:"iteration"`
	RelativeResidual float64 `json:"relative_residual"`
}

// Solve returns x. The error is nil only if every column has converged. If it is an
// [ErrNotConverged], as it also is after a cancellation, the best x and the report come with it.
func (s *Solver) Solve(ctx context.Context, r Request) (*sparse.Dense, *Report, error) {
	if err := s.enter(ctx); err != nil {
		return nil, nil, err
	}
	defer s.leave()
	o, err := s.checkRequest(r)
	if err != nil {
		return nil, nil, err
	}
	b, guess := s.system.inward(r.B), s.system.inward(r.X0)
	x, report := sparse.NewDense(b.Rows, b.Cols), &Report{}
	var worst outcome
	for j := range b.Cols {
		c := s.newClimb(o, report, j, r.Progress)
		c.task.B, c.task.X = b.Column(j), x.Column(j)
		if guess != nil {
			c.task.Guess = guess.Column(j)
		}
		if err := c.run(ctx); err != nil {
			return nil, nil, classify(err)
		}
		if j == 0 || c.worseThan(worst) {
			worst = c.outcome
		}
		if b.Cols > 1 {
			report.Columns = append(report.Columns, Column{c.status, c.iterations, c.residual})
		}
		report.Iterations = max(report.Iterations, c.iterations)
	}
	return s.system.outward(x), report, s.conclude(ctx, report, worst, o)
}

// conclude completes a report with the worst column, and returns the solve's error.
func (s *Solver) conclude(ctx context.Context, report *Report, worst outcome, o Options) error {
	report.Status, report.RelativeResidual, report.Attempts, report.History = worst.status, worst.residual, worst.attempts, worst.history
	s.describe(report, o)
	if worst.status == Converged {
		return nil
	}
	report.Advice = s.traits.advice(worst, first(defaultRtol, o.Rtol))
	err := fmt.Errorf("%w: %s after %d iterations, at a relative residual of %.3g", ErrNotConverged, worst.status, worst.iterations, worst.residual)
	if worst.status == Cancelled {
		err = fmt.Errorf("%w: %w", err, ctx.Err())
	}
	return err
}

// checkRequest returns the options that hold for a request.
func (s *Solver) checkRequest(r Request) (Options, error) {
	o, rows := s.options, s.system.Matrix.Rows
	o.Rtol, o.Atol, o.MaxIterations = cmp.Or(r.Rtol, o.Rtol), cmp.Or(r.Atol, o.Atol), cmp.Or(r.MaxIterations, o.MaxIterations)
	if r.B == nil {
		return o, invalidf("there is no right-hand side")
	}
	if err := cmp.Or(o.Validate(), checkVectors("the right-hand side", r.B, rows), checkVectors("x0", r.X0, rows)); err != nil {
		return o, err
	}
	if r.X0 != nil && r.X0.Cols != r.B.Cols {
		return o, invalidf("x0 has %d columns, but the right-hand side has %d", r.X0.Cols, r.B.Cols)
	}
	return o, nil
}

// outcome is how one right-hand side has fared.
type outcome struct {
	status      Status
	iterations  int
	residual    float64 // of the best x
	rounding    bool    // rounding errors decide the residual
	unreachable float64 // the share of b outside the matrix's range
	attempts    []Attempt
	history     []float64
}

func (o outcome) worseThan(other outcome) bool {
	if (o.status == Converged) != (other.status == Converged) {
		return other.status == Converged
	}
	return o.residual > other.residual
}

// climb solves for one right-hand side, up the ladder as far as needed.
type climb struct {
	*Solver
	outcome
	report   *Report
	task     engine.Task // its Guess is the best x so far
	limit    int
	column   int
	progress func(Progress)
}

func (s *Solver) newClimb(o Options, report *Report, column int, progress func(Progress)) *climb {
	return &climb{Solver: s, report: report, column: column, progress: progress, limit: cmp.Or(o.MaxIterations, defaultMaxIterations),
		task: engine.Task{Rtol: first(defaultRtol, o.Rtol), Atol: first(0, o.Atol)}}
}

func (c *climb) run(ctx context.Context) error {
	original := c.task
	// A search for every singular component is dear, so it waits for a failure.
	projected := c.project(false)
	for tried := len(c.attempts) > 0; ; tried = false { // SolveInPlace makes the first attempt itself
		var err error
		if !tried {
			err = c.attempt(ctx)
		}
		if err != nil {
			if c.retreat(err) {
				continue
			}
			if len(c.attempts) == 0 || !errors.Is(err, ErrNoResources) {
				return err
			}
			break // no further rung could be set up
		}
		if c.status == Converged || c.status == Cancelled || c.iterations >= c.limit {
			break
		}
		if !projected && c.project(true) {
			projected = true
			continue
		}
		if c.rounding || c.rung+1 == len(c.ladder) {
			break
		}
		c.rung, c.built = c.rung+1, false
	}
	if projected {
		return c.judge(ctx, original)
	}
	return nil
}

// attempt iterates on the present rung, and keeps its x if that is the best so far.
func (c *climb) attempt(ctx context.Context) error {
	if err := c.build(ctx); err != nil {
		if ctx.Err() == nil {
			return err
		}
		if len(c.history) == 0 {
			return ctx.Err()
		}
		c.status = Cancelled
		return nil
	}
	t, best := c.task, c.task.X
	if len(c.attempts) > 0 {
		t.X = make([]float64, len(best))
	}
	t.MaxIterations = c.limit - c.iterations
	if later := len(c.ladder) - 1 - c.rung; later > 0 {
		t.Patience = t.MaxIterations / 2
	}
	start := math.Inf(1)
	t.Observe = func(k int, residual float64) bool {
		if k == 0 {
			start = residual
		}
		if k > 0 || len(c.history) == 0 {
			c.history = append(c.history, finite(residual))
			if c.progress != nil {
				c.progress(Progress{c.column, len(c.attempts), c.iterations + k, finite(residual)})
			}
		}
		return ctx.Err() == nil
	}
	result, err := c.iterate(t)
	if err != nil {
		return err
	}
	r := c.ladder[c.rung]
	c.status, c.rounding, c.iterations = Status(result.Status), result.Rounding, c.iterations+result.Iterations
	c.attempts = append(c.attempts, Attempt{r.Preconditioner, r.name(), r.why, c.status, result.Iterations})
	switch {
	case result.Residual <= start || c.status == Converged:
		copyUnlessSame(best, t.X)
		c.task.Guess, c.residual = best, finite(result.Residual)
	case c.task.Guess == nil && (t.Resident == nil || !t.Resident.Guess):
		clear(best)
		c.residual = 1
	default:
		copyUnlessSame(best, c.task.Guess)
		c.residual = finite(start)
	}
	if len(c.history) == 0 {
		c.history = []float64{c.residual}
	}
	return nil
}

func copyUnlessSame(dst, src []float64) {
	if len(dst) > 0 && &dst[0] != &src[0] {
		copy(dst, src)
	}
}

// finite makes a residual fit for JSON.
func finite(x float64) float64 {
	if x <= math.MaxFloat64 {
		return x
	}
	return math.MaxFloat64
}

func appendOnce(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

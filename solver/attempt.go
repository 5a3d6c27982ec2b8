package solver

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/amgsrv/amgsrv/internal/method"
	"github.com/amgsrv/amgsrv/solver/internal/engine"
	"github.com/amgsrv/amgsrv/solver/internal/krylov"
)

// nextTask returns the task of an attempt on the present rung.
func (c *climb) nextTask(ctx context.Context, afresh bool) engine.Task {
	t, attempt := c.task, len(c.attempts)
	if len(c.trials) > 0 {
		t.X = make([]float64, len(t.X))
	}
	if afresh {
		t.Guess = c.original.Guess
	}
	t.MaxIterations, c.start = c.limit-c.iterations, math.Inf(1)
	if c.rung+1 < len(c.ladder) {
		// CG can make no progress for a long time and then converge, except with multigrid on a dominant
		// matrix. After the first rung it gets all its patience, as the later methods cost more and promise less.
		r := c.ladder[c.rung]
		cg := r.Krylov == string(krylov.CG)
		t.Patience, t.Idles, t.Persist = t.MaxIterations/2, cg && (!c.traits.dominant || r.Core().Preconditioner != method.AMG), cg && c.rung > 0
		// GMRES on a saddle point pauses too, the longer the more the two blocks' units differ.
		t.Idles = t.Idles || c.rung == 0 && r.Preconditioner == method.Schur
	}
	if c.current = (trial{rung: c.rung, reused: c.engine.Reused(), afresh: afresh, searched: c.searched}); c.current.reused {
		t.MaxIterations = min(t.MaxIterations, c.reuse.limit(t.Rtol))
	}
	t.Observe = func(k int, residual float64) bool {
		if k == 0 {
			c.start = residual
		}
		if c.progress != nil && (k > 0 || len(c.history) == 0) {
			c.progress(Progress{c.column, attempt, c.iterations + k, finite(residual)})
		}
		return ctx.Err() == nil
	}
	return t
}

// iterate runs tasks on the engine, and adds their time to the report.
func (c *climb) iterate(tasks ...engine.Task) ([]engine.Result, error) {
	results, err := c.engine.Iterate(tasks...)
	c.report.Seconds.Upload += take(&c.engine.Upload)
	c.report.Seconds.Solve += take(&c.engine.Solve)
	c.collectSetupTime() // of a transpose
	return results, err
}

// record adds an attempt to the outcome and the trials, and keeps its x if that is the best so far.
func (c *climb) record(t engine.Task, result engine.Result) {
	c.status, c.rounding, c.iterations = Status(result.Status), result.Rounding, c.iterations+result.Iterations
	r := c.ladder[c.current.rung]
	c.attempts = append(c.attempts, Attempt{r.Core().Preconditioner, r.name(), r.why, c.status, result.Iterations, max(0, len(c.history)-1)})
	for k, residual := range result.History {
		if k > 0 || len(c.history) == 0 {
			c.history = append(c.history, finite(residual))
		}
	}
	if c.caveat = caveat(result); t.Initial {
		c.task.Reference = result.Reference
	}
	c.reuse.observe(result.Iterations, c.start*result.Start, result.Residual)
	c.keepBest(t, result)
	now := c.current
	now.status, now.iterations, now.residual, now.rounding = c.status, result.Iterations, c.residual*cmp.Or(c.task.Reference, 1), c.rounding
	now.overflowed = math.IsInf(c.start, 0) && (t.Guess != nil || t.Resident != nil)
	c.trials = append(c.trials, now)
}

// caveat returns what a user should know of a result besides its status.
func caveat(result engine.Result) string {
	switch {
	case result.Discarded:
		return "b is zero, so x = 0 and x0 is not used; for a null vector of a singular matrix, solve A y = A x0 and take x0 − y"
	case result.Unproved:
		return fmt.Sprintf("the rows differ greatly in size, and with each scaled to the same the relative residual stopped at %.1e: "+
			"x is only as accurate as a solve to that tolerance", result.Scaled)
	}
	return ""
}

// keepBest leaves in the climb's X the better of the attempt's x and the previous best, and sets the residuals to
// match.
func (c *climb) keepBest(t engine.Task, result engine.Result) {
	best, start := c.task.X, c.start
	if c.traits.zeroDiagonals > 0 { // the residual does not see what grows in an empty column
		for i, v := range t.X {
			if math.IsNaN(v) || math.IsInf(v, 0) {
				t.X[i] = 0
			}
		}
	}
	switch {
	case c.current.afresh && c.status != Converged && !(result.Residual < c.residual):
	case result.Better:
		copyUnlessSame(best, t.X)
		c.task.Guess, c.residual, c.scaled = best, finite(result.Residual), finite(result.Scaled)
		c.hidden = c.status != Converged && result.Within
	case c.task.Guess == nil && (t.Resident == nil || !t.Resident.Guess):
		clear(best)
		c.residual, c.scaled = 1, 1
	default:
		copyUnlessSame(best, c.task.Guess)
		c.residual, c.scaled = finite(start), cmp.Or(c.scaled, finite(start))
	}
	if len(c.history) == 0 {
		c.history = []float64{c.residual}
	}
}

func copyUnlessSame(dst, src []float64) {
	if len(dst) > 0 && &dst[0] != &src[0] {
		copy(dst, src)
	}
}

// checkFloor marks a failed attempt as atFloor if its residual is within four times what rounding x leaves. Long rows
// add rounding errors of their own, so the margin is wider once a fresh attempt has been stopped by rounding too.
func (c *climb) checkFloor() error {
	last := &c.trials[len(c.trials)-1]
	if c.status == Converged || c.status == Cancelled || c.hidden || !(last.residual < soundFloor) {
		return nil
	}
	floor, err := c.engine.Floor(c.task)
	if floor *= 4; last.afresh && last.rounding {
		floor *= 8
	}
	if last.atFloor = err == nil && last.residual <= floor; last.atFloor && c.status != IterationLimit {
		c.status, c.rounding, c.attempts[len(c.attempts)-1].Status = Stagnated, true, Stagnated
	}
	return err
}

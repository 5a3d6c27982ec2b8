package solver

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/amgsrv/amgsrv/internal/method"
	"github.com/amgsrv/amgsrv/solver/internal/engine"
)

// outcome is the result for one right-hand side.
type outcome struct {
	status      Status
	iterations  int
	residual    float64 // of the best x
	scaled      float64 // the same with the rows scaled to one size
	hidden      bool    // residual meets the tolerance, but scaled does not
	caveat      string  // a warning about an x that has converged
	rounding    bool    // rounding errors decide the residual
	unreachable float64 // the share of b outside the matrix's range
	unsolved    bool    // x does not solve for the rest of b either
	attempts    []Attempt
	history     []float64
}

func (o outcome) worseThan(other outcome) bool {
	if (o.status == Converged) != (other.status == Converged) {
		return other.status == Converged
	}
	return o.residual > other.residual
}

// climb is the solve for one right-hand side. It tries the ladder's rungs in order, as decide directs.
type climb struct {
	*Solver
	outcome
	report   *Report
	task     engine.Task // its Guess is the best x so far
	limit    int
	column   int
	progress func(Progress)

	caller *callers // if the vectors are not Go's

	trials   []trial
	current  trial        // the attempt in progress
	start    float64      // its first residual
	original *engine.Task // the task before any projection
	// Whether the null space has been searched for, and whether it has been projected out of b.
	searched, projected bool
	reference           float64 // the task's Reference when b was projected
}

func (s *Solver) newClimb(o Options, report *Report, column int, progress func(Progress)) *climb {
	return &climb{Solver: s, report: report, column: column, progress: progress, limit: cmp.Or(o.MaxIterations, defaultMaxIterations),
		task: engine.Task{Rtol: first(defaultRtol, o.Rtol), Atol: first(0, o.Atol), Transposed: o.transposed(),
			Plain: o.ownTest(), Recycle: first(false, o.Recycle), Initial: o.RelativeTo == initial, Norm: o.norm()}}
}

// begin places the vectors, and projects out of b the null space that is already known. The search for singular
// components is expensive, so it waits until an attempt has failed.
func (c *climb) begin(ctx context.Context) error {
	if err := c.placeVectors(); err != nil || c.original != nil || c.task.Resident != nil {
		return err
	}
	original := c.task
	if len(c.trials) > 0 { // an attempt has worked in the caller's own x
		original.Guess = nil
	}
	_, err := c.project(ctx, false)
	if err == nil {
		c.original = &original
	}
	return err
}

// rewind returns to the highest rung that has served, if the latest climb failed.
func (s *Solver) rewind() {
	if s.astray && s.rung != s.served {
		s.rung, s.built = s.served, false
	}
	s.astray = false
}

// run makes attempts until decide says to stop. It continues from any that have been made.
func (c *climb) run(ctx context.Context) error {
	if len(c.trials) == 0 || !c.built {
		c.rewind()
	}
	defer func() {
		if c.astray = c.status != Converged; !c.astray {
			c.served = max(c.served, c.current.rung)
		}
	}()
	for next := decide(c.trials, c.rungs(), c.limit); next != stop; {
		switch err := c.perform(ctx, next); {
		case err == nil:
			next = decide(c.trials, c.rungs(), c.limit)
		case len(c.trials) > 0 && cancelled(err):
			c.status, next = Cancelled, stop
		case c.retreat(err):
			next = decide(c.trials, c.rungs(), c.limit)
		case len(c.trials) == 0 || !errors.Is(classify(err), ErrNoResources) || c.crewRetreats && deviceFailed(err):
			return err
		default: // no further rung could be set up
			if !errors.Is(err, ErrNoResources) { // or build has said so
				c.notef("no further attempt was possible: %v", err)
			}
			next = stop
		}
	}
	if c.projected {
		return c.judge(*c.original)
	}
	return nil
}

func (s *Solver) rungs() rungs {
	exact := slices.IndexFunc(s.ladder, func(r rung) bool { return r.Preconditioner == method.LU })
	return rungs{len(s.ladder), exact}
}

func cancelled(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

// perform carries out an action. If it fails, the same action may be taken again.
func (c *climb) perform(ctx context.Context, next action) error {
	switch next {
	case recoarsen:
		if c.built && c.engine.Reused() {
			if c.reuse.giveUp(); c.reuse.unexamined { // the values have not been examined
				c.ladder = nil
			}
			c.built = false
		}
	case factorise:
		if exact := c.rungs().exact; c.rung < exact {
			c.rung, c.built = exact, false
		}
	case ascend, ascendAfresh:
		if c.rung == c.trials[len(c.trials)-1].rung { // or another column has climbed meanwhile
			c.rung, c.built = c.rung+1, false
		}
	}
	if err := c.build(ctx); err != nil {
		return err
	}
	if err := c.begin(ctx); err != nil {
		return err
	}
	switch next {
	case search:
		changed, err := c.project(ctx, true)
		last := &c.trials[len(c.trials)-1]
		c.searched = err == nil
		last.searched, last.projected = c.searched, changed
		return err
	case dropGuess:
		c.task.Guess, c.original.Guess = nil, nil
		clear(c.task.X)
	}
	if len(c.trials) > 0 {
		if err := c.source.drawVectors(1, "a second x"); err != nil {
			return err
		}
		defer c.source.host.Give(8 * int64(c.source.Rows()))
	}
	t := c.nextTask(ctx, next == repeatAfresh || next == ascendAfresh || next == factorise)
	results, err := c.iterate(t)
	if err != nil {
		return err
	}
	c.record(t, results[0])
	return c.checkFloor()
}

// Package engine carries out a plan on a set of devices: it uploads a system, sets it up and
// solves it, with one goroutine for each of this process's ranks. It makes no choices.
package engine

import (
	"errors"
	"time"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/dist"
	"github.com/amgsrv/amgsrv/internal/spin"
)

// Engine is this process's ranks. It is not safe for concurrent use. After an error, only Load,
// Close and the methods for a staged matrix may be called.
type Engine struct {
	helpers spin.Helpers
	ranks   []*rank
	connect func() []dist.Comm
	heeding *Heeding
	// Upload, Setup and Solve add up the time of each kind of work, until the caller clears them.
	Upload, Setup, Solve time.Duration
}

// New takes over the devices. connect returns a communicator for each; it is called afresh for
// every Load, as a failure leaves them aborted. The caller may change heeding between calls.
func New(devices []backend.Device, heeding *Heeding, connect func() []dist.Comm) *Engine {
	e := &Engine{connect: connect, heeding: heeding}
	for _, dev := range devices {
		e.ranks = append(e.ranks, &rank{Rank: dist.NewRank(dev, dist.Self{})})
	}
	return e
}

// Close frees the devices.
func (e *Engine) Close() error {
	var errs []error
	for _, r := range e.ranks {
		r.line.Close()
		errs = append(errs, r.Dev.Close())
	}
	e.ranks = nil
	return errors.Join(errs...)
}

// agreeing is a communicator between processes, which ends each program with one result for all.
type agreeing interface{ Agree(error) error }

// each runs a program on all ranks until their devices are idle, and adds the time to clock.
// A rank that fails aborts the others, and its error is the one returned.
func (e *Engine) each(clock *time.Duration, program func(r *rank)) error {
	start := time.Now()
	errs := make([]error, len(e.ranks))
	ctx, release := e.heeding.deadline()
	defer release()
	run := func(k int) {
		r := e.ranks[k]
		errs[k] = r.Dev.Run(func() {
			r.Dev.Heed(ctx)
			program(r)
			r.Dev.Sync()
		})
		if remote, ok := r.Comm.(agreeing); ok {
			errs[k] = remote.Agree(errs[k])
		} else if errs[k] != nil {
			r.Comm.Abort(errs[k])
		}
	}
	e.helpers.Run(len(e.ranks), run)
	*clock += time.Since(start)

	var first error
	for _, err := range errs {
		if err != nil && (first == nil || errors.Is(first, dist.ErrAborted)) {
			first = err
		}
	}
	for k := 0; first != nil && k < len(e.ranks); k++ {
		e.ranks[k].line.Close()
	}
	return first
}

// Partition describes one rank.
type Partition struct {
	Device       string
	Rows, Ghosts int
	backend.Usage
	dist.Traffic
}

// Route says how the ranks' iterations make their exchanges.
func (e *Engine) Route() backend.Route { return e.ranks[0].line.Route() }

// Partitions describes this process's ranks.
func (e *Engine) Partitions() []Partition {
	parts := make([]Partition, len(e.ranks))
	for k, r := range e.ranks {
		parts[k] = Partition{r.Dev.Name(), r.rows, r.ghosts, r.Dev.Usage(), *r.Traffic}
	}
	return parts
}

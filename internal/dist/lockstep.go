package dist

import (
	"iter"

	"github.com/amgsrv/amgsrv/internal/backend"
)

// Several right-hand sides share their passes over the matrices with no change to any algorithm.
// Each runs the ordinary program as a coroutine, and stops when it is about to replay its
// iteration. The iterations of all that have stopped are then recorded as one: they run as
// coroutines too, and stop at each product, so that those can be issued together.

// lockstep is a rank's state for this.
type lockstep struct {
	atReplay  func(*program) bool
	atProduct func(waitingProduct) bool
	joint     map[[MaxTogether]*program]backend.Program
}

// MaxTogether is the most programs that Together takes.
const MaxTogether = 4

type waitingProduct struct {
	a *Operator
	p backend.Product
}

// program is a recording that can also be made jointly with others.
type program struct {
	*lockstep
	body  func()
	alone backend.Program
}

// Record is the device's, for programs that all ranks replay, and that may run in lockstep. f may be
// called again later, and must then issue the same work.
func (r Rank) Record(f func()) backend.Program { return &program{r.lockstep, f, r.RecordAlone(f)} }

// RecordAlone is Record for a program that never runs in lockstep.
func (r Rank) RecordAlone(f func()) backend.Program {
	if link := r.link(); link != nil {
		return link.Record(f)
	}
	return r.Dev.Record(f)
}

func (p *program) Replay() {
	if p.atReplay == nil {
		p.alone.Replay()
	} else if !p.atReplay(p) {
		backend.Fail(ErrAborted)
	}
}

// RunsAhead reports whether Replay only queues one graph for all ranks, and waits for no device and no other program.
func (r Rank) RunsAhead() bool {
	return r.Linked() && r.link().Route().Name == backend.GraphRoute && r.lockstep.atReplay == nil
}

// Together runs programs that use the same operators, each with vectors of its own.
func (r Rank) Together(programs ...func()) {
	if len(programs) == 1 {
		programs[0]()
		return
	}
	s := r.lockstep
	interleave(programs, &s.atReplay, func(waiting []*program) {
		if len(waiting) == 1 {
			waiting[0].alone.Replay()
			return
		}
		var key [MaxTogether]*program
		copy(key[:], waiting)
		if s.joint[key] == nil {
			bodies := make([]func(), len(waiting))
			for k, p := range waiting {
				bodies[k] = p.body
			}
			s.joint[key] = r.RecordAlone(func() { interleave(bodies, &s.atProduct, applyTogether) })
		}
		s.joint[key].Replay()
	})
}

// Forget drops the joint recordings, once the device has released them.
func (r Rank) Forget() { clear(r.lockstep.joint) }

// applyTogether shares one pass among the products of each operator.
func applyTogether(waiting []waitingProduct) {
	if len(waiting) == 0 {
		return
	}
	var products []backend.Product
	var others []waitingProduct
	a := waiting[0].a
	for _, w := range waiting {
		if w.a != a {
			others = append(others, w)
			continue
		}
		products = append(products, w.p)
		a.exchanger.Fill(w.p.X)
	}
	a.Rank.Dev.Products(a.local, products)
	for _, p := range products {
		a.Rank.Sum(p.Dots)
	}
	applyTogether(others)
}

// interleave runs each body until it calls *stop or ends, serves those that have stopped, and repeats.
func interleave[T any](bodies []func(), stop *func(T) bool, serve func(waiting []T)) {
	type coroutine struct {
		resume func() (T, bool)
		yield  func(T) bool
	}
	var failure error
	defer func() { *stop = nil }()
	coroutines := make([]coroutine, len(bodies))
	for k, body := range bodies {
		resume, abandon := iter.Pull(func(yield func(T) bool) {
			coroutines[k].yield, *stop = yield, yield
			if err := backend.Catch(body); failure == nil {
				failure = err
			}
		})
		defer abandon()
		coroutines[k].resume = resume
	}
	for waiting := make([]T, 0, len(bodies)); ; waiting = waiting[:0] {
		for _, c := range coroutines {
			*stop = c.yield
			if request, stopped := c.resume(); stopped {
				waiting = append(waiting, request)
			}
			if failure != nil {
				backend.Fail(failure)
			}
		}
		if len(waiting) == 0 {
			return
		}
		serve(waiting)
	}
}

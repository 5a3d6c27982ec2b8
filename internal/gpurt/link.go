package gpurt

import (
	"errors"
	"slices"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/gpurt/cuda"
)

// A link's program is recorded like any other, with a cut at each exchange, and so can always be
// replayed by the host. The link notes what each cut does, and makes one graph of it all.

var _ backend.Linker = (*Queue)(nil)

// exchange is what a cut does: it starts a swap, finishes one, or takes a sum.
type exchange struct {
	starts, finishes *backend.Swap
	sum              backend.Buffer
}

// replayer is the part of a link that differs between ranks in one process and in several.
type replayer interface {
	// replay queues a whole program on all ranks, or tells all why it cannot.
	replay(p *program, state readiness) error
}

// readiness is what one rank says of its program before a replay. The worst holds for all.
type readiness byte

const (
	current  readiness = iota
	stale              // its graph is still to be made, or its blocks have moved
	hosted             // it has cuts that are no exchanges
	profiled           // its launches are timed one by one
)

func (r readiness) refusal() error {
	switch r {
	case hosted:
		return errors.New("the method has steps on the host")
	case profiled:
		return errors.New("kernels are being profiled")
	}
	return nil
}

// link is what both kinds share.
type link struct {
	replayer
	q                      *Queue
	ranks                  backend.Ranks
	route                  backend.Route
	carry, pull, addShares cuda.Function
	closed                 bool
}

func (q *Queue) newLink(kind replayer, r backend.Ranks, route backend.Route) *link {
	return &link{replayer: kind, q: q, ranks: r, route: route, carry: q.function("carry"), pull: q.function("pull"), addShares: q.function("add_shares")}
}

// elementwise returns a launch of one of the link's kernels, for n elements.
func elementwise(f cuda.Function, dst, src cuda.Pointer, n int, more ...uint64) *cuda.Kernel {
	const block = 256
	return &cuda.Kernel{Function: f, Grid: (n + block - 1) / block, Block: block, Words: append([]uint64{uint64(dst), uint64(src), uint64(n)}, more...)}
}

// address returns where a buffer of a bound program is.
func address(b backend.Buffer) cuda.Pointer {
	o, _ := locate(b)
	return o.pointer()
}

func (l *link) Route() backend.Route { return l.route }

func (l *link) Record(f func()) backend.Program {
	p := l.q.record(f)
	if l.closed {
		return p
	}
	p.link, p.state = l, stale
	for _, r := range p.runs {
		if r.cut != nil && r.exchange == nil {
			p.state = hosted
		}
	}
	return p
}

func (l *link) Swap(s *backend.Swap, overlap func()) {
	l.q.cut(s.Start, &exchange{starts: s})
	overlap()
	l.q.cut(s.Finish, &exchange{finishes: s})
}

func (l *link) Sum(values backend.Buffer, onHost func()) { l.q.cut(onHost, &exchange{sum: values}) }

// buffers returns those that the exchange reads or writes.
func (e *exchange) buffers() (all []backend.Buffer) {
	if e == nil {
		return nil
	}
	if e.starts != nil {
		for _, t := range slices.Concat(e.starts.Out, e.starts.In) {
			all = append(all, t.Buffer, t.Index)
		}
	}
	return slices.DeleteFunc(append(all, e.sum), func(b backend.Buffer) bool { return b.Len == 0 })
}

// replayWhole reports whether the link has replayed a program. If not, the host does from now on.
func (l *link) replayWhole(p *program) bool {
	for _, r := range p.runs {
		p.bind(r)
	}
	if l.q.profile.on {
		p.state = profiled
	}
	if err := l.replay(p, p.state); err != nil {
		l.route = backend.Route{Name: backend.HostRoute, Why: err.Error()}
		p.unlink()
		return false
	}
	p.state = current
	for _, r := range p.runs {
		if r.exchange != nil && r.exchange.starts != nil {
			r.exchange.starts.Count()
		}
	}
	return true
}

// dropWhole frees the graph that a link has made of the program.
func (p *program) dropWhole() {
	if p.whole != nil {
		p.whole.free()
		p.whole = nil
	}
}

func (p *program) unlink() {
	p.dropWhole()
	p.link = nil
}

// abandon leaves the link's programs to the host. The queue's context must be current.
func (l *link) abandon() {
	l.closed = true
	for _, p := range l.q.programs {
		if p.link == l {
			p.unlink()
		}
	}
}

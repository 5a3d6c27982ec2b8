package gpurt

import (
	"errors"
	"fmt"
	"slices"

	"github.com/amgsrv/amgsrv/internal/backend"
)

// woven links the queues of one process. Their programs become the branches of one graph, which the first
// rank's queue holds and launches. A rank waits for another only by an edge of that graph. No kernel
// spins, so none needs another to run beside it, and a rank that fails leaves nothing waiting.
type woven struct {
	*link
	meet      func(item any, act func(items []any) any) any
	direct    []bool // by rank: whether that one's kernels may read this one's memory
	allDirect bool
}

// strand is what a rank brings to a replay.
type strand struct {
	*woven
	p     *program
	state readiness
	ready backend.Ticket
}

// LinkInProcess links the queues of one process.
func (q *Queue) LinkInProcess(r backend.Ranks, meet func(any, func([]any) any) any) (backend.Link, error) {
	w := &woven{meet: meet}
	q.woven = true
	w.link = q.newLink(w, r, backend.Route{Name: backend.GraphRoute, Why: "the partitions are on GPUs of one process"})
	all := meet(w, func(items []any) any { return introduce(items) }).(introduction)
	if w.allDirect = all.indirect == ""; !w.allDirect {
		w.route.Why += "; halos pass through pinned memory where peer copies are unsound, as from " + all.indirect
	}
	if all.proved {
		return w, nil
	}
	// Every route between two contexts is tried, by their first ranks.
	peers := neighbours(r)
	if slices.Contains(all.firsts, r.Rank()) {
		peers = slices.Concat(peers, all.firsts)
	}
	peers = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(peers))), func(peer int) bool { return peer == r.Rank() })
	if err := w.try(peers); err != nil {
		return nil, fmt.Errorf("one graph for all partitions failed: %w", err)
	}
	q.ctx.gpu.sys.peerMu.Lock()
	defer q.ctx.gpu.sys.peerMu.Unlock()
	for _, to := range all.pairs[q.ctx] {
		q.ctx.tried[to] = true
	}
	return w, nil
}

// introduction is what the ranks of a new link learn of each other.
type introduction struct {
	firsts   []int                // the first rank in each context
	pairs    map[*context][]track // from each context
	proved   bool                 // all have passed a trial before
	indirect string               // a pair that needs pinned memory
}

// track is a route from one context.
type track struct {
	to     *context
	direct bool
}

// introduce finds the routes between the ranks.
func introduce(items []any) introduction {
	all := introduction{pairs: map[*context][]track{}, proved: true}
	for rank, item := range items {
		from := item.(*woven)
		if all.pairs[from.q.ctx] == nil {
			all.firsts = append(all.firsts, rank)
		}
		for _, item := range items {
			to := item.(*woven).q
			t := track{to.ctx, to.ctx == from.q.ctx || to.relayFrom(from.q.ctx).access == PeerDirect}
			if from.direct = append(from.direct, t.direct); !t.direct && all.indirect == "" {
				all.indirect = from.q.Name() + " to " + to.Name()
			}
			if !slices.Contains(all.pairs[from.q.ctx], t) {
				all.pairs[from.q.ctx] = append(all.pairs[from.q.ctx], t)
				all.proved = all.proved && from.q.ctx.hasTried(t)
			}
			if to != from.q {
				to.admit(visitor{from.q.resources, from.q.stream})
			}
		}
	}
	return all
}

func (c *context) hasTried(t track) bool {
	c.gpu.sys.peerMu.Lock()
	defer c.gpu.sys.peerMu.Unlock()
	return c.tried[t]
}

// Send leaves all to the host, whose copies within a process already go from device to device.
func (w *woven) Send(out, in []backend.Transfer) (_, _ []backend.Transfer) { return out, in }

func (w *woven) Direct() bool { return w.allDirect }

func (w *woven) Close() {
	_ = w.q.attach(func() error {
		w.abandon()
		return nil
	})
}

func (w *woven) replay(p *program, state readiness) error {
	end := w.meet(strand{w, p, state, w.q.Ticket()}, launchTogether)
	if refusal, ok := end.(error); ok {
		return refusal
	}
	w.q.Await(end)
	return nil
}

// launchTogether queues the ranks' programs after their earlier work. It returns the ticket that
// follows them, or why they have no graph.
func launchTogether(items []any) any {
	strands, worst := make([]strand, len(items)), current
	for k, item := range items {
		strands[k] = item.(strand)
		worst = max(worst, strands[k].state)
	}
	result, first := any(worst.refusal()), strands[0]
	if result != nil {
		return result
	}
	// A call on a graph of several contexts does not say which of them has failed.
	blame := func(err error) error {
		for _, s := range strands {
			if own := s.q.ctx.blame(err); errors.Is(own, backend.ErrDeviceLost) {
				backend.Fail(own)
			}
		}
		return err
	}
	q := first.q
	q.check(q.ctx.within(func() error {
		if worst == stale {
			first.p.dropWhole()
			if result = blame(weave(strands)); result != nil {
				return nil
			}
		}
		for _, s := range strands[1:] {
			q.check(q.wait(q.stream, s.ready))
		}
		q.check(blame(q.d.LaunchGraph(first.p.whole.graph, q.stream)))
		result = q.stamp(q.stream)
		return nil
	}))
	return result
}

package gpurt

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/gpurt/cuda"
	"github.com/amgsrv/amgsrv/pinnedpool"
)

// whole is the one graph of a link's program, and what that needs.
type whole struct {
	q        *Queue
	graph    cuda.Graph
	board    *pinnedpool.Buffer // mailboxes, and the shares of sums
	contexts []*context
}

// free needs the queue's context current.
func (w *whole) free() {
	if w.graph != 0 {
		_ = w.q.d.DestroyGraph(w.graph) // a sticky error surfaces at the next call
	}
	if w.board != nil {
		_ = w.q.drain()
		w.q.awaitVisitors(false) // they go on if this GPU is lost
		w.q.unpin(w.board)
	}
	for _, c := range w.contexts {
		c.release()
	}
}

var errOutOfStep = errors.New("the partitions' recordings do not match")

// The sides of a message.
const (
	sender = iota
	receiver
)

// message is a transfer between two ranks. Its kernels run beside both ranks' own, from when both
// have started their swaps.
type message struct {
	ranks   [2]int
	buffers [2]backend.Buffer
	picks   backend.Picks
	fellows []*message // those of the receiver's swap that need no mailbox, if this one needs none
	started [2]*cuda.Chain
	mailbox *mailbox    // unless the receiver reads the sender's memory
	read    *cuda.Chain // the point from which the sender may overwrite its buffer
	written *cuda.Chain
}

// mailbox is a place on the board for the messages from one rank to another.
type mailbox struct {
	offset, bytes int
	emptied       *cuda.Chain
}

// pool is a sum. Each rank stores its share on the board, and then adds up all of them, so the
// nodes grow with the ranks and not with their pairs.
type pool struct {
	offset, values int
	stored         []*cuda.Chain
}

// thread is a rank's branch of the graph.
type thread struct {
	strand
	chain    *cuda.Chain
	next     int  // run
	waiting  bool // that run's operations are in, and its exchange is not over
	messages map[*backend.Swap][]*message
	sums     int
}

// loom makes one graph of the ranks' programs.
type loom struct {
	threads []*thread
	pools   []*pool
	bytes   int // of the board
	board   cuda.Pointer
}

// weave gives the first rank's program the graph of all. That rank's context must be current.
func weave(strands []strand) (err error) {
	l, q := &loom{}, strands[0].q
	w := &whole{q: q}
	strands[0].p.whole = w
	for _, s := range strands {
		l.threads = append(l.threads, &thread{strand: s, messages: map[*backend.Swap][]*message{}})
		s.q.ctx.retain()
		w.contexts = append(w.contexts, s.q.ctx)
	}
	if err := l.match(); err != nil {
		return err
	}
	if l.bytes > 0 {
		if w.board, err = q.pin(max(1<<bits.Len(uint(l.bytes-1)), leastStaging), l.bytes); err != nil {
			return fmt.Errorf("it needs pinned memory: %w", err)
		}
		l.board = cuda.Address(w.board.Bytes())
	}
	w.graph, err = q.d.BuildGraph(q.ctx.handle, l.build)
	return err
}

func (l *loom) reserve(bytes int) (offset int) {
	offset = l.bytes
	l.bytes += roundUp(bytes, alignment)
	return offset
}

// match pairs the k-th buffer that one rank sends another with the k-th that the other receives
// from it, and the ranks' k-th sums. It lays out the board.
func (l *loom) match() error {
	messages, seen := map[[2]int][]*message{}, map[[3]int]int{}
	for rank, t := range l.threads {
		sums := 0
		for _, r := range t.p.runs {
			switch e := r.exchange; {
			case e == nil || e.finishes != nil:
			case e.starts != nil:
				for side, transfers := range [][]backend.Transfer{sender: e.starts.Out, receiver: e.starts.In} {
					for _, x := range transfers {
						var pair [2]int
						pair[side], pair[1-side] = rank, x.Peer
						key := [3]int{pair[0], pair[1], side}
						if seen[key] == len(messages[pair]) {
							messages[pair] = append(messages[pair], &message{ranks: pair})
						}
						m := messages[pair][seen[key]]
						seen[key]++
						m.buffers[side], t.messages[e.starts] = x.Buffer, append(t.messages[e.starts], m)
						if side == sender {
							m.picks = x.Picks
						}
					}
				}
			default:
				if sums == len(l.pools) {
					l.pools = append(l.pools, &pool{offset: l.reserve(len(l.threads) * e.sum.Bytes()), values: e.sum.Len})
				}
				if sums++; l.pools[sums-1].values != e.sum.Len {
					return errOutOfStep
				}
			}
		}
	}
	for pair, list := range messages {
		box := &mailbox{}
		for _, m := range list {
			if m.picks.Bytes(m.buffers[sender]) != m.buffers[receiver].Bytes() {
				return errOutOfStep
			}
			if !l.threads[pair[sender]].direct[pair[receiver]] {
				m.mailbox, box.bytes = box, max(box.bytes, m.buffers[sender].Bytes())
			}
		}
		box.offset = l.reserve(box.bytes)
	}
	for rank, t := range l.threads {
		for _, list := range t.messages {
			pulled := slices.DeleteFunc(slices.Clone(list), func(m *message) bool { return m.ranks[receiver] != rank || m.mailbox != nil })
			for _, m := range pulled {
				m.fellows = pulled
			}
		}
	}
	return nil
}

// build takes each thread as far as it can go without the others, in turns.
func (l *loom) build(root *cuda.Chain) error {
	for _, t := range l.threads {
		t.chain = root.Fork(t.q.ctx.handle)
	}
	for {
		moved, ended := false, true
		for rank, t := range l.threads {
			next, waiting := t.next, t.waiting
			if err := t.q.ctx.within(func() error { return l.advance(rank) }); err != nil {
				return err
			}
			moved, ended = moved || t.next != next || t.waiting != waiting, ended && t.next == len(t.p.runs)
		}
		if ended {
			return nil
		} else if !moved {
			return errOutOfStep
		}
	}
}

func (l *loom) advance(rank int) error {
	t := l.threads[rank]
	for ; t.next < len(t.p.runs); t.next++ {
		r := t.p.runs[t.next]
		if !t.waiting {
			if err := l.arrive(rank, r); err != nil {
				return err
			}
		}
		passed, err := l.pass(rank, r.exchange)
		if t.waiting = !passed; t.waiting || err != nil {
			return err
		}
	}
	return nil
}

// withShare returns a run's operations, which leave the rank's share of its sum at a place on the board.
func (t *thread) withShare(r *run, place cuda.Pointer) []operation {
	operations, sum := slices.Clone(r.operations), r.exchange.sum
	if n := len(operations); n > 0 && operations[n-1].yield == sum {
		last := &operations[n-1]
		last.kernel.Words = slices.Clone(last.kernel.Words)
		for _, p := range last.pointers {
			if p.pointer() == address(sum) {
				last.kernel.Words[p.word] = uint64(place)
			}
		}
		return operations
	}
	return append(operations, operation{kernel: *elementwise(t.carry, place, address(sum), sum.Bytes()/4)})
}

// arrive adds a rank's run, and the part of its exchange that waits for nobody.
func (l *loom) arrive(rank int, r *run) error {
	t, e, operations := l.threads[rank], r.exchange, r.operations
	if e != nil && e.sum.Present() {
		operations = t.withShare(r, l.board+cuda.Pointer(l.pools[t.sums].offset+rank*e.sum.Bytes()))
	}
	for i := range operations {
		if err := operations[i].appendTo(t.chain); err != nil {
			return err
		}
	}
	switch {
	case e == nil || e.finishes != nil:
	case e.starts != nil:
		for _, m := range t.messages[e.starts] {
			side := sender
			if m.ranks[receiver] == rank {
				side = receiver
			}
			if m.started[side] = t.here(); m.started[1-side] != nil {
				if err := l.deliver(m); err != nil {
					return err
				}
			}
		}
	default:
		p := l.pools[t.sums]
		p.stored = append(p.stored, t.here())
	}
	return nil
}

// pass ends a rank's exchange, if the others have come far enough.
func (l *loom) pass(rank int, e *exchange) (bool, error) {
	t := l.threads[rank]
	switch {
	case e == nil || e.starts != nil:
	case e.finishes != nil:
		var ends []*cuda.Chain
		for _, m := range t.messages[e.finishes] {
			end := m.read
			if m.ranks[receiver] == rank {
				end = m.written
			}
			if ends = append(ends, end); end == nil {
				return false, nil
			}
		}
		t.chain.Join(ends...)
	default:
		p := l.pools[t.sums]
		if len(p.stored) < len(l.threads) {
			return false, nil
		}
		t.sums++
		t.chain.Join(p.stored...)
		return true, t.chain.Launch(elementwise(t.addShares, address(e.sum), l.board+cuda.Pointer(p.offset), p.values, uint64(len(l.threads))))
	}
	return true, nil
}

func (t *thread) here() *cuda.Chain { return t.chain.Fork(t.q.ctx.handle) }

// deliver adds the kernels of a message that both sides have started.
func (l *loom) deliver(m *message) error {
	if m.mailbox == nil {
		return l.pull(m.fellows)
	}
	m.read, m.written = m.started[sender], m.started[receiver]
	src, dst := m.buffers[sender], m.buffers[receiver]
	if src.Len == 0 {
		return nil
	}
	carry := func(side int, to, from cuda.Pointer, after *cuda.Chain) error {
		t, chain := l.threads[m.ranks[side]], m.started[side]
		if after != nil {
			chain.Join(after)
		}
		return t.q.ctx.within(func() error { return chain.LaunchUrgent(elementwise(t.carry, to, from, src.Bytes()/4)) })
	}
	box, emptied := l.board+cuda.Pointer(m.mailbox.offset), m.mailbox.emptied
	m.mailbox.emptied = m.written
	if err := carry(sender, box, address(src), emptied); err != nil {
		return err
	}
	return carry(receiver, address(dst), box, m.read)
}

// pull adds the one kernel by which a rank reads its messages from their senders, once all have started them.
func (l *loom) pull(messages []*message) error {
	if slices.ContainsFunc(messages, func(m *message) bool { return m.started[sender] == nil || m.started[receiver] == nil }) {
		return nil
	}
	t, chain := l.threads[messages[0].ranks[receiver]], messages[0].started[receiver]
	var pieces []piece
	for _, m := range messages {
		chain.Join(m.started[sender])
		if m.read, m.written = chain, chain; m.buffers[receiver].Len > 0 {
			pieces = append(pieces, newPiece(m.buffers[receiver], m.buffers[sender], m.picks))
		}
	}
	return t.q.ctx.within(func() (err error) {
		for _, k := range pulls(t.pull, pieces) {
			err = errors.Join(err, chain.LaunchUrgent(k))
		}
		return err
	})
}

package gpurt

import (
	"slices"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/gpurt/cuda"
)

// ticket is an event of a queue.
type ticket struct {
	q     *Queue
	event cuda.Event
	clock int64
}

// Ticket returns the present point of the queue.
func (q *Queue) Ticket() backend.Ticket {
	q.eager("Ticket")
	return q.stamp(q.stream)
}

func (q *Queue) stamp(s cuda.Stream) ticket {
	q.tickets++
	t := ticket{q: q, event: q.events[q.tickets%ticketEvents], clock: q.clock}
	q.check(q.d.Record(t.event, s))
	return t
}

// Await makes later work wait for another queue's ticket.
func (q *Queue) Await(t backend.Ticket) {
	q.eager("Await")
	q.check(q.wait(q.stream, t))
}

// wait makes a stream of the current context wait for a ticket. A nil one is complete.
func (q *Queue) wait(s cuda.Stream, what backend.Ticket) error {
	if what == nil {
		return nil
	}
	t, ok := what.(ticket)
	if !ok {
		backend.Failf("%s: a ticket of another type of device", q.Name())
	}
	t.q.mu.Lock()
	defer t.q.mu.Unlock()
	if t.q.closed { // its work is done, and its events may be gone
		return t.q.ctx.gpu.lost()
	}
	return t.q.ctx.blame(q.d.Wait(s, t.event))
}

// Collect copies buffers of other queues beside the work queued since after, and makes later work
// wait for the copies. The ticket that it returns follows them.
func (q *Queue) Collect(after backend.Ticket, parcels []backend.Parcel) backend.Ticket {
	q.eager("Collect")
	// A block that came to its place since then may share it with earlier work.
	start, ok := after.(ticket)
	beside := ok && start.q == q && q.clock > start.clock
	for _, p := range parcels {
		q.sameSize("Collect", p.Dst.Bytes(), p.Bytes(p.Src))
		if p.Dst.Len > 0 && q.use(p.Dst).arrived > start.clock {
			beside = false
		}
	}
	// Relays work on the side stream, also where there is nothing to overlap.
	stream := q.stream
	if beside || slices.ContainsFunc(parcels, func(p backend.Parcel) bool { return !p.Direct }) {
		if !beside {
			start = q.stamp(q.stream)
		}
		stream = q.side
		q.check(q.d.Wait(stream, start.event))
	}
	// Copies that a failure leaves behind must not write to blocks that are then freed.
	joined := false
	defer func() {
		if !joined {
			_ = q.drain()
		}
	}()
	var pieces []piece
	var awaited backend.Ticket
	for _, p := range parcels {
		if p.Dst.Len == 0 {
			continue
		}
		if p.Ready != awaited {
			q.check(q.wait(stream, p.Ready))
		}
		awaited, pieces = p.Ready, q.fetch(p, stream, pieces)
	}
	if pieces != nil {
		for _, k := range pulls(q.function("pull"), pieces) {
			q.check(q.d.Launch(k, stream))
		}
	}
	end := q.stamp(stream)
	if stream == q.side {
		q.check(q.d.Wait(q.stream, end.event))
	}
	joined = true
	return end
}

// fetch queues one copy, or adds it to the pieces that a kernel will move.
func (q *Queue) fetch(p backend.Parcel, stream cuda.Stream, pieces []piece) []piece {
	dst, n := q.use(p.Dst), p.Dst.Bytes()
	src, ok := locate(p.Src)
	if !ok || src.q.d != q.d {
		backend.Failf("%s: collecting from another type of device", q.Name())
	}

	// The lock keeps the block, and with it its queue and context, from going meanwhile.
	src.q.mu.Lock()
	defer src.q.mu.Unlock()
	from := src.q.ctx
	if q.borrow(src, stream); p.Index.Present() {
		index, _ := locate(p.Index)
		q.borrow(index, stream)
	}
	switch {
	case p.Direct && (p.Index.Present() || n < mostPulled):
		return append(pieces, newPiece(p.Dst, p.Src, p.Picks))
	case from == q.ctx || src.host != nil:
		q.check(q.d.Copy(dst.pointer(), src.pointer(), n, stream))
	case dst.host == nil && q.relayFrom(from).access == PeerDirect:
		q.check(from.blame(q.d.CopyPeer(dst.pointer(), q.ctx.handle, src.pointer(), from.handle, n, stream)))
	default:
		q.throughHost(q.relayFrom(from), dst, src.pointer(), n)
	}
	return pieces
}

// borrow keeps another queue's block in place for the work of a stream. That queue must be locked.
func (q *Queue) borrow(src operand, stream cuda.Stream) {
	if src.address == 0 {
		q.check(src.q.ctx.gpu.lost())
		backend.Failf("%s: collecting a buffer that %s has freed", q.Name(), src.q.Name())
	}
	src.lent = true
	src.q.admit(visitor{q.resources, stream})
	if src.host != nil {
		src.host.Retain()
		q.borrowed = append(q.borrowed, src.host)
	}
}

// blame returns c's own failure in place of the error of a call that involved c and another
// context, so that only the GPU at fault is marked.
func (c *context) blame(err error) error {
	if err == nil {
		return nil
	}
	own := c.within(func() error {
		_, _, err := c.d.MemoryInfo()
		return err
	})
	if cuda.Sticky(own) {
		return c.gpu.explain(own)
	}
	return err
}

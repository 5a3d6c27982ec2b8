package gpurt

import (
	"errors"
	"math"
	"slices"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/gpurt/cuda"
	"github.com/amgsrv/amgsrv/pinnedpool"
)

const (
	alignment = 256
	pageBytes = 2 << 20 // the driver's granule
	maxSlab   = 2 << 30 // unless one block needs more
	// The driver needs memory too, for graphs and for kernels that it loads late: 1/64, up to this.
	maxReserve = 256 << 20
)

// place is where a block lives: in a span of the arena, spilled to a host buffer, or with neither in the caller's memory.
// The owner changes it, and other queues read it, under the owner's lock.
type place struct {
	q       *Queue
	bytes   int
	address cuda.Pointer // 0 once freed
	span    *span
	host    *pinnedpool.Buffer
	lent    bool // another queue has copied from it, and may be doing so now: it cannot move

	arrived, used int64 // by the owner's clock
}

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

// Alloc returns n elements of undefined content.
func (q *Queue) Alloc(kind backend.Kind, n int) backend.Buffer {
	q.eager("Alloc")
	q.heed()
	if n < 0 {
		backend.Failf("%s: allocating %d elements", q.Name(), n)
	}
	if n > math.MaxInt>>4 {
		backend.Failf("%s: %w: %d elements", q.Name(), backend.ErrNoMemory, n)
	}
	p := &place{q: q, bytes: n * kind.Size()}
	if s := q.findRoom(p); s != nil {
		q.settle(p, s, nil)
	} else {
		q.allocUnderPressure(p)
	}
	p.used = q.clock
	block := &backend.Block{Owner: q, Bytes: p.bytes, Place: p}
	q.ledger.Add(block)
	return backend.Buffer{Block: block, Kind: kind, Len: n}
}

// spanSize is never 0, so that only an absent buffer has the address 0.
func (q *Queue) spanSize(p *place) int {
	if q.config.Exact {
		return max(p.bytes, 1)
	}
	return roundUp(max(p.bytes, 1), alignment)
}

// findRoom returns a span for p from free memory, or nil.
func (q *Queue) findRoom(p *place) *span {
	size := q.spanSize(p)
	if s := q.arena.take(size, p, nil); s != nil || !q.grow(size) {
		return s
	}
	return q.arena.take(size, p, nil)
}

// grow adds a slab of at least size bytes. Slabs grow with the arena, which keeps them few.
func (q *Queue) grow(size int) bool {
	room := int(min(q.limitRoom(), q.deviceRoom()))
	if room < size {
		return false
	}
	sizes := []int{size}
	if !q.config.Exact {
		ample := roundUp(max(size, min(int(q.arena.held/2), maxSlab)), pageBytes)
		sizes = []int{min(ample, room/alignment*alignment), size}
	}
	return slices.ContainsFunc(slices.Compact(sizes), q.addSlab)
}

// Reserve makes sure, if the GPU has twice the room, that the arena holds so many bytes. The driver takes about
// as long for a small slab as for a large one.
func (q *Queue) Reserve(bytes int64) {
	q.eager("Reserve")
	if more := int(bytes - q.arena.held); more > pageBytes && !q.config.Exact && q.config.MemoryMax <= 0 && q.deviceRoom() > 2*int64(more) {
		q.addSlab(roundUp(more, pageBytes))
	}
}

func (q *Queue) addSlab(size int) bool {
	address, err := q.d.Alloc(size)
	if errors.Is(err, cuda.OutOfMemory) {
		return false
	}
	q.check(err)
	q.arena.add(address, size)
	return true
}

// limitRoom returns the bytes that MemoryMax leaves for new slabs.
func (q *Queue) limitRoom() int64 {
	if q.config.MemoryMax <= 0 {
		return math.MaxInt64
	}
	return q.config.MemoryMax - q.arena.held
}

// deviceRoom returns the bytes that the GPU has for new slabs.
func (q *Queue) deviceRoom() int64 {
	free, total, err := q.d.MemoryInfo()
	q.check(err)
	return max(free-min(total/64, maxReserve), 0)
}

// settle gives a homeless block a span or a host buffer.
func (q *Queue) settle(p *place, s *span, host *pinnedpool.Buffer) {
	q.clock++
	p.span, p.host, p.arrived = s, host, q.clock
	if s != nil {
		p.address = s.address
		q.usage.Live += int64(p.bytes)
		q.usage.Peak = max(q.usage.Peak, q.usage.Live)
		return
	}
	p.address = cuda.Address(host.Bytes())
	q.spilled += int64(p.bytes)
	q.usage.SpilledPeak = max(q.usage.SpilledPeak, q.spilled)
}

// leave undoes settle. A host buffer must be idle.
func (q *Queue) leave(p *place) {
	if p.span != nil {
		p.span.vacate()
		q.usage.Live -= int64(p.bytes)
	} else if p.host != nil {
		q.unpinBlock(p, p.host)
		q.spilled -= int64(p.bytes)
	}
	p.address, p.span, p.host = 0, nil, nil
}

// Free releases the blocks of the buffers, in queue order.
func (q *Queue) Free(buffers ...backend.Buffer) {
	q.eager("Free")
	for _, b := range buffers {
		if b.Present() {
			q.free(b.Block)
		}
	}
}

// free leaves a driver's error to the next call, so that it also works on a lost device.
func (q *Queue) free(b *backend.Block) {
	q.ledger.Remove(b)
	p := b.Place.(*place)
	q.mu.Lock()
	defer q.mu.Unlock()
	if p.host != nil {
		_ = q.drain()
	}
	q.leave(p)
	if q.config.Exact {
		q.shrink()
	}
}

// shrink gives the empty slabs back to the driver.
func (q *Queue) shrink() {
	if q.arena.emptyBytes() == 0 {
		return
	}
	_ = q.ctx.within(func() error {
		_ = q.drain()
		q.awaitVisitors(false)
		q.freeEmptySlabs()
		return nil
	})
}

// Mark returns the present moment, for Release.
func (q *Queue) Mark() backend.Mark { return q.ledger.Mark() }

// Release frees every block and program made since the mark. It also works outside Run.
func (q *Queue) Release(since backend.Mark) {
	_ = q.attach(func() error {
		q.release(since)
		return nil
	})
}

func (q *Queue) release(since backend.Mark) {
	for n := len(q.programs); n > 0 && q.programs[n-1].born > since; n-- {
		q.programs[n-1].free()
		q.programs = slices.Delete(q.programs, n-1, n)
	}
	for _, b := range q.ledger.Since(since) {
		q.free(b)
	}
}

// operand is a position in a block, which may move.
type operand struct {
	*place
	offset int
}

func (o operand) pointer() cuda.Pointer { return o.address + cuda.Pointer(o.offset) }

// locate returns the start of a buffer of any queue of this type.
func locate(b backend.Buffer) (o operand, ok bool) {
	if !b.Present() {
		return o, false
	}
	o.place, ok = b.Block.Place.(*place)
	o.offset = b.Off * b.Kind.Size()
	if ok && (b.Off < 0 || b.Len < 0 || o.offset+b.Bytes() > o.bytes) {
		backend.Failf("%s: %d bytes at offset %d in a block of %d", o.q.Name(), b.Bytes(), o.offset, o.bytes)
	}
	return o, ok
}

// use returns the start of one of the queue's buffers, and notes the use.
func (q *Queue) use(b backend.Buffer) operand {
	o, ok := locate(b)
	if !ok || o.q != q || o.address == 0 {
		backend.Failf("%s: a buffer that is absent, was freed or belongs to another device", q.Name())
	}
	q.clock++
	o.used = q.clock
	return o
}

func (q *Queue) sameSize(method string, dst, src int) {
	if dst != src {
		backend.Failf("%s: %s of %d bytes into %d", q.Name(), method, src, dst)
	}
}

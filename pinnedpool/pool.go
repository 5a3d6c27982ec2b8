// Package pinnedpool keeps page-locked host memory for reuse, because pinning a buffer costs more
// than copying it. A pool holds nothing at first, grows on demand up to a limit, and shrinks when idle.
package pinnedpool

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// idleTime is how long an unused buffer is kept.
const idleTime = 10 * time.Second

var (
	// ErrLimit is wrapped when a buffer would take the pool over its limit.
	ErrLimit = errors.New("over the limit on pinned memory")
	// ErrRefused is wrapped, with its own error, when the allocator refuses.
	ErrRefused = errors.New("pinned memory was refused")
)

// Allocator pins and unpins memory. It must be safe for concurrent use.
type Allocator interface {
	Alloc(bytes int) ([]byte, error)
	Free(memory []byte)
}

// Pool is a pool of pinned buffers. It is safe for concurrent use.
type Pool struct {
	allocator Allocator

	mu    sync.Mutex
	stats Stats     // MaxBytes is negative until the default is first needed
	idle  []*Buffer // the longest unused first
	timer *time.Timer
}

// Stats describes a pool.
type Stats struct {
	MaxBytes    int64 `json:"max_bytes"`
	HeldBytes   int64 `json:"held_bytes"` // in use or idle
	InUseBytes  int64 `json:"in_use_bytes"`
	PeakBytes   int64 `json:"peak_bytes"` // of HeldBytes
	Allocations int64 `json:"allocations"`
	Reuses      int64 `json:"reuses"`
	Refusals    int64 `json:"refusals"`
}

// Buffer is pinned memory with one or more users.
type Buffer struct {
	pool     *Pool
	memory   []byte
	users    atomic.Int32
	released time.Time
}

// New returns an empty pool with the default limit.
func New(a Allocator) *Pool { return &Pool{allocator: a, stats: Stats{MaxBytes: -1}} }

// SetMax limits the bytes that the pool holds. With 0 it never pins. A negative limit stands for the
// default: half of the host memory that Preflight finds free. Buffers in use stay until released.
func (p *Pool) SetMax(bytes int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stats.MaxBytes = bytes
	p.shrink(func() bool { return p.stats.HeldBytes > p.limit() })
}

func (p *Pool) limit() int64 {
	if p.stats.MaxBytes < 0 {
		p.stats.MaxBytes = Preflight().FreeBytes() / 2
	}
	return p.stats.MaxBytes
}

// Stats returns the pool's present state.
func (p *Pool) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.limit()
	return p.stats
}

// Get returns a buffer of want bytes or a little more, with one user. Where the limit or the
// allocator forbids that, it halves the size, down to least. The contents are undefined.
func (p *Pool) Get(want, least int) (*Buffer, error) {
	least = max(least, 1)
	for size := max(want, least); ; size = max(size/2, least) {
		b, err := p.get(size)
		if errors.Is(err, ErrRefused) && p.Trim() > 0 {
			b, err = p.get(size)
		}
		if err == nil || size == least {
			return b, err
		}
	}
}

func (p *Pool) get(size int) (*Buffer, error) {
	memory, err := p.reuseOrReserve(size)
	if err != nil {
		return nil, err
	}
	if memory == nil {
		memory, err = p.allocator.Alloc(size) // slow, so outside the lock
		p.settle(int64(size), err == nil)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrRefused, err)
		}
	}
	b := &Buffer{pool: p, memory: memory}
	b.users.Store(1)
	return b, nil
}

// reuseOrReserve returns the best idle memory that wastes at most a quarter, or counts size as held.
func (p *Pool) reuseOrReserve(size int) ([]byte, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	best, bestSize := -1, size+size/4
	for i, b := range p.idle {
		if n := len(b.memory); n >= size && n <= bestSize {
			best, bestSize = i, n
		}
	}
	if best >= 0 {
		memory := p.idle[best].memory
		p.idle = slices.Delete(p.idle, best, best+1)
		p.stats.InUseBytes += int64(bestSize)
		p.stats.Reuses++
		return memory, nil
	}
	if p.stats.InUseBytes+int64(size) > p.limit() {
		return nil, fmt.Errorf("%w: %d bytes wanted, %d of %d in use", ErrLimit, size, p.stats.InUseBytes, p.limit())
	}
	p.stats.InUseBytes += int64(size)
	p.stats.HeldBytes += int64(size)
	p.shrink(func() bool { return p.stats.HeldBytes > p.limit() })
	return nil, nil
}

// settle confirms or cancels a reservation.
func (p *Pool) settle(size int64, granted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if granted {
		p.stats.Allocations++
		p.stats.PeakBytes = max(p.stats.PeakBytes, p.stats.HeldBytes)
		return
	}
	p.stats.Refusals++
	p.stats.InUseBytes -= size
	p.stats.HeldBytes -= size
}

// Trim frees the idle buffers, and returns their bytes.
func (p *Pool) Trim() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	held := p.stats.HeldBytes
	p.shrink(func() bool { return true })
	return held - p.stats.HeldBytes
}

// shrink frees idle buffers, the longest unused first, while more says so.
func (p *Pool) shrink(more func() bool) {
	for len(p.idle) > 0 && more() {
		memory := p.idle[0].memory
		p.idle = p.idle[1:]
		p.stats.HeldBytes -= int64(len(memory))
		p.allocator.Free(memory)
	}
}

// expire frees the buffers whose time is up.
func (p *Pool) expire() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.shrink(func() bool { return time.Since(p.idle[0].released) >= idleTime })
	p.timer = nil
	p.watch()
}

func (p *Pool) watch() {
	if p.timer == nil && len(p.idle) > 0 {
		p.timer = time.AfterFunc(idleTime-time.Since(p.idle[0].released), p.expire)
	}
}

// Bytes returns the memory. It is good until the last user releases the buffer.
func (b *Buffer) Bytes() []byte { return b.memory }

// Retain adds a user, such as another device. The caller must be one already.
func (b *Buffer) Retain() {
	if b.users.Add(1) <= 1 {
		panic("pinnedpool: Retain of a released buffer")
	}
}

// Release ends one use, whose copies must have finished. The last returns the buffer to its pool.
func (b *Buffer) Release() {
	users := b.users.Add(-1)
	if users < 0 {
		panic("pinnedpool: Release of a released buffer")
	}
	if users > 0 {
		return
	}
	p := b.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	b.released = time.Now()
	p.idle = append(p.idle, b)
	p.stats.InUseBytes -= int64(len(b.memory))
	p.shrink(func() bool { return p.stats.HeldBytes > p.limit() })
	p.watch()
}

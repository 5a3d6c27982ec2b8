package gpurt

import (
	stdcontext "context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/budget"
	"github.com/amgsrv/amgsrv/internal/gpurt/cuda"
	"github.com/amgsrv/amgsrv/internal/spin"
	"github.com/amgsrv/amgsrv/pinnedpool"
)

// ExactVariable names the environment variable that, set to 1, turns Config.Exact on for every queue.
const ExactVariable = "AMGSRV_GPU_EXACT"

// Config describes a queue.
type Config struct {
	Images     Images // of the kernels
	MemoryMax  int64  // of the device memory that the queue holds; 0 is no limit
	OwnContext bool   // a separate context instead of the GPU's primary one
	// Exact gives each block a fresh allocation of its exact size. That is slow, and lets
	// compute-sanitizer and the emulated driver see overruns and reads of unwritten memory.
	Exact bool
	// Account, which may be nil, is drawn on for spilled blocks.
	Account *budget.Account
}

// Queue is a backend.Queue on one GPU.
type Queue struct {
	*resources
	config     Config
	heeded     stdcontext.Context // or nil
	functions  map[string]cuda.Function
	parameters Parameters

	// mu guards against other goroutines: running, closed, the places of blocks, and, while the
	// queue is not running, its arena.
	mu      spin.Mutex
	running int
	closed  bool
	idle    *time.Timer

	ledger   backend.Ledger
	clock    int64 // counts allocations and uses of blocks
	usage    backend.Usage
	spilled  int64
	pinned   gauge
	programs []*program
	recorded *program // the recording in progress

	ring          *lane
	imported      bool        // the caller has arrays on the GPU
	woven         bool        // it has been linked within the process
	unpinned      int         // what is left of unpinnedBytes, once it has
	threadedBytes int         // that its transfers on several threads have moved
	refused       atomic.Bool // pinning for transfers, which is not tried again
	tickets       int
	relays        map[*context]*relay
	borrowed      []*pinnedpool.Buffer // other queues' spilled blocks, until the copies from them are done
	profile       profile
}

var _ backend.Queue = (*Queue)(nil)

// Open returns a new queue on a GPU.
func Open(ordinal int, c Config) (*Queue, error) {
	g, err := find(ordinal)
	if err != nil {
		return nil, err
	}
	if err := g.lost(); err != nil {
		return nil, err
	}
	c.Exact = c.Exact || os.Getenv(ExactVariable) == "1"
	c.Account = c.Account.Open()
	q, err := g.open(c)
	if errors.Is(err, backend.ErrNoMemory) {
		g.reclaim()
		q, err = g.open(c)
	}
	return q, err
}

func (g *device) open(c Config) (q *Queue, err error) {
	r := g.takeWarm(func(r *resources) bool { return r.ctx.own == c.OwnContext })
	if r == nil {
		if r, err = g.newResources(c.OwnContext); err != nil {
			return nil, err
		}
	}
	q = &Queue{resources: r, config: c, functions: map[string]cuda.Function{}, relays: map[*context]*relay{}}
	err = r.ctx.within(func() error {
		if c.Exact || c.MemoryMax > 0 && r.arena.held > c.MemoryMax {
			r.freeEmptySlabs()
		}
		return nil
	})
	if err != nil {
		r.destroy()
		return nil, g.explain(err)
	}
	q.idle = time.AfterFunc(warmTime, func() { q.whileIdle(q.shrink) })
	g.sys.mu.Lock()
	defer g.sys.mu.Unlock()
	g.sys.open[q] = struct{}{}
	return q, nil
}

// Name returns "gpu" and the ordinal.
func (q *Queue) Name() string { return q.ctx.gpu.properties.Name }

// Multiprocessors returns the GPU's number of multiprocessors.
func (q *Queue) Multiprocessors() int { return q.ctx.gpu.properties.Multiprocessors }

// Run calls f with the queue's context current.
func (q *Queue) Run(f func()) error {
	return q.attach(func() error {
		if err := q.ctx.gpu.lost(); err != nil {
			return err
		}
		defer func() { q.heeded = nil }()
		return backend.Catch(f)
	})
}

// Heed makes Alloc and Sync fail once the context has ended, until Run returns.
func (q *Queue) Heed(ctx stdcontext.Context) { q.heeded = ctx }

func (q *Queue) heed() {
	if q.heeded != nil && q.heeded.Err() != nil {
		backend.Fail(q.heeded.Err())
	}
}

// Host returns the account for host memory.
func (q *Queue) Host() *budget.Account { return q.config.Account }

func (q *Queue) attach(f func() error) error {
	q.mu.Lock()
	if q.closed {
		q.mu.Unlock()
		return fmt.Errorf("%s: the queue is closed", q.Name())
	}
	q.running++
	q.mu.Unlock()
	defer func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if q.running--; q.running == 0 && !q.closed {
			q.idle.Reset(warmTime)
		}
	}()
	return q.ctx.within(f)
}

// whileIdle calls f, from any goroutine, if the queue is open and not running.
func (q *Queue) whileIdle(f func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.running == 0 && !q.closed {
		f()
	}
}

// Close frees everything. The streams and the emptied arena stay warm for a few seconds.
func (q *Queue) Close() error {
	g := q.ctx.gpu
	entered := false
	err := q.attach(func() error {
		entered = true
		err := q.drain()
		q.release(0)
		q.awaitVisitors(true)
		q.closeRelays()
		q.profile.close(q.d)
		if q.ring != nil {
			q.unpin(q.ring.buffer)
		}
		if q.arena.mostlyUnused() {
			q.freeEmptySlabs()
		}
		q.mu.Lock()
		defer q.mu.Unlock()
		q.closed = true
		q.idle.Stop()
		return err
	})
	if !entered {
		return nil // closed before
	}
	q.Host().Close()
	g.sys.mu.Lock()
	delete(g.sys.open, q)
	g.sys.mu.Unlock()
	if err == nil {
		q.keepWarm()
		return nil
	}
	q.destroy()
	g.reclaim()
	g.letGo()
	g.sys.pool.Trim()
	return err
}

// Usage returns the memory in use and its peaks.
func (q *Queue) Usage() backend.Usage {
	q.pinned.Lock()
	defer q.pinned.Unlock()
	u := q.usage
	u.PinnedPeak, u.Warnings = q.pinned.peak, slices.Clone(u.Warnings)
	return u
}

// warn adds a warning once. The threads of a transfer may call it.
func (q *Queue) warn(text string) {
	q.pinned.Lock()
	defer q.pinned.Unlock()
	if !slices.Contains(q.usage.Warnings, text) {
		q.usage.Warnings = append(q.usage.Warnings, text)
	}
}

// Sync waits for the queue.
func (q *Queue) Sync() {
	q.eager("Sync")
	q.heed()
	q.check(q.d.SyncStream(q.stream))
	q.settled()
}

// drain waits for both streams, also after a failure between Collect's steps.
func (q *Queue) drain() error {
	err := errors.Join(q.d.SyncStream(q.side), q.d.SyncStream(q.stream))
	q.settled()
	return q.ctx.gpu.explain(err)
}

// settled notes that all queued work is done.
func (q *Queue) settled() {
	if q.ring != nil {
		q.ring.used = 0
	}
	for _, b := range q.borrowed {
		b.Release()
	}
	q.borrowed = nil
}

func (q *Queue) check(err error) {
	if err != nil {
		backend.Fail(q.ctx.gpu.explain(err))
	}
}

// eager fails in a recording.
func (q *Queue) eager(method string) {
	if q.recorded != nil {
		backend.Failf("%s: %s in a recording", q.Name(), method)
	}
}

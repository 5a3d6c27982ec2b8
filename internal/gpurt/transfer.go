package gpurt

import (
	"errors"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/gpurt/cuda"
	"github.com/amgsrv/amgsrv/pinnedpool"
)

// Transfers pass through pinned lanes. Each queue keeps a small one, its ring. One thread copies
// only about 8 GB/s into pinned memory, so a large transfer borrows a lane for each of several.
const (
	ringBytes    = 256 << 10
	laneBytes    = 4 << 20
	laneCost     = 24 << 20 // the bytes that a thread copies in the time that pinning a lane takes
	leastStaging = 32 << 10
	maxThreads   = 8  // of one transfer
	maxLanes     = 14 // of the process: with 32 rings, 64 MiB
)

// A caller with its arrays on the GPU needs few transfers, and pinning takes as long as a small
// solve. So they go unpinned until they have cost about as much, each counting as at least leastCost bytes.
const (
	unpinnedBytes = 48 << 20
	leastCost     = 128 << 10
)

const pinningWarning = "pinned host memory was refused, so transfers to and from the GPU are slower: " + PinningAdvice

// gauge counts a queue's pinned bytes. Its lock also guards the warnings.
type gauge struct {
	sync.Mutex
	now, peak int64
}

func (g *gauge) add(bytes int) {
	g.Lock()
	defer g.Unlock()
	g.now += int64(bytes)
	g.peak = max(g.peak, g.now)
}

// pin returns a buffer from the pool, counted as the queue's. The threads of a transfer may call it.
func (q *Queue) pin(want, least int) (*pinnedpool.Buffer, error) {
	b, err := q.ctx.gpu.sys.pool.Get(want, least)
	if err == nil {
		q.pinned.add(len(b.Bytes()))
	}
	return b, err
}

func (q *Queue) unpin(b *pinnedpool.Buffer) {
	q.pinned.add(-len(b.Bytes()))
	b.Release()
}

// staging returns a buffer to copy through, or nil. A limit that the user set needs no warning.
func (q *Queue) staging(want, least int) *pinnedpool.Buffer {
	if q.refused.Load() {
		return nil
	}
	b, err := q.pin(want, least)
	if errors.Is(err, pinnedpool.ErrRefused) {
		q.refused.Store(true)
		q.warn(pinningWarning)
	}
	return b
}

// lane is a pinned buffer in two halves: the host fills one while the GPU drains the other.
type lane struct {
	d             *cuda.Driver
	stream        cuda.Stream
	buffer        *pinnedpool.Buffer
	halves, aside []byte       // of the buffer; only DownloadDuring uses aside
	events        []cuda.Event // after the last copy of each half
	half, used    int
	alone         bool // no other lane uses the stream meanwhile
}

// newLane returns a lane with the queue's given pair of events, or nil.
func (q *Queue) newLane(bytes, least, pair int) *lane {
	b := q.staging(bytes, least)
	if b == nil {
		return nil
	}
	return &lane{d: q.d, stream: q.stream, buffer: b, halves: b.Bytes()[alignment:], aside: b.Bytes()[:alignment],
		alone: pair == 0, events: q.events[ringEvents+2*pair:][:2]}
}

// take returns room for n bytes, or for as many as a half holds.
func (l *lane) take(n int) ([]byte, error) {
	size := len(l.halves) / 2 / alignment * alignment
	n = min(n, size)
	if l.used+n > size {
		if err := l.d.Record(l.events[l.half], l.stream); err != nil {
			return nil, err
		}
		l.half, l.used = 1-l.half, 0
		if err := l.d.SyncEvent(l.events[l.half]); err != nil {
			return nil, err
		}
	}
	room := l.halves[l.half*size+l.used:][:n]
	l.used += roundUp(n, alignment)
	return room, nil
}

// finish waits for the lane's copies.
func (l *lane) finish() error {
	if l.used = 0; l.alone {
		return l.d.SyncStream(l.stream)
	}
	if err := l.d.Record(l.events[l.half], l.stream); err != nil {
		return err
	}
	return l.d.SyncEvent(l.events[l.half])
}

func (l *lane) upload(device cuda.Pointer, host []byte) error {
	for len(host) > 0 {
		room, err := l.take(len(host))
		if err != nil {
			return err
		}
		n := copy(room, host)
		if err := l.d.Copy(device, cuda.Address(room), n, l.stream); err != nil {
			return err
		}
		device, host = device+cuda.Pointer(n), host[n:]
	}
	return nil
}

// download needs no turns between the halves: earlier copies precede its own in the stream.
func (l *lane) download(device cuda.Pointer, host []byte) error {
	for len(host) > 0 {
		room := l.halves
		n := min(len(room), len(host))
		if err := l.d.Copy(cuda.Address(room), device, n, l.stream); err != nil {
			return err
		}
		if err := l.finish(); err != nil {
			return err
		}
		copy(host, room[:n])
		device, host = device+cuda.Pointer(n), host[n:]
	}
	return nil
}

// Upload copies src to dst. A small one does not wait for the queue.
func (q *Queue) Upload(dst backend.Buffer, src []byte) {
	q.eager("Upload")
	q.sameSize("Upload", dst.Bytes(), len(src))
	if len(src) == 0 {
		return
	}
	switch o := q.use(dst); {
	case o.host != nil:
		q.Sync()
		copy(o.host.Bytes()[o.offset:], src)
	case !q.staged((*lane).upload, o.pointer(), src):
		q.uploadPageable(o.pointer(), src)
	}
}

// uploadPageable allows for a host program that has pinned src itself: the driver would then read it late.
func (q *Queue) uploadPageable(dst cuda.Pointer, src []byte) {
	if len(src) <= leastStaging {
		q.check(q.d.Write(dst, slices.Clone(src), q.stream))
		return
	}
	q.check(q.d.Write(dst, src, q.stream))
	q.Sync()
}

// Download waits for the queue and copies src to dst.
func (q *Queue) Download(dst []byte, src backend.Buffer) {
	q.eager("Download")
	q.sameSize("Download", len(dst), src.Bytes())
	if len(dst) == 0 {
		q.Sync()
		return
	}
	switch o := q.use(src); {
	case o.host != nil:
		q.Sync()
		copy(dst, o.host.Bytes()[o.offset:])
	case !q.staged((*lane).download, o.pointer(), dst):
		q.check(q.d.Read(dst, o.pointer(), q.stream))
	}
	q.settled()
}

// DownloadDuring is Download and then f, but keeps the GPU busy with f's work while the host waits and goes on.
func (q *Queue) DownloadDuring(dst []byte, src backend.Buffer, f func()) {
	q.eager("Download")
	q.sameSize("Download", len(dst), src.Bytes())
	o := q.use(src)
	switch ring := q.ring; {
	case o.host != nil || len(dst) == 0 || len(dst) > alignment || ring == nil && (q.unpinned < leastCost || q.woven):
		q.Download(dst, src)
		f()
	case ring != nil:
		room := ring.aside[:len(dst)]
		q.check(q.d.Copy(cuda.Address(room), o.pointer(), len(dst), q.stream))
		end := q.stamp(q.stream)
		f()
		q.check(q.d.SyncEvent(end.event))
		copy(dst, room)
	default:
		q.unpinned -= leastCost
		end := q.stamp(q.stream)
		f()
		q.check(q.d.Wait(q.side, end.event))
		q.check(q.d.Read(dst, o.pointer(), q.side))
	}
}

// direction is (*lane).upload or (*lane).download.
type direction func(l *lane, device cuda.Pointer, host []byte) error

// staged makes a transfer through pinned memory, unless there is none.
func (q *Queue) staged(move direction, device cuda.Pointer, host []byte) bool {
	if cost := max(len(host), leastCost); q.ring == nil && cost <= q.unpinned {
		q.unpinned -= cost
		return false
	}
	if len(host) >= laneBytes && q.threaded(move, device, host) {
		return true
	}
	if q.ring == nil {
		if q.ring = q.newLane(ringBytes, leastStaging, 0); q.ring == nil {
			return false
		}
	}
	q.check(move(q.ring, device, host))
	return true
}

// threaded makes a transfer on several threads, unless none gets a lane. Each takes the next piece
// until there is none, and waits for its copies before it gives the lane back.
func (q *Queue) threaded(move direction, device cuda.Pointer, host []byte) bool {
	const piece = laneBytes / 2
	var taken atomic.Int64
	done := make(chan struct{})
	finish := sync.OnceFunc(func() { close(done) })
	thread := func(pair int) error {
		l := q.newLane(laneBytes, ringBytes, pair)
		if l == nil {
			return nil
		}
		defer q.unpin(l.buffer)
		var err error
		for err == nil {
			lo := int(taken.Add(piece)) - piece
			if lo >= len(host) {
				break
			}
			err = move(l, device+cuda.Pointer(lo), host[lo:min(lo+piece, len(host))])
		}
		finish()
		return errors.Join(err, l.finish())
	}
	threads := min(len(host)/laneBytes, maxThreads, runtime.GOMAXPROCS(0))
	// Pinning lanes takes turns, so the time t c + n / t of t threads is least at t² = n / c.
	q.threadedBytes += len(host)
	pool := q.ctx.gpu.sys.pool.Stats()
	idle := int((pool.HeldBytes - pool.InUseBytes) / laneBytes)
	errs := make([]error, min(threads, max(idle, 1+int(math.Sqrt(float64(q.threadedBytes/laneCost))))))
	slots := q.ctx.gpu.sys.lanes
	var group sync.WaitGroup
	for i := range errs {
		group.Go(func() {
			select {
			case <-done:
			case slots <- struct{}{}:
				errs[i] = q.ctx.within(func() error { return thread(1 + i) })
				<-slots
			}
		})
	}
	group.Wait()
	for _, err := range errs {
		q.check(err)
	}
	return taken.Load() > 0
}

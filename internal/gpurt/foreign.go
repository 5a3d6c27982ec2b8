package gpurt

import (
	"errors"
	"fmt"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/gpurt/cuda"
)

// This file reaches memory and streams that a host program has made in a GPU's primary context.

// follow makes the queue's later work wait for what the host program has put in its stream.
func (q *Queue) follow(stream uintptr) {
	q.eager("a copy of the caller's memory")
	event, err := q.d.CreateEvent(false)
	q.check(err)
	if err = q.d.Record(event, cuda.Stream(stream)); err == nil {
		err = q.d.Wait(q.stream, event)
	}
	q.check(errors.Join(err, q.d.DestroyEvent(event)))
}

// InPlace returns the host program's values as a buffer, for work after that in its stream. Freeing it leaves them alone.
func (q *Queue) InPlace(src, stream uintptr, n int) backend.Buffer {
	q.follow(stream)
	block := &backend.Block{Owner: q, Bytes: 8 * n, Place: &place{q: q, bytes: 8 * n, address: cuda.Pointer(src)}}
	q.ledger.Add(block)
	return backend.Buffer{Block: block, Kind: backend.Float64, Len: n}
}

// Import queues a copy from the host program's memory, after the work in its stream.
func (q *Queue) Import(dst backend.Buffer, src, stream uintptr) {
	if !q.imported {
		q.imported, q.unpinned = true, unpinnedBytes
	}
	if dst.Len > 0 {
		q.follow(stream)
		q.check(q.d.Copy(q.use(dst).pointer(), cuda.Pointer(src), dst.Bytes(), q.stream))
	}
}

// Export queues a copy to the host program's memory, after the work in its stream.
func (q *Queue) Export(dst uintptr, src backend.Buffer, stream uintptr) {
	if src.Len > 0 {
		q.follow(stream)
		q.check(q.d.Copy(cuda.Pointer(dst), q.use(src).pointer(), src.Bytes(), q.stream))
	}
}

// Foreign is the host program's memory on a GPU, and the stream in which it is used.
type Foreign struct {
	Ordinal         int
	Pointer, Stream uintptr
}

// Locate checks that bytes from a pointer on lie in one allocation on a GPU, and says on which.
func Locate(pointer uintptr, bytes int, stream uintptr) (Foreign, error) {
	s, err := load()
	if err != nil {
		return Foreign{}, fmt.Errorf("there is no GPU: %w", err)
	}
	ordinal, room, err := s.d.Locate(cuda.Pointer(pointer))
	switch {
	case err != nil:
		return Foreign{}, fmt.Errorf("%#x is not in a GPU's memory: %w", pointer, err)
	case room < bytes:
		return Foreign{}, fmt.Errorf("it needs %d bytes, but its allocation ends after %d", bytes, room)
	}
	return Foreign{ordinal, pointer, stream}, nil
}

// Read copies to the host, after the work in the stream.
func (f Foreign) Read(dst []byte) error {
	return visit(f.Ordinal, func(c *context) error {
		return c.gpu.explain(c.d.Read(dst, cuda.Pointer(f.Pointer), cuda.Stream(f.Stream)))
	})
}

// Write copies from the host, after the work in the stream, and waits.
func (f Foreign) Write(src []byte) error {
	return visit(f.Ordinal, func(c *context) error {
		stream := cuda.Stream(f.Stream)
		return c.gpu.explain(errors.Join(c.d.Write(cuda.Pointer(f.Pointer), src, stream), c.d.SyncStream(stream)))
	})
}

// Foreign returns one of the queue's buffers as a host program would pass it. It must not spill later.
func (q *Queue) Foreign(b backend.Buffer) Foreign {
	ordinal, _ := Ordinal(q.Name())
	return Foreign{ordinal, uintptr(q.use(b).pointer()), uintptr(q.stream)}
}

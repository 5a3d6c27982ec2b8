package backend

import (
	"context"

	"github.com/amgsrv/amgsrv/internal/budget"
)

// Queue is a device's memory and its ordered stream of work. One goroutine at a time uses it,
// inside Run. Its methods report trouble through Fail.
type Queue interface {
	// Name returns the device's name in the options: "cpu", "gpu0".
	Name() string
	// Run calls f with the device attached to the calling thread, and returns what f failed with.
	Run(f func()) error
	// Close frees everything. It is called outside Run.
	Close() error
	// Heed makes the queue fail with the context's error once that has ended, until this Run returns:
	// at the next Alloc or Sync, and sooner where kernels can be stopped.
	Heed(ctx context.Context)
	// Host returns the account for the host memory of the queue and of its rank's program. It may be nil.
	Host() *budget.Account

	// Alloc returns n elements of undefined content. n may be 0.
	Alloc(kind Kind, n int) Buffer
	// Free releases the blocks of the buffers, in queue order. It ignores absent buffers.
	Free(buffers ...Buffer)
	// Mark returns the present moment, for Release.
	Mark() Mark
	// Release frees every block and program made since the mark. It also works after a failure.
	Release(since Mark)
	// Usage returns the memory in use and its peaks.
	Usage() Usage

	// Upload copies src to dst, of the same size. src may be reused on return.
	Upload(dst Buffer, src []byte)
	// Download waits for the queue and copies src to dst, of the same size.
	Download(dst []byte, src Buffer)
	// DownloadDuring is Download and then f, but waits only for the work before f's. f only queues work,
	// which may overwrite src only if the queue is linked to others in its process.
	DownloadDuring(dst []byte, src Buffer, f func())
	// Copy copies src to dst, of the same size.
	Copy(dst, src Buffer)
	// Zero clears dst.
	Zero(dst Buffer)
	// Sync waits for the queue.
	Sync()

	// Record stores the kernels, copies and cuts that f issues, without running them.
	// f neither allocates nor reads back. Recordings do not nest.
	Record(f func()) Program
	// Cut runs f now or, in a recording, at this point of every replay. f may do anything.
	Cut(f func())

	// Ticket returns the present point of the queue, which other queues of this type can wait for.
	Ticket() Ticket
	// Collect copies buffers of other queues of this type beside the work queued since after,
	// and makes later work wait for the copies. The ticket that it returns follows them.
	Collect(after Ticket, parcels []Parcel) Ticket
	// Await makes later work wait for another queue's ticket.
	Await(t Ticket)
}

// Mark is a moment in a queue's sequence of allocations.
type Mark int64

// Program is a recording.
type Program interface {
	// Replay queues the recorded work.
	Replay()
}

// Ticket is a point in a queue. It is good until its queue has given out 16 more.
type Ticket any

// Parcel is a copy from another queue: Src, which is complete at Ready, goes to Dst.
type Parcel struct {
	Dst, Src Buffer
	Ready    Ticket
	// Direct says that the two queues are on a Link whose kernels read each other's memory. Only then may Src be picked from.
	Direct bool
	Picks
}

// Usage is the memory that a queue holds, in bytes.
type Usage struct {
	Live, Peak  int64 // in the device's own memory
	PinnedPeak  int64 // page-locked host memory: staging and spilled blocks
	SpilledPeak int64 // blocks moved to mapped host memory
	Warnings    []string
}

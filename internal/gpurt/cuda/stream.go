package cuda

import (
	"unsafe"

	"github.com/ebitengine/purego"
)

// The driver's handles for ordering work.
type (
	Stream uintptr
	Event  uintptr
)

// CreateStream makes a stream that does not synchronise with the default one.
// An urgent stream's work is scheduled before that of others.
func (d *Driver) CreateStream(urgent bool) (s Stream, err error) {
	const nonBlocking = 1
	priority := 0
	if urgent {
		priority = -1
	}
	err = d.call(cuStreamCreateWithPriority, uintptr(unsafe.Pointer(&s)), nonBlocking, uintptr(priority))
	return s, err
}

// DestroyStream frees a stream once its work is done.
func (d *Driver) DestroyStream(s Stream) error { return d.call(cuStreamDestroy, uintptr(s)) }

// SyncStream waits for a stream's work.
func (d *Driver) SyncStream(s Stream) error { return d.call(cuStreamSynchronize, uintptr(s)) }

// Idle reports whether a stream's work is done, without waiting for it.
func (d *Driver) Idle(s Stream) (bool, error) {
	const notReady = 600
	r, _, _ := purego.SyscallN(d.address[cuStreamQuery], uintptr(s))
	if code := Code(r); code != 0 && code != notReady {
		return false, &Error{Call: procNames[cuStreamQuery], Code: code, Text: d.describe(code)}
	}
	return Code(r) == 0, nil
}

// Wait makes a stream's later work wait for an event, which may belong to another context.
func (d *Driver) Wait(s Stream, e Event) error {
	return d.call(cuStreamWaitEvent, uintptr(s), uintptr(e), 0)
}

// CreateEvent makes an event. Only a timed one serves Elapsed; the others are cheaper.
func (d *Driver) CreateEvent(timed bool) (e Event, err error) {
	flags := uintptr(2) // CU_EVENT_DISABLE_TIMING
	if timed {
		flags = 0
	}
	err = d.call(cuEventCreate, uintptr(unsafe.Pointer(&e)), flags)
	return e, err
}

// DestroyEvent frees an event.
func (d *Driver) DestroyEvent(e Event) error { return d.call(cuEventDestroy, uintptr(e)) }

// Record sets an event to the present end of a stream of the same context.
func (d *Driver) Record(e Event, s Stream) error {
	return d.call(cuEventRecord, uintptr(e), uintptr(s))
}

// SyncEvent waits for an event. One that was never recorded is complete.
func (d *Driver) SyncEvent(e Event) error { return d.call(cuEventSynchronize, uintptr(e)) }

// Elapsed returns the seconds between two completed, timed events.
func (d *Driver) Elapsed(start, end Event) (float64, error) {
	var ms float32
	err := d.call(cuEventElapsedTime, uintptr(unsafe.Pointer(&ms)), uintptr(start), uintptr(end))
	return float64(ms) / 1000, err
}

// Kernel is a one-dimensional launch. Words is the image of the kernel's parameters.
type Kernel struct {
	Function            Function
	Grid, Block, Shared int
	Words               []uint64
}

// extra is the list that passes parameters as one buffer, whose size the driver checks.
type extra struct {
	bufferKey uintptr
	buffer    *uint64
	sizeKey   uintptr
	size      *uintptr
	end       uintptr
	bytes     uintptr // what size points to
}

func (k *Kernel) extra() *extra {
	e := &extra{bufferKey: 1, buffer: unsafe.SliceData(k.Words), sizeKey: 2, bytes: uintptr(8 * len(k.Words))}
	e.size = &e.bytes
	return e
}

// Launch queues a kernel.
func (d *Driver) Launch(k *Kernel, s Stream) error {
	return d.call(cuLaunchKernel, k.Function.handle, uintptr(k.Grid), 1, 1, uintptr(k.Block), 1, 1,
		uintptr(k.Shared), uintptr(s), 0, uintptr(unsafe.Pointer(k.extra())))
}

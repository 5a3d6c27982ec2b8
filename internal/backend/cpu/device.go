// Package cpu is the threaded CPU device. Its kernels are the oracle for the GPU's.
// Their innermost loops are in package simd.
package cpu

import (
	"cmp"
	"context"
	"runtime"
	"slices"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/backend/cpu/simd"
	"github.com/amgsrv/amgsrv/internal/budget"
)

// Config holds a device's settings. The zero value is the default.
type Config struct {
	Threads int // 0: all that Go may use
	// Poison fills fresh memory with NaN and −1, so that tests notice reads of it.
	Poison bool
	// Portable does without assembly.
	Portable bool
	// Account, which may be nil, is drawn on for all the device's memory.
	Account *budget.Account
}

// Device implements backend.Device. Its queue is synchronous.
type Device struct {
	team     *team
	workers  []worker
	kernels  *simd.Kernels
	heap     heap
	account  *budget.Account
	poison   bool
	steady   bool // see KeepPages
	ledger   backend.Ledger
	usage    backend.Usage
	programs []*program
	taping   *program     // the recording in progress
	sums     [][2]float64 // each chunk's share of inner products
}

// worker is a thread's scratch memory.
type worker struct {
	narrow      [4][simd.Chunk]float32
	wide        [4][simd.Chunk]float64
	refiller    simd.Refiller
	sum, widen  simd.Sum
	accumulator accumulator
}

// scratch returns room for a chunk of four vectors.
func scratch[T simd.Float](w *worker) *[4][simd.Chunk]T {
	if room, ok := any(&w.narrow).(*[4][simd.Chunk]T); ok {
		return room
	}
	return any(&w.wide).(*[4][simd.Chunk]T)
}

var _ backend.Device = (*Device)(nil)

// New returns a device.
func New(c Config) *Device {
	if c.Threads <= 0 {
		c.Threads = runtime.GOMAXPROCS(0)
	}
	d := &Device{team: newTeam(c.Threads), kernels: &simd.Best, account: c.Account.Open(), poison: c.Poison}
	d.heap.account, d.workers = d.account.Open(), make([]worker, c.Threads)
	d.resetAccumulators()
	if c.Portable {
		d.kernels = &simd.Portable
	}
	return d
}

func (d *Device) Name() string         { return "cpu" }
func (d *Device) Label(string)         {}
func (d *Device) Sync()                { d.team.heed() }
func (d *Device) Mark() backend.Mark   { return d.ledger.Mark() }
func (d *Device) Usage() backend.Usage { return d.usage }

func (d *Device) Heed(ctx context.Context) { d.team.heeded = ctx }
func (d *Device) Host() *budget.Account    { return d.account }

// Run ends by giving up what only setup needs, so that a solver at rest holds little but its data.
func (d *Device) Run(f func()) error {
	err := backend.Catch(f)
	d.taping, d.team.heeded = nil, nil
	d.resetAccumulators()
	if !d.steady {
		d.heap.trim(int(d.usage.Live / 4))
	}
	return err
}

// KeepPages is for a time loop, whose next step needs again what this one frees: fresh pages cost more than the update.
func (d *Device) KeepPages() { d.steady = true }

func (d *Device) resetAccumulators() {
	for k := range d.workers {
		acc := &d.workers[k].accumulator
		acc.account.Close()
		*acc = accumulator{account: cmp.Or(acc.account, d.account.Open())}
	}
}

func (d *Device) Close() error {
	defer d.account.Close()
	d.Release(0)
	d.team.stop()
	return d.heap.close()
}

func (d *Device) Alloc(kind backend.Kind, n int) backend.Buffer {
	d.team.heed()
	bytes := n * kind.Size()
	place := d.heap.alloc(bytes)
	if d.poison {
		memory := place.memory[:bytes+simd.Slack]
		for i := range memory {
			memory[i] = 0xff
		}
	}
	block := &backend.Block{Owner: d, Bytes: bytes, Place: place}
	d.ledger.Add(block)
	d.usage.Live += int64(bytes)
	d.usage.Peak = max(d.usage.Peak, d.usage.Live)
	return backend.Buffer{Block: block, Kind: kind, Len: n}
}

// Borrow returns a caller's values as a buffer, without a copy. It has no Slack, so it is only for reading by
// the kernels that check and place new values. It must be freed before the caller has the array back.
func (d *Device) Borrow(values []float64) backend.Buffer {
	block := &backend.Block{Owner: d, Place: allocation{memory: backend.AsBytes(values), span: span{region: -1}}}
	d.ledger.Add(block)
	return backend.Buffer{Block: block, Kind: backend.Float64, Len: len(values)}
}

func (d *Device) Free(buffers ...backend.Buffer) {
	for _, b := range buffers {
		if b.Present() {
			d.free(b.Block)
		}
	}
}

func (d *Device) free(block *backend.Block) {
	d.ledger.Remove(block)
	d.usage.Live -= int64(block.Bytes)
	d.heap.free(block.Place.(allocation))
	block.Place = nil
}

func (d *Device) Release(since backend.Mark) {
	d.programs = slices.DeleteFunc(d.programs, func(p *program) bool {
		if p.born > since {
			p.account.Close()
		}
		return p.born > since
	})
	for _, block := range d.ledger.Since(since) {
		d.free(block)
	}
}

// bytesOf returns the memory of a buffer of any CPU device.
func bytesOf(b backend.Buffer) []byte {
	size := b.Kind.Size()
	return b.Block.Place.(allocation).memory[b.Off*size : (b.Off+b.Len)*size]
}

func (d *Device) bytes(b backend.Buffer) []byte {
	if !b.Present() {
		return nil
	}
	if b.Block.Owner != backend.Queue(d) {
		backend.Failf("cpu: a buffer was freed or belongs to another device")
	}
	return bytesOf(b)
}

// view returns the elements of b: nil if it is absent or empty.
func view[T backend.Element](d *Device, b backend.Buffer) []T {
	if b.Present() && b.Kind != backend.KindOf[T]() {
		backend.Failf("cpu: a buffer of kind %d is used as %T", b.Kind, T(0))
	}
	return backend.FromBytes[T](d.bytes(b))
}

// fresh returns a new buffer with its elements.
func fresh[T backend.Element](d *Device, n int) (backend.Buffer, []T) {
	b := d.Alloc(backend.KindOf[T](), n)
	return b, view[T](d, b)
}

func (d *Device) clone(src backend.Buffer) backend.Buffer {
	dst := d.Alloc(src.Kind, src.Len)
	d.Copy(dst, src)
	return dst
}

func (d *Device) move(dst, src []byte) {
	if len(dst) != len(src) {
		backend.Failf("cpu: copying %d bytes to %d", len(src), len(dst))
	}
	d.do(d.team.job(len(dst), 1<<18, func(lo, hi, _ int) { copy(dst[lo:hi], src[lo:hi]) }))
}

func (d *Device) Upload(dst backend.Buffer, src []byte)   { d.move(d.bytes(dst), src) }
func (d *Device) Download(dst []byte, src backend.Buffer) { d.move(dst, d.bytes(src)) }
func (d *Device) Copy(dst, src backend.Buffer)            { d.move(d.bytes(dst), d.bytes(src)) }

func (d *Device) Zero(dst backend.Buffer) {
	memory := d.bytes(dst)
	d.do(d.team.job(len(memory), 1<<18, func(lo, hi, _ int) { clear(memory[lo:hi]) }))
}

// program is a stored list of operations. As in a CUDA graph, their operands are fixed when
// they are recorded, so a mistake in recording shows on the CPU too.
type program struct {
	steps   []func()
	born    backend.Mark
	account *budget.Account
}

func (p *program) Replay() {
	for _, step := range p.steps {
		step()
	}
}

func (d *Device) do(step func()) {
	if d.taping != nil {
		const batch, stepBytes = 16, 1 << 10
		if len(d.taping.steps)%batch == 0 {
			d.team.heed()
			check(d.taping.account.Take(batch*stepBytes, "the steps of an iteration"))
		}
		d.taping.steps = append(d.taping.steps, step)
		return
	}
	step()
}

func (d *Device) Record(f func()) backend.Program {
	p := &program{born: d.Mark(), account: d.account.Open()}
	d.taping, d.programs = p, append(d.programs, p)
	defer func() { d.taping = nil }()
	f()
	return p
}

func (d *Device) Cut(f func())           { d.do(f) }
func (d *Device) Ticket() backend.Ticket { return nil }
func (d *Device) Await(backend.Ticket)   {}

func (d *Device) Collect(_ backend.Ticket, parcels []backend.Parcel) backend.Ticket {
	for _, p := range parcels {
		copy(d.bytes(p.Dst), bytesOf(p.Src))
	}
	return nil
}

func (d *Device) DownloadDuring(dst []byte, src backend.Buffer, f func()) {
	d.Download(dst, src)
	f()
}

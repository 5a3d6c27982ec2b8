package gpu

import (
	"errors"
	"math/bits"

	"github.com/amgsrv/amgsrv/gpu/internal/kernel"
	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/backend/profile"
	"github.com/amgsrv/amgsrv/internal/gpucode"
	"github.com/amgsrv/amgsrv/internal/gpurt"
)

//go:generate go run ./internal/generate

// maxPartials bounds the blocks of a kernel that leaves partial results.
const maxPartials = 8192

// device launches the kernels of kernels/*.cuh on a queue.
type device struct {
	*gpurt.Queue
	label    string
	profiled bool
	base     backend.Mark   // what is older lives as long as the device
	partials backend.Buffer // of reductions and scans
	status   backend.Buffer // what a scan or a product reports; see totals
	zeros    backend.Buffer // from which cleared takes
	taken    int
	words    []int64 // host memory for bitmaps
}

// Open returns a device on a GPU. It is for package solver, whose internal types it takes.
func Open(ordinal int, c gpurt.Config) (backend.Device, error) {
	c.Images = gpucode.Images
	q, err := gpurt.Open(ordinal, c)
	if err != nil {
		return nil, err
	}
	d := &device{Queue: q, profiled: profile.On()}
	err = q.Run(func() {
		q.Load(gpucode.Sample) // a driver that cannot run the kernels fails here
		q.Profile(d.profiled)
		d.partials, d.zeros = q.Alloc(backend.Float64, 2*batch*maxPartials), backend.Zeros(q, backend.Int32, 4*mostCleared)
		d.freshTotals()
		d.base = q.Mark()
	})
	if err != nil {
		return nil, errors.Join(err, q.Close())
	}
	return d, nil
}

func (d *device) Label(label string)         { d.label = label }
func (d *device) Release(since backend.Mark) { d.Queue.Release(max(since, d.base)) }

func (d *device) Close() error {
	if d.profiled {
		_ = d.Run(func() { // a device that has failed has no times
			for _, t := range d.Timings() {
				profile.Add(profile.Entry(t))
			}
		})
	}
	return d.Queue.Close()
}

// launchBlocks runs a kernel that must move the given bytes, or 0 if they are not counted.
func (d *device) launchBlocks(blocks, threads, sharedBytes, bytes int, c kernel.Call) {
	if d.profiled {
		d.Queue.Label(d.label, int64(bytes))
	}
	d.Launch(c.Name, blocks, threads, sharedBytes, c.Args)
}

// launch runs a kernel on at least the given number of threads.
func (d *device) launch(threads int, c kernel.Call) {
	d.launchBlocks(ceilDiv(threads, kernel.Block), kernel.Block, 0, 0, c)
}

func ceilDiv(n, size int) int { return (n + size - 1) / size }

// log2 returns the least k with 2^k ≥ n.
func log2(n int) int { return bits.Len(uint(max(n, 1) - 1)) }

// spans spreads tiles over at most limit blocks, each of which takes span in a row.
func spans(tiles, limit int) (blocks, span int) {
	span = max(1, ceilDiv(tiles, limit))
	return ceilDiv(tiles, span), span
}

// csr returns a matrix for a kernel that gives 2^shift lanes to each row.
func csr(a backend.Matrix, shift int) kernel.Csr {
	return kernel.Csr{Ptr: a.Ptr, Col: a.Col, Val: a.Val, Rows: a.Rows, Shift: shift}
}

// looseOrNot is csr for a kernel that finds row i's start and end at Ptr[i << shift].
func looseOrNot(a backend.Matrix) kernel.Csr {
	if a.Loose {
		return csr(a, 1)
	}
	return csr(a, 0)
}

// lanes returns log₂ of the threads for each of some rows: enough that none has more than
// perLane of the entries, and more while there is work for them and the GPU is not full.
func (d *device) lanes(rows, entries, perLane int) (shift int) {
	full := d.Multiprocessors() * 2048
	for shift < kernel.WarpShift && (entries > rows<<shift*perLane || rows<<shift < full && entries > rows<<shift*2) {
		shift++
	}
	return shift
}

// rowLanes is lanes for a matrix, with more as long as its longest row would outlast all the rest.
func (d *device) rowLanes(a backend.Matrix, perLane int) int {
	shift := d.lanes(a.Rows, a.NNZ(), perLane)
	for shift < kernel.WarpShift && d.outlasts(a, shift) {
		shift++
	}
	return shift
}

func (d *device) outlasts(a backend.Matrix, shift int) bool {
	return a.Longest>>shift > 256+a.Rows<<shift/(128*d.Multiprocessors())
}

// rows is csr with the lanes that suit a kernel that reads each row once.
func (d *device) rows(a backend.Matrix) kernel.Csr { return csr(a, d.rowLanes(a, 8)) }

// runs is csr with the lanes that suit a kernel whose warps share out all entries of their rows.
func (d *device) runs(a backend.Matrix) kernel.Csr { return csr(a, d.rowLanes(a, 4)) }

// totals is what the host learns from a scan.
type totals struct {
	sum, largest int
	deferred     int // rows that a product's pass has put off
}

// runningSums writes those of counts to ptr.
func (d *device) runningSums(ptr, counts backend.Buffer) {
	tiles := ceilDiv(counts.Len+1, kernel.ScanItems*kernel.Block)
	blocks, args := 1, kernel.ScanArgs{Ptr: ptr, Counts: counts, N: counts.Len, Span: tiles, Blocks: d.partials, Status: d.status}
	if tiles > 4 { // or one block is done before a second launch
		blocks, args.Span = spans(tiles, 2048)
		d.launch(blocks*kernel.Block, kernel.ScanBlocks.With(args))
	}
	d.launch(blocks*kernel.Block, kernel.ScanApply.With(args))
}

// scan is runningSums, and waits for their total.
func (d *device) scan(ptr, counts backend.Buffer) totals {
	d.runningSums(ptr, counts)
	t := d.totals()
	backend.CheckCount(int64(t.sum))
	return t
}

func (d *device) totals() totals {
	var status [kernel.Tallies]int64
	d.Download(backend.AsBytes(status[:]), d.status)
	return totals{int(status[kernel.Taken]), int(status[kernel.MostTaken]), int(status[kernel.Deferred])}
}

// deferredCount returns the counter behind totals.deferred.
func (d *device) deferredCount() backend.Buffer {
	return d.status.Slice(2*kernel.Deferred, 2*kernel.Deferred+2)
}

func (d *device) freshTotals() { d.status = d.cleared(2 * kernel.Tallies) }

const mostCleared = 16 << 10

// cleared returns up to mostCleared words of zeros, mostly without a call to the driver. They are good until the next call.
func (d *device) cleared(n int) backend.Buffer {
	if d.taken+n > d.zeros.Len {
		d.Zero(d.zeros)
		d.taken = 0
	}
	first := d.taken
	d.taken += n + n%2
	return d.zeros.Slice(first, first+n)
}

// shape gives a matrix rows of the given lengths.
func (d *device) shape(a backend.Matrix, counts backend.Buffer) backend.Matrix {
	a.Ptr = d.Alloc(backend.Int32, a.Rows+1)
	return d.entries(a, d.scan(a.Ptr, counts))
}

func (d *device) entries(a backend.Matrix, size totals) backend.Matrix {
	a.Col, a.Val, a.Longest = d.Alloc(backend.Int32, size.sum), d.Alloc(backend.Float64, size.sum*a.Area()), size.largest
	return a
}

// patternOf is entries for a copy of like, which may have no values.
func (d *device) patternOf(a backend.Matrix, size totals, like backend.Matrix) backend.Matrix {
	if like.Val.Present() {
		return d.entries(a, size)
	}
	a.Col, a.Val, a.Longest = d.Alloc(backend.Int32, size.sum), backend.Buffer{}, size.largest
	return a
}

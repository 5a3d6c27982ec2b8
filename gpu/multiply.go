package gpu

import (
	"fmt"
	"math"

	"github.com/amgsrv/amgsrv/gpu/internal/kernel"
	"github.com/amgsrv/amgsrv/internal/backend"
)

// multiplication is one sparse product in progress; see kernels/multiply.cuh.
type multiplication struct {
	*device
	backend.Multiplication
	a, b, out      backend.Matrix
	counts, totals backend.Buffer
	hub            int // rows of a that are longer await launchHubs; 0 if there are none
}

// pass is one of the kernels, its twins with tables in device memory and with a thread for each row, and the bytes of a slot.
type pass struct {
	near, far, lists, longLists kernel.Kernel[kernel.MultiplyArgs]
	slotBytes                   int
}

var (
	patternPass  = pass{kernel.MultiplyPattern, kernel.MultiplyPatternFar, "", "", 4}
	fillPass     = pass{"", kernel.MultiplyFillFar, kernel.ListsFill, kernel.ListsFillLong, 12}
	truncatePass = pass{kernel.MultiplyTruncate, kernel.MultiplyTruncateFar, kernel.ListsTruncate, kernel.ListsTruncateLong, 12}
)

// bytes returns the memory of a warp's tables.
func (p pass) bytes(shift, logSlots int) int {
	return kernel.Staged*kernel.Warp*16 + kernel.Warp>>shift*p.slotBytes<<logSlots
}

// lengths is what is expected of a product's rows.
type lengths struct{ mean, longest float64 }

const (
	sharedLimit = 47 << 10
	// mostNear is the most slots with values that fit there.
	mostNear = 2048
	// farLimit is the memory for tables that shared memory cannot hold.
	farLimit = 128 << 20
)

func (d *device) Multiply(a, b backend.Matrix, how backend.Multiplication) backend.Matrix {
	m := &multiplication{device: d, Multiplication: how, a: a, b: b}
	if label := d.label; d.profiled {
		d.label = fmt.Sprintf("%s %d×%.1f×%.1f", label, a.Rows, meanLength(a), meanLength(b))
		defer d.Label(label)
	}
	c := backend.Matrix{Rows: a.Rows, Cols: b.Cols, BR: a.BR, BC: b.BC}
	switch {
	case how.Keep > 0:
		return m.truncated(c)
	case a.Scalar() && b.Scalar():
		return m.rows(c, fillPass)
	}
	// The columns of blocks take little memory beside their values, so they are remembered.
	if known := how.Structure; known != nil && known.Col.Present() {
		c.Ptr, c.Col, c.Longest = known.Ptr, known.Col, known.Longest
		c = c.Clone(d)
	} else {
		m.AnyOrder, m.Loose = false, false
		if c = m.rows(c, patternPass); known != nil {
			kept := c.Clone(d)
			known.Ptr, known.Col = kept.Ptr, kept.Col
		}
	}
	c.Val = d.Alloc(backend.Float64, c.NNZ()*c.Area())
	d.fillBlocks(c, a, b)
	return c
}

func meanLength(a backend.Matrix) float64 { return float64(a.NNZ()) / float64(max(a.Rows, 1)) }

// guess returns about the mean length of the product's rows. Neighbouring rows of b overlap, so a row's distinct
// columns grow far more slowly than its terms. A wrong guess only costs time.
func (m *multiplication) guess() float64 {
	return min(2*math.Pow(meanLength(m.a)*meanLength(m.b), 0.6), float64(m.b.Cols))
}

// few reports whether the rows are so few that a second launch costs more than large tables.
func (m *multiplication) few() bool { return m.a.Rows <= 64*m.Multiprocessors() }

func (m *multiplication) truncated(c backend.Matrix) backend.Matrix {
	m.Keep = min(m.Keep, m.b.Cols)
	c.Ptr, m.counts, m.totals = m.Alloc(backend.Int32, c.Rows+1), m.Alloc(backend.Int32, c.Rows), m.Alloc(backend.Float64, c.Rows)
	m.out = m.entries(c, totals{sum: c.Rows * m.Keep})
	// Strong neighbours share more of their columns than most.
	mean := m.guess() / 2
	c = m.entries(c, m.cascade(truncatePass, lengths{mean, 3 + 2*mean}, func() totals { return m.scan(c.Ptr, m.counts) }))
	m.device.launch(c.Rows, kernel.MultiplyRescale.With(kernel.RescaleArgs{Out: csr(c, 0), Col: m.out.Col, Val: m.out.Val, Totals: m.totals}))
	m.Free(m.counts, m.out.Col, m.out.Val, m.totals)
	return c
}

// foresee returns the room that the product is likely to need, and the length of its longer rows.
func (m *multiplication) foresee() totals {
	const sampled, sampleFrom = 2048, 8e6
	rows, guess := float64(m.a.Rows), m.guess()
	if known := m.Structure; known != nil && known.Entries > 0 {
		return totals{sum: known.Entries, largest: known.Longest}
	}
	if terms := meanLength(m.a) * meanLength(m.b); rows*terms < sampleFrom || rows < 2*sampled {
		return totals{sum: int(rows * min(1.5*guess, float64(m.b.Cols))), largest: int(2.5 * guess)}
	}
	deferred, logSlots := m.Alloc(backend.Int32, sampled), min(log2(int(16*guess)), 11)
	m.freshTotals()
	m.launch(patternPass, selection{items: sampled, stride: m.a.Rows / sampled}, deferred, logSlots)
	t := m.device.totals()
	m.Free(deferred)
	mean := float64(t.sum+t.deferred<<logSlots) / sampled
	if t.sum = int(rows * (1.05*mean + float64(t.largest)/256)); t.sum > backend.MaxEntries {
		return m.cascade(patternPass, lengths{guess, 16 * guess}, m.device.totals)
	}
	return t
}

// rows forms the product's pattern and, in a fillPass, its values.
func (m *multiplication) rows(c backend.Matrix, p pass) backend.Matrix {
	size := m.foresee()
	m.out = c
	if !m.Loose {
		m.counts, m.Spare = m.Alloc(backend.Int32, c.Rows), 0
	}
	m.out.Ptr, m.out.Loose = m.Alloc(backend.Int32, 2*(c.Rows+m.Spare)).Slice(0, 2*c.Rows), true
	for room := -1; size.sum > room; {
		backend.CheckCount(int64(size.sum))
		m.Free(m.out.Col, m.out.Val)
		mean := float64(size.sum) / float64(max(c.Rows, 1))
		room = min(size.sum+int(mean*float64(m.Spare)), backend.MaxEntries)
		if m.out.Col = m.Alloc(backend.Int32, room); p == fillPass {
			m.out.Val = m.Alloc(backend.Float64, room)
		}
		size = m.cascade(p, lengths{mean, float64(size.largest)}, m.device.totals)
	}
	if known := m.Structure; known != nil {
		known.Entries, known.Longest = size.sum, size.largest
	}
	if m.out.Col, m.out.Longest = m.out.Col.Slice(0, size.sum), size.largest; p == fillPass {
		m.out.Val = m.out.Val.Slice(0, size.sum)
	}
	if m.Loose {
		return m.out
	}
	return m.tightened(c, size)
}

// tightened frees the loose rows, and returns them in CSR.
func (m *multiplication) tightened(c backend.Matrix, size totals) backend.Matrix {
	c.Ptr = m.Alloc(backend.Int32, c.Rows+1)
	m.runningSums(c.Ptr, m.counts)
	c = m.patternOf(c, size, m.out)
	merge := !m.AnyOrder && c.Longest > longRow
	args := kernel.TightenArgs{Out: m.runs(c), Loose: csr(m.out, 0), AnyOrder: m.AnyOrder || merge}
	m.device.launch(args.Out.Threads(), kernel.MultiplyTighten.With(args))
	m.Free(append(m.out.Buffers(), m.counts)...)
	if !merge {
		return c
	}
	sorted, origin := m.Sort(c)
	if c.Val.Present() {
		sorted.Val = m.Alloc(backend.Float64, c.NNZ())
		m.SumEntries(sorted.Val, c.Val, origin)
	}
	m.Free(append(c.Buffers(), origin.Index)...)
	return sorted
}

// selection is the rows of a launch: those of a list, or else one of every stride.
type selection struct {
	list          backend.Buffer
	items, stride int
}

// cascade runs a pass on all rows, then on those that it defers with ever larger tables.
// wait reads back the totals.
func (m *multiplication) cascade(p pass, l lengths, wait func() totals) totals {
	// A warp waits for the longest search among its lanes, so tables are left mostly empty.
	logSlots := log2(int(min(max(2.5*l.mean, min(1.2*l.longest, 4*l.mean)), mostNear)))
	if m.few() {
		logSlots = log2(int(min(3*l.longest, mostNear)))
	}
	m.hub = m.hubLength(p)
	dense := p == fillPass && m.b.Cols <= 64*mostNear // a dense table may stand in for far ones
	m.freshTotals()
	for rows := (selection{items: m.a.Rows}); ; logSlots += 2 {
		deferred := m.Alloc(backend.Int32, rows.items)
		switch capacity := int(min(l.longest, 2.5*l.mean+3)); {
		case !rows.list.Present() && m.suitsLists(p, capacity):
			m.launchLists(p, deferred, capacity)
			logSlots = log2(capacity)
		case rows.list.Present() && m.hub > 0:
			m.launchHubs(rows, deferred, -1)
			m.hub, logSlots = 0, logSlots-2
		case dense && 1<<logSlots > mostNear:
			m.launchHubs(rows, deferred, mostNear)
			dense, logSlots = false, logSlots-2
		default:
			m.launch(p, rows, deferred, logSlots)
		}
		m.Free(rows.list)
		t := wait()
		if t.deferred == 0 {
			m.Free(deferred)
			return t
		}
		rows = selection{list: deferred.Slice(0, t.deferred), items: t.deferred}
		m.Zero(m.deferredCount())
	}
}

// args returns those of a launch, without its tables.
func (m *multiplication) args(shift int, rows selection, deferred backend.Buffer) kernel.MultiplyArgs {
	return kernel.MultiplyArgs{Left: csr(m.a, shift), Right: looseOrNot(m.b), Out: csr(m.out, 0), Scale: m.Scale, Self: m.Self,
		List: rows.list, Items: rows.items, Stride: rows.stride, Room: m.out.NNZ(), Counts: m.counts, Deferred: deferred, Tally: m.status,
		Longest: m.hub, Keep: m.Keep, Drop: m.Drop, Totals: m.totals}
}

// launchNear runs a kernel whose tables lie in shared memory.
func (m *multiplication) launchNear(k kernel.Kernel[kernel.MultiplyArgs], args kernel.MultiplyArgs) {
	// Warps wait for each other to take their room, which many small blocks would queue for.
	warps := 4
	if meanLength(m.a)*meanLength(m.b)*float64(int(kernel.Warp)>>args.Left.Shift) > 220 {
		warps = 2
	}
	warps = min(warps, sharedLimit/args.TableBytes)
	m.launchBlocks(ceilDiv(args.Items<<args.Left.Shift, warps*kernel.Warp), warps*kernel.Warp, warps*args.TableBytes, 0, k.With(args))
}

// suitsLists reports whether the rows are short and many enough for a thread each; see kernels/lists.cuh.
func (m *multiplication) suitsLists(p pass, capacity int) bool {
	return p.lists != "" && capacity <= 32 && meanLength(m.b) <= 4 &&
		m.a.Rows >= listsFrom*m.Multiprocessors() && !m.outlasts(m.a, 0) && m.hub == 0
}

// listsFrom is the rows for each multiprocessor from which a thread for each fills it.
const listsFrom = 512

func (m *multiplication) launchLists(p pass, deferred backend.Buffer, capacity int) {
	args := m.args(0, selection{items: m.a.Rows}, deferred)
	args.Capacity, args.LogSlots = capacity, max(4, log2(3*capacity))
	args.TableBytes = kernel.Warp * (12*(capacity+1) + 1<<args.LogSlots)
	if meanLength(m.a) > 12 {
		m.launchNear(p.longLists, args)
	} else {
		m.launchNear(p.lists, args)
	}
}

// launch runs a pass on some rows, with a group of lanes for each.
func (m *multiplication) launch(p pass, rows selection, deferred backend.Buffer, logSlots int) {
	// A group has a lane for each entry of a row of b, or half as many if it is soon done; and more if tables are large or rows few.
	lanes := meanLength(m.b)
	if meanLength(m.a) < 8 {
		lanes /= 2
	}
	shift := min(kernel.WarpShift, max(2, log2(int(math.Ceil(lanes)))))
	for shift < kernel.WarpShift && (p.bytes(shift, logSlots) > 8<<10 || rows.items<<shift < 256*m.Multiprocessors()) {
		shift++
	}
	args := m.args(shift, rows, deferred)
	args.LogSlots = max(logSlots, shift+1)
	switch args.TableBytes = p.bytes(shift, args.LogSlots); {
	case args.TableBytes > sharedLimit:
		m.launchFar(p.far, kernel.Warp, args)
	case p == fillPass: // has an instance for each size of group
		m.launchNear([...]kernel.Kernel[kernel.MultiplyArgs]{2: kernel.MultiplyFill4, kernel.MultiplyFill8, kernel.MultiplyFill16, kernel.MultiplyFill32}[shift], args)
	default:
		m.launchNear(p.near, args)
	}
}

// hubLength returns the length past which a row of a is rare, and is worth a dense table; see kernels/hubs.cuh.
func (m *multiplication) hubLength(p pass) int {
	if n := max(256, 8*int(meanLength(m.a)), m.b.Cols/64); p == fillPass && m.a.Longest > 2*n {
		return n
	}
	return 0
}

// launchHubs forms the rows that are longer than m.hub in a, and than least in the product.
func (m *multiplication) launchHubs(rows selection, deferred backend.Buffer, least int) {
	args := m.args(min(kernel.WarpShift, log2(1+int(meanLength(m.b)/2))), rows, deferred)
	args.Keep, args.Capacity = least, m.b.Cols+m.b.Cols%2 // this kernel never truncates, and reads Keep as that length
	args.TableBytes = 12 * args.Capacity
	m.launchFar(kernel.MultiplyHubs, kernel.Block, args)
}

// launchFar runs a block of threads for each listed row, in batches whose tables take at most a few times the factors' memory.
func (m *multiplication) launchFar(k kernel.Kernel[kernel.MultiplyArgs], threads int, args kernel.MultiplyArgs) {
	room := min(farLimit, 1<<20+32*(m.a.NNZ()+m.b.NNZ()))
	list, batch := args.List, max(1, min(args.Items, room/args.TableBytes))
	args.Tables = m.Alloc(backend.Int32, batch*args.TableBytes/4)
	for lo := 0; lo < list.Len; lo += batch {
		args.List = list.Slice(lo, min(lo+batch, list.Len))
		args.Items = args.List.Len
		m.launchBlocks(args.Items, threads, 0, 0, k.With(args))
	}
	m.Free(args.Tables)
}

// fillBlocks computes the values of a product of blocks, once its pattern is known; see kernels/tiles.cuh.
func (d *device) fillBlocks(c, a, b backend.Matrix) {
	fill, tiles := kernel.Tiles3, c.NNZ()*ceilDiv(a.BR, 3)*ceilDiv(b.BC, 3)
	if b.BC == 6 && a.BR%3 == 0 && a.BC%3 == 0 && b.Val.Off%2 == 0 {
		fill, tiles = kernel.Tiles6, tiles/2
	}
	shift := d.lanes(tiles, tiles*int(meanLength(a)), a.NNZ())
	d.launch(tiles<<shift, fill.With(kernel.TilesArgs{Left: csr(a, shift), Right: csr(b, 0), Out: csr(c, 0), Entries: c.NNZ(), M: a.BR, Inner: a.BC, N: b.BC}))
}

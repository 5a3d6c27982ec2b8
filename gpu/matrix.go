package gpu

import (
	"slices"

	"github.com/amgsrv/amgsrv/gpu/internal/kernel"
	"github.com/amgsrv/amgsrv/internal/backend"
)

// longRow is the entries from which sorting a row beats counting, which takes quadratic time.
const longRow = 2048

func (d *device) Transpose(a backend.Matrix, cols int) backend.Matrix {
	t := backend.Matrix{Rows: cols, Cols: a.Rows, BR: a.BC, BC: a.BR}
	args := kernel.TransposeArgs{M: d.runs(a), Out: csr(t, 0), Counts: backend.Zeros(d, backend.Int32, cols),
		Slot: d.Alloc(backend.Int32, a.NNZ()), Source: d.Alloc(backend.Int32, a.NNZ()), Entries: a.NNZ(), Br: a.BR, Bc: a.BC}
	d.launch(args.M.Threads(), kernel.TransposeCount.With(args))
	t = d.shape(t, args.Counts)
	args.Out, args.Entry = d.runs(t), d.Alloc(backend.Int32, t.NNZ())
	d.launch(a.NNZ(), kernel.TransposeList.With(args))
	d.Free(args.Counts, args.Slot)
	if args.Counts, args.Slot = (backend.Buffer{}), (backend.Buffer{}); t.Longest > longRow {
		listed := t
		listed.Col = args.Entry
		sorted, origin := d.Sort(listed)
		sorted.Free(d)
		args.Order = origin.Index
	}
	d.launch(args.Out.Threads(), kernel.TransposePlace.With(args))
	d.Free(args.Entry, args.Source, args.Order)
	return t
}

func (d *device) SelectRows(a backend.Matrix, rows backend.Buffer) backend.Matrix {
	s, counts := a, d.Alloc(backend.Int32, rows.Len)
	s.Rows = rows.Len
	d.launch(s.Rows, kernel.SelectCount.With(kernel.SelectArgs{Out: csr(s, 0), M: looseOrNot(a), Rows: rows, Counts: counts}))
	return d.fillSelection(d.shape(s, counts), a, rows, counts)
}

// SelectPortions waits once, for the sizes and the columns together.
func (d *device) SelectPortions(a backend.Matrix, rows, starts backend.Buffer) (backend.Matrix, []backend.Portion) {
	s, counts, portions := a, d.Alloc(backend.Int32, rows.Len), make([]backend.Portion, starts.Len-1)
	s.Rows, s.Ptr = rows.Len, d.Alloc(backend.Int32, rows.Len+1)
	words := 2 + ceilDiv(a.Cols, 64)
	records := d.bitmap(64*words*len(portions), func(records backend.Buffer) {
		d.launch(s.Rows, kernel.SelectPortions.With(kernel.PortionsArgs{M: looseOrNot(a), Rows: rows, Starts: starts,
			Items: s.Rows, Portions: len(portions), Words: words, Counts: counts, Records: records}))
	})
	d.runningSums(s.Ptr, counts)
	var size totals
	for k := range portions {
		record := records[k*words:][:words]
		portions[k] = backend.Portion{Entries: int(record[0]), Columns: backend.BitRuns(record[2:], 0)}
		size.sum, size.largest = size.sum+int(record[0]), max(size.largest, int(record[1]))
	}
	backend.CheckCount(int64(size.sum))
	return d.fillSelection(d.entries(s, size), a, rows, counts), portions
}

// fillSelection copies the listed rows of a into s, which has their shape, and frees counts.
func (d *device) fillSelection(s, a backend.Matrix, rows, counts backend.Buffer) backend.Matrix {
	args := kernel.SelectArgs{Out: csr(s, d.lanes(s.Rows, s.Val.Len, 2)), M: looseOrNot(a), Rows: rows, Area: a.Area()}
	if a.Loose {
		args.Extents = d.Alloc(backend.Int32, 2*s.Rows)
	}
	d.launch(args.Out.Threads(), kernel.SelectFill.With(args))
	if d.Free(counts); a.Loose {
		d.Free(s.Ptr)
		s.Ptr = args.Extents
	}
	return s
}

func (d *device) SelectColumns(a backend.Matrix, to backend.Buffer, cols int) backend.Matrix {
	args := kernel.KeepArgs{M: d.rows(a), To: to, Counts: d.Alloc(backend.Int32, a.Rows)}
	d.launch(args.M.Threads(), kernel.KeepCount.With(args))
	s := d.shape(backend.Matrix{Rows: a.Rows, Cols: cols, BR: 1, BC: 1}, args.Counts)
	args.Out = csr(s, 0)
	d.launch(args.M.Threads(), kernel.KeepFill.With(args))
	d.Free(args.Counts)
	return s
}

func (d *device) Blocks(a backend.Matrix, size, lowGhosts int) backend.Matrix {
	b := backend.Matrix{Rows: a.Rows / size, Cols: a.Cols / size, BR: size, BC: size}
	shift := d.lanes(b.Rows, a.NNZ(), 8)
	args := kernel.RegroupArgs{M: csr(a, 0), Out: csr(b, shift), Counts: d.Alloc(backend.Int32, b.Rows), Size: size, LowGhosts: lowGhosts}
	d.launch(args.Out.Threads(), kernel.RegroupCount.With(args))
	b = d.shape(b, args.Counts)
	args.Out = csr(b, shift)
	d.launch(args.Out.Threads(), kernel.RegroupFill.With(args))
	d.Free(args.Counts)
	return b
}

func (d *device) Expand(a backend.Matrix) backend.Matrix {
	size := a.BR
	backend.CheckCount(int64(a.NNZ() * a.Area()))
	s := backend.Matrix{Rows: a.Rows * size, Cols: a.Cols * size, BR: 1, BC: 1, Ptr: backend.Zeros(d, backend.Int32, a.Rows*size+1)}
	s = d.patternOf(s, totals{sum: a.NNZ() * a.Area(), largest: a.Longest * size}, a)
	m := csr(a, d.lanes(a.Rows, a.NNZ()*size, 4))
	d.launch(m.Threads(), kernel.Expand.With(kernel.ExpandArgs{M: m, Out: csr(s, 0), Size: size}))
	return s
}

func (d *device) ScaleMatrix(a backend.Matrix, left, right backend.Buffer) backend.Buffer {
	m, val := d.rows(a), d.Alloc(backend.Float64, a.Val.Len)
	d.launch(m.Threads(), kernel.ScaleMatrix.With(kernel.ScaleMatrixArgs{M: m, Br: a.BR, Bc: a.BC, Left: left, Right: right, Out: val}))
	return val
}

func (d *device) InvertDiagonal(a backend.Matrix, l1 bool, floor float64) backend.Buffer {
	m, invert := csr(a, 0), kernel.InvertBlocks
	if a.Scalar() {
		m, invert = d.rows(a), kernel.InvertDiagonal
	}
	inverse := d.Alloc(backend.Float64, a.Rows*a.Area())
	d.launch(m.Threads(), invert.With(kernel.InvertArgs{M: m, Size: a.BR, L1: l1, Floor: floor, Out: inverse}))
	return inverse
}

func (d *device) Equilibrate(s backend.Buffer, a backend.Matrix) {
	m := d.rows(a)
	d.launch(m.Threads(), kernel.Equilibrate.With(kernel.EquilibrateArgs{M: m, S: s}))
}

func (d *device) Survey(a backend.Matrix, s backend.Buffer, first int64, ghostIDs backend.Buffer) (survey backend.Survey) {
	m := csr(a, d.rowLanes(a, 16))
	blocks, span := spans(ceilDiv(m.Threads(), kernel.Block), min(2048, 4*d.Multiprocessors()))
	d.launch(blocks*kernel.Block, kernel.Survey.With(kernel.SurveyArgs{M: m, S: s, GhostIds: ghostIDs, First: int(first), Span: span, Partial: d.partials}))
	d.reduce(survey[:], blocks, backend.MaxDiagonal)
	return survey
}

func (d *device) Components(a backend.Matrix) backend.Buffer {
	args := kernel.ComponentsArgs{M: d.rows(a), Parent: d.Alloc(backend.Int32, a.Cols), Root: d.Alloc(backend.Int32, a.Cols), N: a.Cols}
	d.launch(a.Cols, kernel.ComponentsStart.With(args))
	d.launch(args.M.Threads(), kernel.ComponentsJoin.With(args))
	d.launch(a.Cols, kernel.ComponentsFinish.With(args))
	d.Free(args.Parent)
	return args.Root
}

func (d *device) Reciprocals(v backend.Buffer) {
	d.launch(v.Len, kernel.Reciprocals.With(kernel.EachValueArgs{V: v, N: v.Len}))
}

func (d *device) Magnitudes(v backend.Buffer) {
	d.launch(v.Len, kernel.Magnitudes.With(kernel.EachValueArgs{V: v, N: v.Len}))
}

func (d *device) Gather(dst, src, index backend.Buffer, width int) {
	words := width * src.Kind.Size() / 4
	d.launch(index.Len*words, kernel.Gather.With(kernel.GatherArgs{Dst: dst, Src: src, Index: index, Items: index.Len, Words: words}))
}

func (d *device) ScatterAdd(dst, src, index backend.Buffer) {
	d.launch(index.Len, kernel.ScatterAdd.With(kernel.GatherArgs{Dst: dst, Src: src, Index: index, Items: index.Len}))
}

func (d *device) Renumber(col backend.Buffer, lo, hi, shift int, from, to backend.Buffer) {
	d.launch(ceilDiv(col.Len, kernel.ColumnsPerThread),
		kernel.Renumber.With(kernel.RenumberArgs{Col: col, N: col.Len, Lo: lo, Hi: hi, Shift: shift, From: from, To: to, Keys: from.Len}))
}

func (d *device) Reaching(a backend.Matrix, lo, hi int) []int32 { return d.reaching(a, lo, hi, 0) }

// reaching is Reaching for groups of 2^grain rows.
func (d *device) reaching(a backend.Matrix, lo, hi, grain int) []int32 {
	if lo == hi {
		return nil
	}
	return d.marked(ceilDiv(a.Rows, 1<<grain), func(bitmap backend.Buffer) {
		m := d.rows(a)
		d.launch(m.Threads(), kernel.Reaching.With(kernel.ReachingArgs{M: m, Lo: lo, Hi: hi, Grain: grain, Bitmap: bitmap}))
	})
}

// interior returns about the longest run of rows that have no ghosts.
func (d *device) interior(a backend.Matrix, owned int) (lo, hi int) {
	grain := max(0, log2(a.Rows)-13)
	start := 0
	for _, end := range append(d.reaching(a, owned, a.Cols, grain), int32(ceilDiv(a.Rows, 1<<grain))) {
		if int(end)-start > hi-lo {
			lo, hi = start, int(end)
		}
		start = int(end) + 1
	}
	return lo << grain, min(hi<<grain, a.Rows)
}

func (d *device) Occurring(a backend.Matrix, first int) []backend.Run {
	if a.Cols == first {
		return nil
	}
	return backend.BitRuns(d.bitmap(a.Cols-first, func(bitmap backend.Buffer) {
		d.launch(ceilDiv(a.NNZ(), kernel.ColumnsPerThread), kernel.Occurring.With(kernel.OccurringArgs{Col: a.Col, N: a.NNZ(), First: first, Bitmap: bitmap}))
	}), first)
}

// marked returns the position of each of n bits that a kernel sets.
func (d *device) marked(n int, mark func(bitmap backend.Buffer)) []int32 {
	list, _ := backend.SetBits(d.bitmap(n, mark), n)
	return list
}

// bitmap returns n bits, of which a kernel sets some. They are good until the next call.
func (d *device) bitmap(n int, mark func(bitmap backend.Buffer)) []int64 {
	var bitmap backend.Buffer
	if words := 2 * ceilDiv(n, 64); words <= mostCleared {
		bitmap = d.cleared(words)
		defer d.freshTotals() // the last ones may now count as zeros
	} else {
		bitmap = backend.Zeros(d, backend.Int32, words)
		defer d.Free(bitmap)
	}
	mark(bitmap)
	d.words = slices.Grow(d.words[:0], bitmap.Len/2)[:bitmap.Len/2]
	d.Download(backend.AsBytes(d.words), bitmap)
	return d.words
}

package gpu

import (
	"slices"

	"github.com/amgsrv/amgsrv/internal/backend"
)

func (d *device) Transpose(a backend.Matrix, cols int) backend.Matrix {
	counts := backend.Zeros(d, backend.Int32, cols)
	d.eachRow("count_columns", a, counts, cols, false)
	t := d.shape(backend.Matrix{Rows: cols, Cols: a.Rows, BR: a.BC, BC: a.BR}, counts)
	entry, source := d.Alloc(backend.Int32, t.NNZ()), d.Alloc(backend.Int32, t.NNZ())
	args := []any{csr(t, 0), counts, entry, source, t.NNZ(), a.BR, a.BC}
	d.eachRow("transpose_list", a, args)
	d.launch("transpose_place", t.NNZ(), csr(a, 0), args)
	d.Free(counts, entry, source)
	return t
}

func (d *device) SelectRows(a backend.Matrix, rows backend.Buffer) backend.Matrix {
	s, counts := a, d.Alloc(backend.Int32, rows.Len)
	s.Rows = rows.Len
	d.launch("select_count", s.Rows, csr(s, 0), csr(a, 0), rows, counts, a.Area())
	s = d.shape(s, counts)
	shift := d.lanes(s.Rows, s.Val.Len, 2)
	d.launch("select_fill", s.Rows<<shift, csr(s, shift), csr(a, 0), rows, counts, a.Area())
	d.Free(counts)
	return s
}

func (d *device) Blocks(a backend.Matrix, size, lowGhosts int) backend.Matrix {
	b := backend.Matrix{Rows: a.Rows / size, Cols: a.Cols / size, BR: size, BC: size}
	shift, counts := d.lanes(b.Rows, a.NNZ(), 8), d.Alloc(backend.Int32, b.Rows)
	d.launch("regroup_count", b.Rows<<shift, csr(a, 0), csr(b, shift), counts, size, lowGhosts)
	b = d.shape(b, counts)
	d.launch("regroup_fill", b.Rows<<shift, csr(a, 0), csr(b, shift), counts, size, lowGhosts)
	d.Free(counts)
	return b
}

func (d *device) ScaleMatrix(a backend.Matrix, left, right backend.Buffer) backend.Buffer {
	val := d.Alloc(backend.Float64, a.Val.Len)
	d.eachRow("scale_matrix", a, a.BR, a.BC, left, right, val)
	return val
}

func (d *device) InvertDiagonal(a backend.Matrix, l1 bool, floor float64) backend.Buffer {
	inverse := d.Alloc(backend.Float64, a.Rows*a.Area())
	if a.Scalar() {
		d.eachRow("invert_diagonal", a, 1, l1, floor, inverse)
	} else {
		d.launch("invert_blocks", a.Rows, csr(a, 0), a.BR, l1, floor, inverse)
	}
	return inverse
}

func (d *device) Equilibrate(s backend.Buffer, a backend.Matrix) { d.eachRow("equilibrate", a, s) }

func (d *device) Survey(a backend.Matrix, s backend.Buffer, first int64, ghostIDs backend.Buffer) backend.Survey {
	shift := d.rowLanes(a, 8)
	blocks, span := spans(ceilDiv(a.Rows<<shift, blockThreads), 2048)
	d.launch("survey", blocks*blockThreads, csr(a, shift), s, ghostIDs, first, span, d.partials)
	out := d.Alloc(backend.Float64, backend.SurveyFields)
	d.launch("sum_partials", out.Len*blockThreads, out, d.partials, blocks, out.Len, backend.MaxDiagonal)
	defer d.Free(out)
	return backend.Survey(backend.Get[float64](d, out))
}

func (d *device) Gather(dst, src, index backend.Buffer, width int) {
	words := width * src.Kind.Size() / 4
	d.launch("gather", index.Len*words, dst, src, index, index.Len, words)
}

func (d *device) ScatterAdd(dst, src, index backend.Buffer) {
	d.launch("scatter_add", index.Len, dst, src, index, index.Len, 1)
}

// columnsPerThread is for the kernels that run through a matrix's columns regardless of rows.
const columnsPerThread = 8

func (d *device) Renumber(col backend.Buffer, lo, hi, shift int, from, to backend.Buffer) {
	d.launch("renumber", ceilDiv(col.Len, columnsPerThread), col, col.Len, lo, hi, shift, from, to, from.Len)
}

func (d *device) Boundary(a backend.Matrix, owned int) []int32 {
	if a.Cols == owned {
		return nil
	}
	return d.marked(a.Rows, 0, func(bitmap backend.Buffer) { d.eachRow("boundary", a, owned, bitmap) })
}

func (d *device) Occurring(a backend.Matrix, first int) []int32 {
	if a.Cols == first {
		return nil
	}
	return d.marked(a.Cols-first, first, func(bitmap backend.Buffer) {
		d.launch("occurring", ceilDiv(a.NNZ(), columnsPerThread), a.Col, a.NNZ(), first, bitmap)
	})
}

// marked returns first plus the position of each of n bits that a kernel sets.
func (d *device) marked(n, first int, mark func(bitmap backend.Buffer)) []int32 {
	bitmap := backend.Zeros(d, backend.Int32, ceilDiv(n, 32))
	mark(bitmap)
	d.words = slices.Grow(d.words[:0], bitmap.Len)[:bitmap.Len]
	d.Download(backend.AsBytes(d.words), bitmap)
	d.Free(bitmap)
	return backend.SetBits(d.words, first)
}

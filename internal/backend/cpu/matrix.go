package cpu

import (
	"bytes"
	"math"
	"slices"

	"github.com/amgsrv/amgsrv/internal/backend"
)

// csr is a view of a backend.Matrix.
type csr struct {
	ptr, col []int32
	val      []float64
	area     int
}

func (d *Device) csr(a backend.Matrix) csr {
	return csr{view[int32](d, a.Ptr), view[int32](d, a.Col), view[float64](d, a.Val), a.Area()}
}

// row returns the columns and values of row i.
func (a *csr) row(i int) ([]int32, []float64) {
	lo, hi := int(a.ptr[i]), int(a.ptr[i+1])
	return a.col[lo:hi], a.val[lo*a.area : hi*a.area]
}

func (a *csr) columns(i int) []int32 { return a.col[a.ptr[i]:a.ptr[i+1]] }

func (a *csr) block(k int32) []float64 { return a.val[int(k)*a.area:][:a.area] }

// diagonal returns a_ii of a scalar matrix.
func (a *csr) diagonal(i int) float64 {
	col, val := a.row(i)
	if k := slices.Index(col, int32(i)); k >= 0 {
		return val[k]
	}
	return 0
}

// shape gives a matrix its rows, of the lengths that count returns.
func (d *Device) shape(a backend.Matrix, count func(i int) int) (backend.Matrix, csr) {
	a.Ptr = d.offsets(a.Rows, count)
	return d.entries(a)
}

// offsets returns the running sums of count.
func (d *Device) offsets(rows int, count func(i int) int) backend.Buffer {
	buffer, ptr := fresh[int32](d, rows+1)
	backend.CheckCount(d.runningSums(ptr, count))
	return buffer
}

// runningSums sets ptr[i] to the sum of the counts before i, and returns that of all.
// If count is nil, ptr[i+1] holds count i.
func (d *Device) runningSums(ptr []int32, count func(i int) int) (total int64) {
	ends := ptr[1:]
	starts := make([]int64, chunks(len(ends), rowGrain))
	d.team.each(len(ends), rowGrain, func(lo, hi, _ int) {
		sum := int64(0)
		for i := lo; i < hi; i++ {
			if count != nil {
				ends[i] = int32(count(i))
			}
			sum += int64(ends[i])
			ends[i] = int32(sum)
		}
		starts[lo/rowGrain] = sum
	})
	for k, sum := range starts {
		starts[k], total = total, total+sum
	}
	d.team.each(len(ends), rowGrain, func(lo, hi, _ int) {
		start, part := int32(starts[lo/rowGrain]), ends[lo:hi]
		for i := range part {
			part[i] += start
		}
	})
	ptr[0] = 0
	return total
}

// entries allocates the columns and values that a.Ptr calls for.
func (d *Device) entries(a backend.Matrix) (backend.Matrix, csr) {
	nnz := int(view[int32](d, a.Ptr)[a.Rows])
	a.Col, a.Val = d.Alloc(backend.Int32, nnz), d.Alloc(backend.Float64, nnz*a.Area())
	return a, d.csr(a)
}

func (d *Device) Transpose(m backend.Matrix, cols int) backend.Matrix {
	a := d.csr(m)
	// Each thread sorts one range of rows, from its own cursor in every column.
	parts := max(1, min(d.team.size, m.NNZ()/(cols+rowGrain)))
	memory, cursors := fresh[int32](d, parts*cols)
	defer d.Free(memory)
	eachPart := func(body func(cursor []int32, lo, hi int)) {
		d.team.each(parts, 1, func(p, _, _ int) { body(cursors[p*cols:][:cols], p*m.Rows/parts, (p+1)*m.Rows/parts) })
	}
	eachPart(func(cursor []int32, lo, hi int) {
		clear(cursor)
		for _, j := range a.col[a.ptr[lo]:a.ptr[hi]] {
			if int(j) < cols {
				cursor[j]++
			}
		}
	})
	result, t := d.shape(backend.Matrix{Rows: cols, Cols: m.Rows, BR: m.BC, BC: m.BR}, func(j int) int {
		n := int32(0)
		for k := j; k < len(cursors); k += cols {
			cursors[k], n = n, n+cursors[k]
		}
		return int(n)
	})
	eachPart(func(cursor []int32, lo, hi int) {
		for i := lo; i < hi; i++ {
			for k := a.ptr[i]; k < a.ptr[i+1]; k++ {
				j := a.col[k]
				if int(j) >= cols {
					continue
				}
				at := t.ptr[j] + cursor[j]
				cursor[j]++
				t.col[at] = int32(i)
				if a.area == 1 {
					t.val[at] = a.val[k]
				} else {
					transposeBlock(t.block(at), a.block(k), m.BR, m.BC)
				}
			}
		}
	})
	return result
}

func transposeBlock(dst, src []float64, rows, cols int) {
	for r := range rows {
		for c, v := range src[r*cols:][:cols] {
			dst[c*rows+r] = v
		}
	}
}

func (d *Device) Blocks(m backend.Matrix, size, lowGhosts int) backend.Matrix {
	a := d.csr(m)
	width, owned, low := int32(size), int32(m.Rows), int32(lowGhosts)
	place := func(j int32) int32 { // a column's position in the global order
		switch {
		case j < owned:
			return j + low
		case j < owned+low:
			return j - owned
		}
		return j
	}
	// merge walks a node's rows together, and visits each entry with the number of its block.
	merge := func(node int, visit func(block int, r int, k int32)) int {
		var at [backend.MaxBlock]int32
		copy(at[:], a.ptr[node*size:(node+1)*size])
		ends := a.ptr[node*size+1:][:size]
		for n := 0; ; n++ {
			next := int32(math.MaxInt32)
			for r, end := range ends {
				if at[r] < end {
					next = min(next, place(a.col[at[r]]))
				}
			}
			if next == math.MaxInt32 {
				return n
			}
			limit := next - next%width + width
			for r, end := range ends {
				for ; at[r] < end && place(a.col[at[r]]) < limit; at[r]++ {
					if visit != nil {
						visit(n, r, at[r])
					}
				}
			}
		}
	}
	shape := backend.Matrix{Rows: m.Rows / size, Cols: m.Cols / size, BR: size, BC: size}
	result, b := d.shape(shape, func(node int) int {
		if a.wholeBlocks(node, size) {
			return len(a.columns(node*size)) / size
		}
		return merge(node, nil)
	})
	d.team.rows(result.Rows, func(node int) {
		col, val := b.row(node)
		if first := node * size; len(val) == int(a.ptr[first+size]-a.ptr[first]) { // no block has a gap
			cols, vals := a.columns(first), a.val[a.ptr[first]:a.ptr[first+size]]
			for block := range col {
				col[block] = cols[block*size] / width
			}
			regroup(val, vals, size)
			return
		}
		clear(val)
		merge(node, func(block, r int, k int32) {
			col[block] = a.col[k] / width
			val[block*b.area+r*size+int(a.col[k]%width)] = a.val[k]
		})
	})
	return result
}

// wholeBlocks reports whether a node's rows have the same columns, and these in whole nodes.
func (a *csr) wholeBlocks(node, size int) bool {
	col := a.columns(node * size)
	whole := len(col)%size == 0
	for r := 1; r < size && whole; r++ {
		whole = bytes.Equal(backend.AsBytes(col), backend.AsBytes(a.columns(node*size+r)))
	}
	for k := 0; k < len(col) && whole; k += size {
		whole = col[k]%int32(size) == 0 && col[k+size-1] == col[k]+int32(size-1)
	}
	return whole
}

// regroup cuts size rows of equal length into square blocks.
func regroup(blocks, rows []float64, size int) {
	length := len(rows) / size
	for r := range size {
		row := rows[r*length:][:length]
		for k, at := 0, r*size; k < length; k, at = k+size, at+size*size {
			if size == 3 {
				*(*[3]float64)(blocks[at:]) = [3]float64{row[k], row[k+1], row[k+2]}
			} else {
				copy(blocks[at:], row[k:k+size])
			}
		}
	}
}

func (d *Device) Expand(m backend.Matrix) backend.Matrix {
	a, size := d.csr(m), m.BR
	result := backend.Matrix{Rows: m.Rows * size, Cols: m.Cols * size, BR: 1, BC: 1}
	result.Ptr = d.offsets(result.Rows, func(i int) int { return len(a.columns(i/size)) * size })
	if result.Col = d.Alloc(backend.Int32, m.NNZ()*a.area); m.Val.Present() {
		result.Val = d.Alloc(backend.Float64, m.Val.Len)
	}
	b := d.csr(result)
	d.team.rows(result.Rows, func(i int) {
		at, node := int(b.ptr[i]), i/size
		for k := a.ptr[node]; k < a.ptr[node+1]; k, at = k+1, at+size {
			for c := range size {
				b.col[at+c] = a.col[k]*int32(size) + int32(c)
			}
			if b.val != nil {
				copy(b.val[at:at+size], a.block(k)[i%size*size:])
			}
		}
	})
	return result
}

func (d *Device) SelectColumns(m backend.Matrix, columns backend.Buffer, cols int) backend.Matrix {
	a, to := d.csr(m), view[int32](d, columns)
	m.Cols = cols
	result, b := d.shape(m, func(i int) (n int) {
		for _, j := range a.columns(i) {
			n += one(to[j] >= 0)
		}
		return n
	})
	d.team.rows(m.Rows, func(i int) {
		at := b.ptr[i]
		for k := a.ptr[i]; k < a.ptr[i+1]; k++ {
			if j := to[a.col[k]]; j >= 0 {
				b.col[at], b.val[at], at = j, a.val[k], at+1
			}
		}
	})
	return result
}

func (d *Device) Reciprocals(values backend.Buffer) {
	v := view[float64](d, values)
	d.team.rows(len(v), func(i int) { v[i] = 1 / v[i] })
}

func (d *Device) Magnitudes(values backend.Buffer) {
	v := view[float64](d, values)
	d.team.rows(len(v), func(i int) { v[i] = math.Abs(v[i]) })
}

func (d *Device) ScaleMatrix(m backend.Matrix, left, right backend.Buffer) backend.Buffer {
	a, l, r := d.csr(m), view[float64](d, left), view[float64](d, right)
	result, val := fresh[float64](d, m.Val.Len)
	d.team.rows(m.Rows, func(i int) {
		for k := int(a.ptr[i]); k < int(a.ptr[i+1]); k++ {
			at := k * a.area
			for _, li := range l[i*m.BR:][:m.BR] {
				for _, rj := range r[int(a.col[k])*m.BC:][:m.BC] {
					val[at] = li * a.val[at] * rj
					at++
				}
			}
		}
	})
	return result
}

func (d *Device) Gather(dst, src, index backend.Buffer, width int) {
	words := width * src.Kind.Size() / 4
	to, from := backend.FromBytes[int32](d.bytes(dst)), backend.FromBytes[int32](d.bytes(src))
	at := view[int32](d, index)
	d.do(d.team.job(len(at), 8*rowGrain, func(lo, hi, _ int) {
		for k := lo; k < hi; k++ {
			for w := range words {
				to[k*words+w] = from[int(at[k])*words+w]
			}
		}
	}))
}

func (d *Device) ScatterAdd(dst, src, index backend.Buffer) {
	to, from := view[int32](d, dst), view[int32](d, src)
	for k, i := range view[int32](d, index) {
		to[i] += from[k]
	}
}

func (d *Device) Renumber(cols backend.Buffer, lo, hi, shift int, from, to backend.Buffer) {
	col, keys, values := view[int32](d, cols), view[int32](d, from), view[int32](d, to)
	d.team.each(len(col), entryGrain, func(first, end, _ int) {
		part := col[first:end]
		for k, c := range part {
			if uint(int(c)-lo) >= uint(hi-lo) {
				at, _ := slices.BinarySearch(keys, c+1)
				part[k] = values[at-1] + c - keys[at-1]
			} else if shift != 0 {
				part[k] = c + int32(shift)
			}
		}
	})
}

func (d *Device) Reaching(m backend.Matrix, first, end int) []int32 {
	if first == end {
		return nil
	}
	a := csr{ptr: view[int32](d, m.Ptr), col: view[int32](d, m.Col)}
	within := func(j int32) bool { return int(j) >= first && int(j) < end }
	found := make([][]int32, chunks(m.Rows, rowGrain))
	d.team.each(m.Rows, rowGrain, func(lo, hi, _ int) {
		if col := a.col[a.ptr[lo]:a.ptr[hi]]; len(col) == 0 || int(slices.Max(col)) < first {
			return
		}
		for i := lo; i < hi; i++ {
			if slices.ContainsFunc(a.columns(i), within) {
				found[lo/rowGrain] = append(found[lo/rowGrain], int32(i))
			}
		}
	})
	return slices.Concat(found...)
}

func (d *Device) Occurring(m backend.Matrix, first int) []backend.Run {
	if m.Cols == first {
		return nil
	}
	bitmap := make([]int64, chunks(m.Cols-first, 64))
	for _, j := range view[int32](d, m.Col) {
		if at := int(j) - first; at >= 0 {
			bitmap[at/64] |= 1 << (at % 64)
		}
	}
	return backend.BitRuns(bitmap, first)
}

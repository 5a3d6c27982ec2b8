package cpu

import (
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
	d.team.rows(rows, func(i int) { ptr[i+1] = int32(count(i)) })
	ptr[0] = 0
	total := int64(0)
	for i, n := range ptr {
		total += int64(n)
		ptr[i] = int32(total)
	}
	backend.CheckCount(total)
	return buffer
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
	cursors := make([][]int32, parts)
	eachPart := func(body func(cursor []int32, i int)) {
		d.team.each(parts, 1, func(p, _, _ int) {
			for i := p * m.Rows / parts; i < (p+1)*m.Rows/parts; i++ {
				body(cursors[p], i)
			}
		})
	}
	for p := range cursors {
		cursors[p] = make([]int32, cols)
	}
	eachPart(func(cursor []int32, i int) {
		for _, j := range a.col[a.ptr[i]:a.ptr[i+1]] {
			if int(j) < cols {
				cursor[j]++
			}
		}
	})
	result, t := d.shape(backend.Matrix{Rows: cols, Cols: m.Rows, BR: m.BC, BC: m.BR}, func(j int) int {
		n := int32(0)
		for _, cursor := range cursors {
			cursor[j], n = n, n+cursor[j]
		}
		return int(n)
	})
	eachPart(func(cursor []int32, i int) {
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
				continue
			}
			dst, src := t.block(at), a.block(k)
			for r := range m.BR {
				for c := range m.BC {
					dst[c*m.BR+r] = src[r*m.BC+c]
				}
			}
		}
	})
	return result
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
	result, b := d.shape(shape, func(node int) int { return merge(node, nil) })
	d.team.rows(result.Rows, func(node int) {
		col, val := b.row(node)
		clear(val)
		merge(node, func(block, r int, k int32) {
			col[block] = a.col[k] / width
			val[block*b.area+r*size+int(a.col[k]%width)] = a.val[k]
		})
	})
	return result
}

func (d *Device) ScaleMatrix(m backend.Matrix, left, right backend.Buffer) backend.Buffer {
	a, l, r := d.csr(m), view[float64](d, left), view[float64](d, right)
	result, val := fresh[float64](d, m.Val.Len)
	d.team.rows(m.Rows, func(i int) {
		for k := int(a.ptr[i]); k < int(a.ptr[i+1]); k++ {
			for e := range a.area {
				val[k*a.area+e] = l[i*m.BR+e/m.BC] * a.val[k*a.area+e] * r[int(a.col[k])*m.BC+e%m.BC]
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
	d.team.each(len(col), 16*rowGrain, func(first, end, _ int) {
		for k := first; k < end; k++ {
			if c := int(col[k]); c >= lo && c < hi {
				col[k] = int32(c + shift)
			} else {
				at, _ := slices.BinarySearch(keys, col[k])
				col[k] = values[at]
			}
		}
	})
}

func (d *Device) Boundary(m backend.Matrix, owned int) (rows []int32, used []bool) {
	used = make([]bool, m.Cols-owned)
	if len(used) == 0 {
		return nil, used
	}
	ptr, col := view[int32](d, m.Ptr), view[int32](d, m.Col)
	for i := range m.Rows {
		found := false
		for _, j := range col[ptr[i]:ptr[i+1]] {
			if int(j) >= owned {
				used[int(j)-owned], found = true, true
			}
		}
		if found {
			rows = append(rows, int32(i))
		}
	}
	return rows, used
}

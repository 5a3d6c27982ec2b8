package cpu

import (
	"math"
	"slices"

	"github.com/amgsrv/amgsrv/internal/backend"
)

// accumulator gathers one row of a product at a time (Gustavson 1978).
type accumulator struct {
	slot []int32 // per column: 1 + its place in col, or 0
	col  []int32
	val  []float64
	keys []uint64
	// The finished rows of the present chunk.
	outCol []int32
	outVal []float64
}

func (d *Device) Multiply(ma, mb backend.Matrix, how backend.Multiplication) backend.Matrix {
	a, b := d.csr(ma), d.csr(mb)
	if how.Keep == 0 {
		checkProductSize(&a, &b)
	}
	scale, self := view[float64](d, how.Scale), view[float64](d, how.Self)
	shape := backend.Matrix{Rows: ma.Rows, Cols: mb.Cols, BR: ma.BR, BC: mb.BC}
	area := shape.Area()

	grain := min(rowGrain, max(16, ma.Rows/256))
	counts := make([]int32, ma.Rows)
	pieces := make([]csr, chunks(ma.Rows, grain))
	workers := make([]*accumulator, d.team.size)
	d.team.each(ma.Rows, grain, func(lo, hi, worker int) {
		if workers[worker] == nil {
			workers[worker] = &accumulator{slot: make([]int32, mb.Cols)}
		}
		acc := workers[worker]
		acc.outCol, acc.outVal = acc.outCol[:0], acc.outVal[:0]
		for i := lo; i < hi; i++ {
			switch {
			case !ma.Scalar() || !mb.Scalar():
				acc.addBlockRow(&a, &b, i, ma.BR, ma.BC, mb.BC)
			case scale != nil:
				acc.addWeightedRow(&a, &b, i, scale[i], self[i])
			default:
				col, val := a.row(i)
				for k, j := range col {
					acc.add(&b, j, val[k])
				}
			}
			before := len(acc.outCol)
			if how.Keep > 0 {
				acc.emitLargest(int32(i), how.Keep, how.Drop)
			} else {
				acc.emitSorted(area)
			}
			counts[i] = int32(len(acc.outCol) - before)
			acc.reset()
		}
		pieces[lo/grain] = csr{col: slices.Clone(acc.outCol), val: slices.Clone(acc.outVal)}
	})

	result, c := d.shape(shape, func(i int) int { return int(counts[i]) })
	d.team.each(ma.Rows, grain, func(lo, _, _ int) {
		copy(c.col[c.ptr[lo]:], pieces[lo/grain].col)
		copy(c.val[int(c.ptr[lo])*area:], pieces[lo/grain].val)
	})
	return result
}

// checkProductSize refuses early what is certain to be too large: a row of a b is at least as
// long as the longest row of b that it draws on.
func checkProductSize(a, b *csr) {
	longest := int32(0)
	for j := range len(b.ptr) - 1 {
		longest = max(longest, b.ptr[j+1]-b.ptr[j])
	}
	if int64(longest)*int64(len(a.ptr)) <= backend.MaxEntries {
		return
	}
	least := int64(0)
	for i := range len(a.ptr) - 1 {
		n := int32(0)
		for _, j := range a.col[a.ptr[i]:a.ptr[i+1]] {
			n = max(n, b.ptr[j+1]-b.ptr[j])
		}
		least += int64(n)
	}
	backend.CheckCount(least)
}

// add adds w times row j of the scalar matrix b.
func (acc *accumulator) add(b *csr, j int32, w float64) {
	lo, hi := b.ptr[j], b.ptr[j+1]
	val := b.val[lo:hi]
	for e, c := range b.col[lo:hi] {
		if s := acc.slot[c]; s != 0 {
			acc.val[s-1] += w * val[e]
			continue
		}
		acc.col, acc.val = append(acc.col, c), append(acc.val, w*val[e])
		acc.slot[c] = int32(len(acc.col))
	}
}

func (acc *accumulator) addWeightedRow(a, b *csr, i int, scale, self float64) {
	col, val := a.row(i)
	for k, j := range col {
		w := scale * val[k]
		if int(j) == i {
			w = self
		}
		if w != 0 {
			acc.add(b, j, w)
		}
	}
}

// addBlockRow adds row i of a b, for blocks of m × inner and inner × n.
func (acc *accumulator) addBlockRow(a, b *csr, i, m, inner, n int) {
	for k := a.ptr[i]; k < a.ptr[i+1]; k++ {
		left, j := a.block(k), a.col[k]
		for e := b.ptr[j]; e < b.ptr[j+1]; e++ {
			c := b.col[e]
			if acc.slot[c] == 0 {
				acc.col, acc.val = append(acc.col, c), append(acc.val, make([]float64, m*n)...)
				acc.slot[c] = int32(len(acc.col))
			}
			addProduct(acc.val[int(acc.slot[c]-1)*m*n:], left, b.block(e), m, inner, n)
		}
	}
}

// addProduct adds a b to c, for dense a of m × inner and b of inner × n.
func addProduct(c, a, b []float64, m, inner, n int) {
	for r := range m {
		out, left := c[r*n:][:n], a[r*inner:][:inner]
		k := 0
		for ; k+3 <= inner; k += 3 {
			w0, w1, w2 := left[k], left[k+1], left[k+2]
			b0, b1, b2 := b[k*n:][:n], b[(k+1)*n:][:n], b[(k+2)*n:][:n]
			for j := range out {
				out[j] += w0*b0[j] + w1*b1[j] + w2*b2[j]
			}
		}
		for ; k < inner; k++ {
			for j, v := range b[k*n:][:n] {
				out[j] += left[k] * v
			}
		}
	}
}

func (acc *accumulator) emitSorted(area int) {
	slices.Sort(acc.col)
	acc.outCol = append(acc.outCol, acc.col...)
	for _, c := range acc.col {
		if s := int(acc.slot[c]) - 1; area == 1 {
			acc.outVal = append(acc.outVal, acc.val[s])
		} else {
			acc.outVal = append(acc.outVal, acc.val[s*area:][:area]...)
		}
	}
}

func (acc *accumulator) emitLargest(row int32, keep int, drop float64) {
	acc.keys = acc.keys[:0]
	total, kept := 0.0, 0.0
	for s, v := range acc.val {
		total += v
		acc.keys = append(acc.keys, backend.TruncationKey(math.Float32bits(float32(math.Abs(v))), row, acc.col[s]))
	}
	first := len(acc.outVal)
	var least float32
	for n := range min(keep, len(acc.keys)) {
		best := 0
		for s, key := range acc.keys {
			if key > acc.keys[best] {
				best = s
			}
		}
		size := math.Float32frombits(uint32(acc.keys[best] >> 32))
		if n == 0 {
			least = size * float32(drop)
		}
		if size == 0 || size < least {
			break
		}
		acc.keys[best] = 0
		kept += acc.val[best]
		acc.outCol, acc.outVal = append(acc.outCol, acc.col[best]), append(acc.outVal, acc.val[best])
	}
	if kept != 0 {
		for k := first; k < len(acc.outVal); k++ {
			acc.outVal[k] *= total / kept
		}
	}
}

func (acc *accumulator) reset() {
	for _, c := range acc.col {
		acc.slot[c] = 0
	}
	acc.col, acc.val = acc.col[:0], acc.val[:0]
}

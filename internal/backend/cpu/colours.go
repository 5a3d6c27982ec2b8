package cpu

import (
	"math"
	"math/bits"
	"slices"
	"sync/atomic"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/backend/cpu/simd"
)

// The kernels of the smoothers that take one colour of rows at a time.

func (d *Device) Colour(nextKeys, keys backend.Buffer, m backend.Matrix, pending backend.Buffer, round int) {
	a, next, key, flag := d.csr(m), view[int32](d, nextKeys), view[int32](d, keys), view[int32](d, pending)
	d.team.rows(m.Rows, func(i int) {
		own := uint32(key[i])
		if own == backend.Isolated {
			own = backend.Coarse
		}
		next[i] = int32(own)
		if !backend.Undecided(own) {
			return
		}
		taken := uint64(0)
		for _, j := range a.col[a.ptr[i]:a.ptr[i+1]] {
			switch other := uint32(key[j]); {
			case other >= backend.Coarse:
				taken |= 1 << (other - backend.Coarse)
			case other == backend.Isolated:
				taken |= 1
			case other > own:
				atomic.StoreInt32(&flag[0], int32(round))
				return
			}
		}
		next[i] = int32(backend.Coarse | uint32(min(bits.TrailingZeros64(^taken), backend.MaxColours-1)))
	})
}

func (d *Device) SelectRows(m backend.Matrix, rows backend.Buffer) backend.Matrix {
	a, index := d.csr(m), view[int32](d, rows)
	m.Rows = len(index)
	result, s := d.shape(m, func(k int) int { return int(a.ptr[index[k]+1] - a.ptr[index[k]]) })
	d.team.rows(len(index), func(k int) {
		col, val := a.row(int(index[k]))
		toCol, toVal := s.row(k)
		copy(toCol, col)
		copy(toVal, val)
	})
	return result
}

func (d *Device) Pivots(inverses backend.Buffer, m backend.Matrix, keys, rows backend.Buffer, floor float64, definite bool) {
	a, n, inverse, key, index := d.csr(m), m.BR, view[float64](d, inverses), view[int32](d, keys), view[int32](d, rows)
	d.team.each(len(index), rowGrain, func(lo, hi, _ int) {
		sum, half, inverter := make([]float64, a.area), make([]float64, a.area), new(inverter)
		for _, i := range index[lo:hi] {
			clear(sum)
			for k := a.ptr[i]; k < a.ptr[i+1]; k++ {
				j := a.col[k]
				if int(j) >= m.Rows || key[j] >= key[i] {
					continue
				}
				if back := slices.Index(a.col[a.ptr[j]:a.ptr[j+1]], i); back >= 0 {
					clear(half)
					addProduct(half, a.block(k), inverse[int(j)*a.area:], n, n, n)
					addProduct(sum, half, a.block(a.ptr[j]+int32(back)), n, n, n)
				}
			}
			pivot, diagonal := inverse[int(i)*a.area:][:a.area], a.diagonalBlock(int(i))
			for e, v := range diagonal {
				pivot[e] = v - sum[e]
			}
			if definite {
				invertDefinitePivot(pivot, diagonal, sum, n, floor)
			} else if !inverter.invert(pivot, n, floor) && sumOfMagnitudes(diagonal) > 0 || hasGrown(pivot, diagonal, n) {
				copy(pivot, diagonal)
				inverter.invert(pivot, n, floor)
			}
		}
	})
}

// invertDefinitePivot inverts pivot = diagonal − sum, or the diagonal if the sum takes too much of it.
func invertDefinitePivot(pivot, diagonal, sum []float64, n int, floor float64) {
	for e := 0; e < n*n; e += n + 1 {
		if !(sum[e]*math.Copysign(1, diagonal[e]) <= math.Abs(diagonal[e])/3) {
			copy(pivot, diagonal)
		}
	}
	invert(pivot, n, floor)
}

// hasGrown reports whether the trace of inverse × diagonal is out of bounds.
func hasGrown(inverse, diagonal []float64, n int) bool {
	trace := 0.0
	for r := range n {
		for c := range n {
			trace += inverse[r*n+c] * diagonal[c*n+r]
		}
	}
	return !(trace >= 0 && trace <= backend.MostPivotGrowth)
}

func (d *Device) Relax(x, u, diag, b, t, rows backend.Buffer, size int) {
	if x.Kind == backend.Float32 {
		relax[float32](d, [5]backend.Buffer{x, u, diag, b, t}, rows, size)
	} else {
		relax[float64](d, [5]backend.Buffer{x, u, diag, b, t}, rows, size)
	}
}

func relax[W simd.Float](d *Device, v [5]backend.Buffer, rows backend.Buffer, n int) {
	x, u, diag, b, t := view[W](d, v[0]), view[W](d, v[1]), view[W](d, v[2]), view[W](d, v[3]), view[W](d, v[4])
	index := view[int32](d, rows)
	loop := relaxBlocks[W]
	if n == 2 {
		loop = relaxPairs[W]
	}
	d.do(d.team.job(len(index), rowGrain, func(lo, hi, _ int) {
		part := t
		if t != nil {
			part = t[lo*n:]
		}
		loop(x, u, diag[lo*n*n:], b, part, index[lo:hi], n)
	}))
}

func relaxBlocks[W simd.Float](x, u, diag, b, t []W, rows []int32, n int) {
	var memory [backend.MaxBlock]W
	defect := memory[:n]
	for k, i := range rows {
		first := int(i) * n
		for c := range defect {
			var v W
			if b != nil {
				v = b[first+c]
			}
			if t != nil {
				v -= t[k*n+c]
			}
			defect[c] = v
		}
		for r := first; r < first+n; r++ {
			var sum W
			if u != nil {
				sum = u[r]
			}
			for c, entry := range diag[(k*n+r-first)*n:][:n] {
				sum += entry * defect[c]
			}
			x[r] = sum
		}
	}
}

// relaxPairs is relaxBlocks for 2 × 2, where loops would cost more than the sums.
func relaxPairs[W simd.Float](x, u, diag, b, t []W, rows []int32, _ int) {
	for k, row := range rows {
		var d0, d1, s0, s1 W
		i := 2 * int(row)
		if b != nil {
			d0, d1 = b[i], b[i+1]
		}
		if t != nil {
			d0, d1 = d0-t[2*k], d1-t[2*k+1]
		}
		if u != nil {
			s0, s1 = u[i], u[i+1]
		}
		m := (*[4]W)(diag[4*k:])
		x[i], x[i+1] = s0+m[0]*d0+m[1]*d1, s1+m[2]*d0+m[3]*d1
	}
}

func (d *Device) SelectPortions(m backend.Matrix, rows, starts backend.Buffer) (backend.Matrix, []backend.Portion) {
	s, start := d.SelectRows(m, rows), view[int32](d, starts)
	ptr, portions := view[int32](d, s.Ptr), make([]backend.Portion, len(start)-1)
	for k := range portions {
		part := backend.Matrix{Cols: s.Cols, Col: s.Col.Slice(int(ptr[start[k]]), int(ptr[start[k+1]]))}
		portions[k] = backend.Portion{Entries: part.NNZ(), Columns: d.Occurring(part, 0)}
	}
	return s, portions
}

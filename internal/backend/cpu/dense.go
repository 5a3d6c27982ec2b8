package cpu

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/amgsrv/amgsrv/internal/backend"
)

func (d *Device) Invert(a backend.Matrix, floor, most float64) (inverse backend.Matrix, ok bool) {
	n := a.Rows * a.BR
	scalar := d.Expand(a)
	defer scalar.Free(d)
	from, to, val := view[int32](d, scalar.Ptr), view[int32](d, scalar.Col), view[float64](d, scalar.Val)
	inverse = backend.Matrix{Rows: n, Cols: n, BR: 1, BC: 1, Longest: n,
		Ptr: backend.Zeros(d, backend.Int32, n+1), Col: d.Alloc(backend.Int32, n*n), Val: backend.Zeros(d, backend.Float64, n*n)}
	ptr, col, x := view[int32](d, inverse.Ptr), view[int32](d, inverse.Col), view[float64](d, inverse.Val)
	diagonal := make([]float64, n)
	for i := range n {
		for k := from[i]; k < from[i+1]; k++ {
			x[i*n+int(to[k])] = val[k]
		}
		for j := range n {
			col[i*n+j] = int32(j)
		}
		ptr[i+1], diagonal[i] = int32((i+1)*n), x[i*n+i]
	}
	for p := range n {
		row := x[p*n:][:n]
		pivot := row[p]
		row[p] = 1
		floats.Scale(1/pivot, row)
		for i := range n {
			if factor := x[i*n+p]; i != p {
				x[i*n+p] = 0
				floats.AddScaled(x[i*n:][:n], -factor, row)
			}
		}
	}
	for i := range n {
		one := 0.0
		for k := from[i]; k < from[i+1]; k++ {
			one += val[k] * x[int(to[k])*n+i]
		}
		if gain := diagonal[i] * x[i*n+i]; !(math.Abs(diagonal[i]) > floor && gain > 0 && gain < most && math.Abs(one-1) < backend.InverseWithin) {
			return inverse, false
		}
	}
	return inverse, true
}

package cpu

import (
	"cmp"
	"math"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/backend/cpu/simd"
)

// Abridge keeps the rows' sums for Differences. The reading Rough is Plain here.
func (d *Device) Abridge(short, a *backend.Operator, also backend.Abridging) {
	switch {
	case a.Val.Kind == backend.Float32 && a.Scalar() && also.Inverse.Present():
		abridge(d, a, view[float32](d, a.Val), nil, nil, also)
	case a.Val.Kind == backend.Float32:
	case !a.Scalar():
		d.Combine(backend.Sum(short.Val, backend.Times(1, a.Val)))
	default:
		if !short.Extras[0].Present() {
			short.Extras[0] = d.Alloc(backend.Float32, a.Rows)
		}
		abridge(d, a, view[float64](d, a.Val), view[float32](d, short.Val), view[float32](d, short.Extras[0]), also)
	}
}

// abridge passes once over a scalar matrix's rows. narrow and sums may be nil.
func abridge[V simd.Float](d *Device, a *backend.Operator, val []V, narrow, sums []float32, also backend.Abridging) {
	ptr, col, weights, inverse := view[int32](d, a.Ptr), view[int32](d, a.Col), view[float64](d, also.Weights), view[float32](d, also.Inverse)
	sliced := isSliced(a)
	d.team.each(a.Rows, rowGrain, func(lo, hi, _ int) {
		for i := lo; i < hi; i++ {
			var first, end int
			stride := simd.Lanes
			if sliced {
				first, end = int(ptr[i/simd.Lanes])+i%simd.Lanes, int(ptr[i/simd.Lanes+1])
			} else {
				first, end, stride = int(ptr[i]), int(ptr[i+1]), 1
			}
			var sum, size, pivot float64
			var largest uint64 // magnitudes compare as their bits do
			for k := first; k < end; k += stride {
				v := float64(val[k])
				sum, size, largest = sum+v, size+math.Abs(v), max(largest, math.Float64bits(v)<<1)
				if int(col[k]) == i {
					pivot = v
				}
			}
			if sums != nil {
				sums[i] = float32(sum)
			}
			if weights != nil {
				weights[i] = 1 / cmp.Or(math.Float64frombits(largest>>1), 1)
			}
			switch {
			case inverse == nil:
			case size <= also.Floor:
				inverse[i] = 0
			case pivot < 0:
				inverse[i] = float32(-1 / size)
			default:
				inverse[i] = float32(1 / size)
			}
		}
		if from, to := lo, hi; narrow != nil {
			if sliced {
				from, to = lo/simd.Lanes, chunks(hi, simd.Lanes)
			}
			into := narrow[ptr[from]:ptr[to]]
			for k, v := range val[ptr[from]:ptr[to]] {
				into[k] = float32(v)
			}
		}
	})
}

// differences returns the loop of that reading for the rows [lo, hi).
func (d *Device) differences(a *packed[float32, float32, float32], sums []float32) func(t, x []float32, lo, hi int) {
	loop := d.kernels.RowsDifferences
	if a.sliced {
		loop = d.kernels.SlicedDifferences
	}
	return func(t, x []float32, lo, hi int) { loop(t, a.offsets(lo, hi), a.col, a.val, x, x[lo:hi], sums[lo:hi]) }
}

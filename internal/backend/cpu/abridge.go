package cpu

import (
	"math"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/backend/cpu/simd"
)

// Abridge keeps the rows' sums for Differences. The reading Rough is Plain here.
func (d *Device) Abridge(short, a *backend.Operator, also backend.Abridging) {
	inverse := view[float32](d, also.Inverse)
	switch {
	case a.Val.Kind == backend.Float32 && a.Scalar() && inverse != nil:
		rows := packedRowsOf[float32](d, a)
		d.team.each(a.Rows, rowGrain, func(lo, hi, _ int) {
			for i := lo; i < hi; i++ {
				inverse[i] = rows.invert(i, rows.size(i), also.Floor)
			}
		})
	case a.Val.Kind == backend.Float32:
	case !a.Scalar():
		d.Combine(backend.Sum(short.Val, backend.Times(1, a.Val)))
	default:
		if !short.Extras[0].Present() {
			short.Extras[0] = d.Alloc(backend.Float32, a.Rows)
		}
		rows := packedRowsOf[float64](d, a)
		d.refill(a, backend.Refilling{Scale: 1, Short: short, Weights: also.Weights}, func(f *simd.Refiller, lo, hi int) {
			for i := lo; i < hi && inverse != nil; i++ {
				inverse[i] = rows.invert(i, f.Sizes[i-lo], also.Floor)
			}
		})
	}
}

// packedRows is a view of a scalar operator, row by row.
type packedRows[V simd.Float] struct {
	ptr, col []int32
	val      []V
	sliced   bool
}

func packedRowsOf[V simd.Float](d *Device, a *backend.Operator) *packedRows[V] {
	return &packedRows[V]{view[int32](d, a.Ptr), view[int32](d, a.Col), view[V](d, a.Val), isSliced(a)}
}

// places returns where the entries of row i are, with any filling.
func (a *packedRows[V]) places(i int) (first, end, stride int) {
	if a.sliced {
		return int(a.ptr[i/simd.Lanes]) + i%simd.Lanes, int(a.ptr[i/simd.Lanes+1]), simd.Lanes
	}
	return int(a.ptr[i]), int(a.ptr[i+1]), 1
}

// size returns the sum of the magnitudes of row i.
func (a *packedRows[V]) size(i int) (size float64) {
	first, end, stride := a.places(i)
	for k, val := first, a.val[:end]; k < len(val); k += stride {
		size += math.Abs(float64(val[k]))
	}
	return size
}

// invert returns 1 over the size of row i with the sign of its diagonal, or 0 if the size is within floor.
func (a *packedRows[V]) invert(i int, size, floor float64) float32 {
	if size <= floor {
		return 0
	}
	first, end, stride := a.places(i)
	for k, col := first, a.col[:end]; k < len(col); k += stride {
		if int(col[k]) == i {
			if a.val[k] < 0 {
				size = -size
			}
			break
		}
	}
	return float32(1 / size)
}

// differences returns the loop of that reading for the rows [lo, hi).
func (d *Device) differences(a *packed[float32, float32, float32], sums []float32) func(t, x []float32, lo, hi int) {
	loop := d.kernels.RowsDifferences
	if a.sliced {
		loop = d.kernels.SlicedDifferences
	}
	return func(t, x []float32, lo, hi int) { loop(t, a.offsets(lo, hi), a.col, a.val, x, x[lo:hi], sums[lo:hi]) }
}

package cpu

import (
	"math"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/backend/cpu/simd"
)

func (d *Device) Refill(a *backend.Operator, r backend.Refilling) backend.Drift {
	return d.refill(a, r, func(f *simd.Refiller, lo, _ int) {
		if r.Inverse.Kind == backend.Float32 {
			followInverse(view[float32](d, r.Inverse), view[float32](d, r.FirstInverse), f.Decline, lo, a.Area())
		} else if r.Inverse.Present() {
			followInverse(view[float64](d, r.Inverse), view[float64](d, r.FirstInverse), f.Decline, lo, a.Area())
		}
	})
}

// refill leaves r's Inverse to after, which gets the results of the rows [lo, hi). Without Values, Sizes may be absent.
func (d *Device) refill(a *backend.Operator, r backend.Refilling, after func(f *simd.Refiller, lo, hi int)) (drift backend.Drift) {
	start, ptr, sizes, weights := view[int32](d, a.Ptr), view[int32](d, rowOffsets(a)), view[float64](d, r.Sizes), view[float64](d, r.Weights)
	all := simd.Refiller{Values: view[float64](d, r.Values), Scale: r.Scale, Val: view[float64](d, a.Val), Narrow: view[float32](d, r.Copy)}
	var sums []float32
	if r.Short != nil {
		all.Narrow, sums = view[float32](d, r.Short.Val), view[float32](d, r.Short.Extras[0])
	}
	parts := make([]backend.Drift, chunks(a.Rows, rowGrain))
	d.team.each(a.Rows, rowGrain, func(lo, hi, thread int) {
		w := &d.workers[thread]
		f, done := &w.refiller, 0
		*f = all
		if f.Offsets, f.Decline, f.Sizes = ptr[lo:], w.wide[0][:hi-lo], w.wide[1][:]; sizes != nil {
			f.Sizes = sizes[lo:]
		}
		if weights != nil {
			f.Weights = weights[lo*a.BR:]
		}
		if sums != nil {
			f.Sums = sums[lo:]
		}
		f.Begin()
		if isSliced(a) {
			first, end := lo/simd.Lanes, lo/simd.Lanes
			for end < hi/simd.Lanes && int(ptr[(end+1)*simd.Lanes-1])+int(start[end+1]-start[end])/simd.Lanes <= int(ptr[a.Rows]) {
				end++
			}
			f.Start, done = start[first:end+1], (end-first)*simd.Lanes
			d.kernels.Refill(f)
			f.Start = start[first:]
		}
		for k := done; k < hi-lo; k++ {
			at, stride := int(ptr[lo+k])*a.Area(), a.Area()
			if isSliced(a) {
				at, stride = int(start[(lo+k)/simd.Lanes])+k%simd.Lanes, simd.Lanes
			}
			refillRow(f, &r, k, a.BR, at, stride)
		}
		parts[lo/rowGrain] = f.Drift()
		after(f, lo, hi)
	})
	for _, part := range parts {
		drift.Merge(part)
	}
	return drift
}

// refillRow takes the i-th row of blocks of size n, which are packed from at on, stride apart.
func refillRow(f *simd.Refiller, how *backend.Refilling, i, n, at, stride int) {
	first, blocks, whole := int(f.Offsets[i])*n*n, int(f.Offsets[i+1]-f.Offsets[i]), 0.0
	val, scale := f.Val, f.Scale
	for r := range n {
		source, from, step := f.Values, first+r*n, n*n
		if !how.Values.Present() {
			source, from, step = val, at+r*n, stride
		} else if how.Expanded {
			from, step = first+r*n*blocks, n
		}
		var row simd.Row
		if n == 3 && blocks > 0 {
			row = refillTriples(val[at+r*n:], source[from:], blocks, step, scale)
		} else {
			for k := range blocks {
				for c, v := range source[from+k*step:][:n] {
					val[at+k*stride+r*n+c], row = scale*v, row.Add(scale*v)
				}
			}
		}
		f.Tally(i*n+r, row)
		whole += row.Size
	}
	if f.Narrow != nil && stride == n*n {
		to := f.Narrow[at:][:blocks*stride]
		for k, v := range val[at:][:len(to)] {
			to[k] = float32(v)
		}
	} else if f.Narrow != nil {
		end := int(f.Start[i/simd.Lanes+1]) // with the filling, as a new copy has none yet
		for k := at; k < end; k += stride {
			f.Narrow[k] = float32(val[k])
		}
	}
	if !how.Values.Present() {
		f.Sizes[i] = whole
	}
	f.Compare(i, whole)
}

// refillTriples is refillRow's inner loop for one row of 3 × 3 blocks, with sums that do not wait for each other.
func refillTriples(val, source []float64, blocks, step int, scale float64) (row simd.Row) {
	var sum, size, sign float64
	var largest uint64 // magnitudes compare as their bits do
	for k := range blocks {
		from, to := (*[3]float64)(source[k*step:]), (*[3]float64)(val[9*k:])
		a, b, c := scale*from[0], scale*from[1], scale*from[2]
		x, y, z := math.Abs(a), math.Abs(b), math.Abs(c)
		to[0], to[1], to[2] = a, b, c
		sum, size, sign = sum+(a+b+c), size+(x+y+z), sign+(a*x+b*y+c*z)
		largest = max(largest, max(math.Float64bits(x), math.Float64bits(y), math.Float64bits(z)))
	}
	return simd.Row{Sum: sum, Size: size, Sign: sign, Largest: math.Float64frombits(largest)}
}

func followInverse[T simd.Float](inverse, first []T, decline []float64, lo, area int) {
	inverse, first = inverse[lo*area:], first[lo*area:]
	if area == 1 {
		for k, ratio := range decline {
			inverse[k] = T(ratio * float64(first[k]))
		}
		return
	}
	for k, ratio := range decline {
		for e := k * area; e < (k+1)*area; e++ {
			inverse[e] = T(ratio * float64(first[e]))
		}
	}
}

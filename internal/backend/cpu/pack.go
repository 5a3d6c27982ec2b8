package cpu

import (
	"cmp"
	"math"
	"slices"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/backend/cpu/simd"
)

// An operator is in sliced ELL (see simd.Products) if each row has a lane to itself, so that its
// Shift is 0; its Ptr then holds the slices' offsets, and after them the rows' in CSR. Otherwise it
// is in block CSR, and all lanes share a row.
const sharedRows = 3

// rowOverhead is about what CSR loses on each row to its end and its sum across lanes, in entries.
const rowOverhead = 8

func isSliced(a *backend.Operator) bool { return a.Shift != sharedRows }

// rowOffsets returns the Ptr of the matrix that was packed.
func rowOffsets(a *backend.Operator) backend.Buffer {
	return a.Ptr.Slice(a.Ptr.Len-a.Rows-1, a.Ptr.Len)
}

// Pack slices a scalar matrix, unless its rows are so uneven that the filling would cost more.
func (d *Device) Pack(a backend.Matrix, kind backend.Kind, _ int) *backend.Operator {
	op := &backend.Operator{Matrix: a}
	d.packPattern(op)
	switch {
	case !isSliced(op):
		op.Val = backend.Converted(d, a.Val, kind)
	case kind == backend.Float32:
		op.Val = interleave[float32](d, a, op.Ptr, view[float64](d, a.Val), 0)
	default:
		op.Val = interleave[float64](d, a, op.Ptr, view[float64](d, a.Val), 0)
	}
	return op
}

// packPattern replaces the pattern that op has borrowed with a packed one of its own.
func (d *Device) packPattern(op *backend.Operator) {
	a := op.Matrix
	if a.Scalar() {
		ptr := view[int32](d, a.Ptr)
		count := chunks(a.Rows, simd.Lanes) + 1
		starts, start := fresh[int32](d, count+len(ptr))
		filled := d.runningSums(start[:count], func(s int) int {
			longest := int32(0)
			for i := s * simd.Lanes; i < min((s+1)*simd.Lanes, a.Rows); i++ {
				longest = max(longest, ptr[i+1]-ptr[i])
			}
			return min(int(longest)*simd.Lanes, backend.MaxEntries+1)
		})
		if filled <= int64(min(a.NNZ()+rowOverhead*a.Rows, backend.MaxEntries)) {
			op.Ptr, op.Col = starts, interleave[int32](d, a, starts, view[int32](d, a.Col), -1)
			d.Copy(rowOffsets(op), a.Ptr)
			return
		}
		d.Free(starts)
	}
	padded, col := fresh[int32](d, a.NNZ()+simd.Lanes)
	copy(col[a.NNZ():], slices.Repeat([]int32{-1}, simd.Lanes))
	op.Shift, op.Ptr, op.Col = sharedRows, d.clone(a.Ptr), padded.Slice(0, a.NNZ())
	d.Copy(op.Col, a.Col)
}

// interleave returns the columns or the values of a in the order of its slices.
func interleave[T, S backend.Element](d *Device, a backend.Matrix, starts backend.Buffer, from []S, filling T) backend.Buffer {
	ptr, start := view[int32](d, a.Ptr), view[int32](d, starts)[:chunks(a.Rows, simd.Lanes)+1]
	result, to := fresh[T](d, int(start[len(start)-1]))
	d.team.each(len(start)-1, rowGrain/simd.Lanes, func(lo, hi, _ int) {
		for s := lo; s < hi; s++ {
			first := s * simd.Lanes
			fillSlice(to[start[s]:start[s+1]], from, ptr[first:min(first+simd.Lanes+1, len(ptr))], filling)
		}
	})
	return result
}

func fillSlice[T, S backend.Element](slice []T, from []S, ptr []int32, filling T) {
	if int(ptr[len(ptr)-1]-ptr[0]) < len(slice) {
		for k := range slice {
			slice[k] = filling
		}
	}
	for lane := range len(ptr) - 1 {
		for k, v := range from[ptr[lane]:ptr[lane+1]] {
			slice[k*simd.Lanes+lane] = T(v)
		}
	}
}

func (d *Device) Unpack(a *backend.Operator) backend.Matrix {
	m := a.Matrix
	m.Ptr = d.clone(rowOffsets(a))
	switch {
	case !isSliced(a):
		if m.Col = d.clone(a.Col); a.Val.Present() {
			m.Val = backend.Converted(d, a.Val, backend.Float64)
		}
		return m
	case !a.Val.Present():
	case a.Val.Kind == backend.Float32:
		m.Val = unslice[float64](d, a, view[float32](d, a.Val))
	default:
		m.Val = unslice[float64](d, a, view[float64](d, a.Val))
	}
	m.Col = unslice[int32](d, a, view[int32](d, a.Col))
	return m
}

// unslice is the inverse of interleave.
func unslice[T, S backend.Element](d *Device, a *backend.Operator, from []S) backend.Buffer {
	start, ptr := view[int32](d, a.Ptr), view[int32](d, rowOffsets(a))
	result, to := fresh[T](d, int(ptr[a.Rows]))
	d.team.each(a.Rows, rowGrain, func(lo, hi, _ int) {
		for i := lo; i < hi; i++ {
			row, at := to[ptr[i]:ptr[i+1]], int(start[i/simd.Lanes])+i%simd.Lanes
			for k := range row {
				row[k] = T(from[at+k*simd.Lanes])
			}
		}
	})
	return result
}

func (d *Device) RowWeights(op *backend.Operator) backend.Buffer {
	a := d.csr(op.Matrix)
	weights, w := fresh[float64](d, op.Rows*op.BR)
	d.team.rows(len(w), func(i int) {
		// Magnitudes compare as their bits do.
		largest := uint64(0)
		if isSliced(op) {
			for k := int(a.ptr[i/simd.Lanes]) + i%simd.Lanes; k < int(a.ptr[i/simd.Lanes+1]); k += simd.Lanes {
				largest = max(largest, math.Float64bits(a.val[k])<<1)
			}
		} else {
			_, val := a.row(i / op.BR)
			for at := i % op.BR * op.BC; at < len(val); at += a.area {
				for _, v := range val[at : at+op.BC] {
					largest = max(largest, math.Float64bits(v)<<1)
				}
			}
		}
		w[i] = 1 / cmp.Or(math.Float64frombits(largest>>1), 1)
	})
	return weights
}

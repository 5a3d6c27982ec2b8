package cpu

import (
	"cmp"
	"math"
	"slices"

	"github.com/amgsrv/amgsrv/internal/backend"
)

const entryGrain = 16 * rowGrain

func (d *Device) Localise(dst, src backend.Buffer, lo, hi, shift int64, from, to backend.Buffer) {
	local, keys, values := view[int32](d, dst), view[int64](d, from), view[int32](d, to)
	d.team.each(src.Len, entryGrain, func(first, end, _ int) {
		if src.Kind == backend.Int64 {
			localise(local[first:end], view[int64](d, src)[first:end], lo, hi, shift, keys, values)
		} else {
			localise(local[first:end], view[int32](d, src)[first:end], lo, hi, shift, keys, values)
		}
	})
}

func localise[I int32 | int64](dst []int32, src []I, lo, hi, shift int64, keys []int64, values []int32) {
	for k, c := range src[:len(dst)] {
		if uint64(int64(c)-lo) < uint64(hi-lo) {
			dst[k] = int32(int64(c) + shift)
		} else if at, found := slices.BinarySearch(keys, int64(c)); found {
			dst[k] = values[at]
		} else {
			dst[k] = -1
		}
	}
}

func (d *Device) Outside(indices backend.Buffer, lo, hi int64) []int64 {
	if indices.Kind == backend.Int64 {
		return outside(view[int64](d, indices), lo, hi)
	}
	return outside(view[int32](d, indices), lo, hi)
}

func outside[I int32 | int64](indices []I, lo, hi int64) (found []int64) {
	for _, c := range indices {
		if uint64(int64(c)-lo) >= uint64(hi-lo) && c >= 0 {
			found = append(found, int64(c))
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// examine merges what look finds in each chunk of n items. It must set only a chunk's first fault.
func (d *Device) examine(n, grain int, look func(f *backend.Findings, lo, hi int)) backend.Findings {
	all, parts := backend.Findings{Fault: -1}, make([]backend.Findings, chunks(n, grain))
	d.team.each(n, grain, func(lo, hi, _ int) {
		f := backend.Findings{Fault: -1}
		look(&f, lo, hi)
		parts[lo/grain] = f
	})
	for _, f := range parts {
		if all.Fault < 0 {
			all.Fault = f.Fault
		}
		all.Longest, all.Unsorted, all.Nonzero = max(all.Longest, f.Longest), all.Unsorted || f.Unsorted, all.Nonzero || f.Nonzero
		all.Below, all.Above = all.Below || f.Below, all.Above || f.Above
	}
	return all
}

func (d *Device) ExamineOffsets(offsets backend.Buffer) backend.Findings {
	ptr := view[int32](d, offsets)
	return d.examine(len(ptr)-1, entryGrain, func(f *backend.Findings, lo, hi int) {
		for i := hi - 1; i >= lo; i-- {
			if f.Longest = max(f.Longest, int(ptr[i+1])-int(ptr[i])); ptr[i+1] < ptr[i] {
				f.Fault = i
			}
		}
	})
}

func (d *Device) ExamineColumns(m backend.Matrix) backend.Findings {
	a := d.csr(m)
	return d.examine(m.Rows, rowGrain, func(f *backend.Findings, lo, hi int) {
		for i := lo; i < hi; i++ {
			col := a.columns(i)
			if len(col) == 0 {
				continue
			}
			least, most, falls := col[0], col[0], 0
			for k, j := range col[1:] {
				least, most, falls = min(least, j), max(most, j), falls|one(j <= col[k])
			}
			if f.Fault < 0 && (least < 0 || int(most) >= m.Cols) {
				f.Fault = int(a.ptr[i]) + slices.IndexFunc(col, func(j int32) bool { return j < 0 || int(j) >= m.Cols })
			}
			f.Unsorted, f.Below, f.Above = f.Unsorted || falls != 0, f.Below || int(least) < i, f.Above || int(most) > i
		}
	})
}

func (d *Device) ExamineValues(values backend.Buffer) backend.Findings {
	val := view[float64](d, values)
	return d.examine(len(val), entryGrain, func(f *backend.Findings, lo, hi int) {
		sum, _ := d.kernels.Magnitudes(val[lo:hi])
		if f.Nonzero = sum != 0; !(sum <= math.MaxFloat64) { // some value is not finite, or the sum has overflowed
			if k := slices.IndexFunc(val[lo:hi], func(v float64) bool { return !(math.Abs(v) <= math.MaxFloat64) }); k >= 0 {
				f.Fault = lo + k
			}
		}
	})
}

func (d *Device) Sort(m backend.Matrix) (backend.Matrix, backend.Origin) {
	a, o := d.csr(m), backend.Origin{Index: d.Alloc(backend.Int32, m.NNZ())}
	index := view[int32](d, o.Index)
	firstOfItsColumn := func(i int, k int32) bool { return k == a.ptr[i] || a.col[index[k]] != a.col[index[k-1]] }
	sorted := m
	sorted.Val, sorted.Ptr = backend.Buffer{}, d.offsets(m.Rows, func(i int) (distinct int) {
		row := index[a.ptr[i]:a.ptr[i+1]]
		for k := range row {
			row[k] = a.ptr[i] + int32(k)
		}
		slices.SortStableFunc(row, func(x, y int32) int { return cmp.Compare(a.col[x], a.col[y]) })
		for k := a.ptr[i]; k < a.ptr[i+1]; k++ {
			distinct += one(firstOfItsColumn(i, k))
		}
		return distinct
	})
	ptr := view[int32](d, sorted.Ptr)
	var col, starts []int32
	if sorted.Col, col = fresh[int32](d, int(ptr[m.Rows])); len(col) < m.NNZ() {
		o.Starts, starts = fresh[int32](d, len(col)+1)
		starts[len(col)] = int32(m.NNZ())
	}
	d.team.rows(m.Rows, func(i int) {
		for k, e := a.ptr[i], ptr[i]; k < a.ptr[i+1]; k++ {
			if !firstOfItsColumn(i, k) {
				continue
			}
			if col[e] = a.col[index[k]]; starts != nil {
				starts[e] = k
			}
			e++
		}
	})
	return sorted, o
}

func (d *Device) SumEntries(dst, src backend.Buffer, o backend.Origin) {
	to, from, starts, index := view[float64](d, dst), view[float64](d, src), view[int32](d, o.Starts), view[int32](d, o.Index)
	d.team.each(len(to), entryGrain, func(lo, hi, _ int) {
		for e := lo; e < hi; e++ {
			given := index[e:][:1]
			if starts != nil {
				given = index[starts[e]:starts[e+1]]
			}
			to[e] = from[given[0]]
			for _, k := range given[1:] {
				to[e] += from[k]
			}
		}
	})
}

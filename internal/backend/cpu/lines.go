package cpu

import (
	"slices"

	"github.com/amgsrv/amgsrv/internal/backend"
)

func (d *Device) LineStarts(m backend.Matrix, before, most int) ([]int32, bool) {
	a := d.csr(m)
	marks, bitmap := fresh[int64](d, chunks(m.Rows, 64))
	defer d.Free(marks)
	d.team.each(m.Rows, rowGrain, func(lo, hi, _ int) {
		clear(bitmap[lo/64 : chunks(hi, 64)])
		for i := lo; i < hi; i++ {
			previous := i - 1
			if i == 0 {
				previous = before
			}
			bitmap[i/64] |= int64(one(!slices.Contains(a.columns(i), int32(previous)))) << (i % 64)
		}
	})
	return backend.SetBits(bitmap, most)
}

func (d *Device) Align(keys backend.Buffer, lines backend.Lines) {
	key, starts := view[int32](d, keys), view[int32](d, lines.Starts)
	d.team.each(len(key), rowGrain, func(lo, hi, _ int) {
		next, _ := slices.BinarySearch(starts, int32(lo))
		for i := lo; i < hi; i++ {
			if next < len(starts) && int(starts[next]) == i {
				next++
			}
			if key[i] > backend.Isolated {
				key[i] = int32(backend.EvenPriority(key[i]>>24, (lines.First+int64(next-1))<<lines.Shift+int64(i)-int64(starts[next-1])))
			}
		}
	})
}

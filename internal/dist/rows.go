package dist

import (
	"slices"

	"github.com/amgsrv/amgsrv/internal/backend"
)

// hostRows are rows of a matrix in transit between ranks, with global columns.
type hostRows struct {
	length, col []int64
	val         []float64
}

func (h hostRows) encode() []byte {
	header := []int64{int64(len(h.length)), int64(len(h.col))}
	return backend.AsBytes(slices.Concat(header, h.length, h.col, backend.FromBytes[int64](backend.AsBytes(h.val))))
}

// decodeRows joins the rows of several messages.
func decodeRows(messages [][]byte) (h hostRows) {
	for _, message := range messages {
		words := backend.FromBytes[int64](message)
		rows, entries := words[0], words[1]
		part := hostRows{words[2:][:rows], words[2+rows:][:entries], backend.FromBytes[float64](message[8*(2+rows+entries):])}
		if len(messages) == 1 {
			return part
		}
		h.length, h.col, h.val = append(h.length, part.length...), append(h.col, part.col...), append(h.val, part.val...)
	}
	return h
}

// read copies some of a's rows to the host.
func (a Matrix) read(rows []int32) hostRows {
	if len(rows) == 0 {
		return hostRows{}
	}
	dev := a.Rank.Dev
	mark := dev.Mark()
	defer dev.Release(mark)
	gather := func(src, index backend.Buffer, width int) backend.Buffer {
		dst := dev.Alloc(src.Kind, index.Len*width)
		dev.Gather(dst, src, index, width)
		return dst
	}
	index := backend.Put(dev, rows)
	starts := backend.Get[int32](dev, gather(a.Ptr, index, 1))
	ends := backend.Get[int32](dev, gather(a.Ptr.Slice(1, a.Rows+1), index, 1))
	h := hostRows{length: make([]int64, len(rows))}
	total := int64(0)
	for k := range rows {
		h.length[k] = int64(ends[k] - starts[k])
		total += h.length[k]
	}
	entries := make([]int32, 0, total)
	for k := range rows {
		for e := starts[k]; e < ends[k]; e++ {
			entries = append(entries, e)
		}
	}
	index = backend.Put(dev, entries)
	h.col = a.global(backend.Get[int32](dev, gather(a.Col, index, 1)))
	h.val = backend.Get[float64](dev, gather(a.Val, index, a.Area()))
	return h
}

func (a Matrix) global(cols []int32) []int64 {
	first, _ := a.Rank.Range(a.ColLayout)
	owned := a.Owned()
	global := make([]int64, len(cols))
	for k, c := range cols {
		if int(c) < owned {
			global[k] = first + int64(c)
		} else {
			global[k] = a.Ghosts[int(c)-owned]
		}
	}
	return global
}

// stacked returns a copy of top with further rows below it, whose columns are already local.
func stacked(dev backend.Device, top backend.Matrix, length []int64, col []int32, val []float64) backend.Matrix {
	backend.CheckCount(int64(top.NNZ()) + int64(len(col)))
	ptr, end := make([]int32, len(length)), int32(top.NNZ())
	for k, n := range length {
		end += int32(n)
		ptr[k] = end
	}
	join := func(head backend.Buffer, tail []byte) backend.Buffer {
		whole := dev.Alloc(head.Kind, head.Len+len(tail)/head.Kind.Size())
		dev.Copy(whole.Slice(0, head.Len), head)
		dev.Upload(whole.Slice(head.Len, whole.Len), tail)
		return whole
	}
	top.Rows += len(length)
	top.Ptr, top.Col, top.Val = join(top.Ptr, backend.AsBytes(ptr)), join(top.Col, backend.AsBytes(col)), join(top.Val, backend.AsBytes(val))
	return top
}

// gathered returns all ranks' rows.
func (a Matrix) gathered() hostRows {
	dev := a.Rank.Dev
	ptr := backend.Get[int32](dev, a.Ptr)
	own := hostRows{make([]int64, a.Rows), a.global(backend.Get[int32](dev, a.Col)), backend.Get[float64](dev, a.Val)}
	for i := range own.length {
		own.length[i] = int64(ptr[i+1] - ptr[i])
	}
	return decodeRows(a.Rank.Comm.AllGather(own.encode()))
}

// Replicated returns the whole of a small square matrix, on every rank.
func (a Matrix) Replicated() Matrix {
	dev, all := a.Rank.Dev, a.gathered()
	col := make([]int32, len(all.col))
	for k, c := range all.col {
		col[k] = int32(c)
	}
	empty := backend.Matrix{Cols: len(all.length), BR: a.BR, BC: a.BC,
		Ptr: backend.Zeros(dev, backend.Int32, 1), Col: dev.Alloc(backend.Int32, 0), Val: dev.Alloc(backend.Float64, 0)}
	defer empty.Free(dev)
	whole := Layout{0, a.RowLayout.Total()}
	return NewMatrix(a.Rank.Alone(), stacked(dev, empty, all.length, col, all.val), whole, whole, nil)
}

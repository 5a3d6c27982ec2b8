package amg

import (
	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/dist"
)

// Transposed returns the hierarchy whose cycle is the transpose of h's: each level's matrix and
// smoother are transposed, Rᵀ prolongates and Pᵀ restricts, and the steps come in reverse.
// finest is the transpose of the finest matrix, or nil if the caller has none to share.
func (h *Hierarchy) Transposed(finest *dist.Operator) *Hierarchy {
	t := h.shallowCopy()
	t.transposed, t.config.PreSweeps, t.config.PostSweeps = !h.transposed, h.config.PostSweeps, h.config.PreSweeps
	for _, l := range t.levels {
		l.label("transpose")
		if l.depth == 0 && finest != nil {
			l.a = finest
		} else {
			l.a = l.a.Transposed()
		}
		t.narrow(l)
		if l.inverse != nil {
			l.inverse = l.inverse.Transposed()
		}
		if l.smoother != nil {
			l.smoother = l.smoother.transposed(l)
		}
		if l.p != nil && !l.transfer.adjoint {
			var forward transfer
			l.unpackTransfer(&forward)
			t.packTransfer(l, &transfer{p: dist.Transpose(forward.r), r: dist.Transpose(forward.p)})
			l.Dev.Free(forward.buffers()...)
		}
	}
	t.allocateVectors()
	return t
}

// transposedBlocks returns the transpose of a block diagonal matrix, which is itself for blocks of size 1.
func transposedBlocks(dev backend.Device, blocks backend.Buffer, size int) backend.Buffer {
	if size == 1 {
		return blocks
	}
	count := blocks.Len / (size * size)
	ptr := make([]int32, count+1)
	for i := range ptr {
		ptr[i] = int32(i)
	}
	diagonal := backend.Matrix{Rows: count, Cols: count, BR: size, BC: size,
		Ptr: backend.Put(dev, ptr), Col: backend.Put(dev, ptr[:count]), Val: backend.Converted(dev, blocks, backend.Float64)}
	transposed := dev.Transpose(diagonal, count)
	defer dev.Free(append(diagonal.Buffers(), transposed.Buffers()...)...)
	return backend.Converted(dev, transposed.Val, blocks.Kind)
}

package gpu

import (
	"cmp"

	"github.com/amgsrv/amgsrv/gpu/internal/kernel"
	"github.com/amgsrv/amgsrv/internal/backend"
)

var packs = map[int]kernel.Kernel[kernel.PackArgs]{1: kernel.Pack1, 9: kernel.Pack9, 18: kernel.Pack18}

func (d *device) Pack(a backend.Matrix, kind backend.Kind, owned int) *backend.Operator {
	op := &backend.Operator{Matrix: a, Shift: d.packedLanes(a)}
	op.Ptr, op.Col = d.Alloc(backend.Int32, a.Ptr.Len), d.Alloc(backend.Int32, a.NNZ())
	op.InteriorLo, op.InteriorHi = d.interior(a, owned)
	op.Val = d.Alloc(kind, a.Val.Len)
	args := kernel.PackArgs{M: csr(a, op.Shift), Area: a.Area(), Ptr: op.Ptr, Col: op.Col, Val: vector(op.Val)}
	if a.Scalar() && a.NNZ() > 5*a.Rows<<op.Shift {
		var shared int
		args.Room, shared = stage(a, op.Shift)
		d.launchBlocks(ceilDiv(args.M.Threads(), stagedThreads), stagedThreads, shared, 0, kernel.PackLong.With(args))
	} else {
		d.launch(max(1, a.Rows<<op.Shift), cmp.Or(packs[a.Area()], kernel.PackAny).With(args))
	}
	return op
}

// packedLanes is rowLanes for products. Neighbouring rows of a square matrix gather from the same cache lines, as do
// the entries within a restriction's row.
func (d *device) packedLanes(a backend.Matrix) int {
	if a.Scalar() && a.Cols < a.Rows*3/2 {
		return d.rowLanes(a, 32)
	}
	return d.rowLanes(a, 16)
}

func (d *device) Unpack(a *backend.Operator) backend.Matrix {
	m := d.patternOf(a.Matrix, totals{sum: a.NNZ(), largest: a.Longest}, a.Matrix)
	m.Ptr = d.Alloc(backend.Int32, a.Ptr.Len)
	d.Copy(m.Ptr, a.Ptr)
	args := kernel.UnpackArgs{M: csr(m, a.Shift), Area: a.Area(), Col: a.Col, Val: vector(a.Val)}
	if !a.Scalar() && a.Val.Present() {
		d.launch(a.Rows<<a.Shift, kernel.UnpackBlocks.With(args))
	} else {
		var shared int
		args.Room, shared = stage(m, a.Shift)
		d.launchBlocks(ceilDiv(args.M.Threads(), stagedThreads), stagedThreads, shared, 0, kernel.Unpack.With(args))
	}
	return m
}

const stagedThreads = kernel.StagedWarps * kernel.Warp

// stage returns the entries that a warp's Stage has room for, and a block's shared memory; see kernels/pack.cuh.
func stage(a backend.Matrix, shift int) (room, bytes int) {
	const perEntry = 12 * kernel.StagedWarps
	rows := kernel.Warp >> shift
	room = min(rows*cmp.Or(a.Longest, a.NNZ()), int(1.4*meanLength(a)*float64(rows)), sharedLimit/perEntry)
	return room, room * perEntry
}

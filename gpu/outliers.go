package gpu

import (
	"github.com/amgsrv/amgsrv/gpu/internal/kernel"
	"github.com/amgsrv/amgsrv/internal/backend"
)

func (d *device) FixedRows(loose, inverse backend.Buffer, a backend.Matrix) {
	m := d.rows(a)
	d.launch(m.Threads(), kernel.FixedRows.With(kernel.FixedRowsArgs{M: m, Loose: loose, Inverse: inverse}))
}

func (d *device) BorderRows(a backend.Matrix, length int, excess float64) []int32 {
	return d.marked(a.Rows, func(bitmap backend.Buffer) {
		m := d.rows(a)
		d.launch(m.Threads(), kernel.BorderRows.With(kernel.BorderRowsArgs{M: m, Length: length, Excess: excess, Bitmap: bitmap}))
	})
}

func (d *device) Mask(a backend.Matrix, left, right backend.Buffer) backend.Matrix {
	args := kernel.MaskArgs{M: d.rows(a), Left: left, Right: right, Counts: d.Alloc(backend.Int32, a.Rows)}
	d.launch(args.M.Threads(), kernel.MaskCount.With(args))
	masked := d.shape(backend.Matrix{Rows: a.Rows, Cols: a.Cols, BR: 1, BC: 1}, args.Counts)
	args.Out = csr(masked, 0)
	d.launch(args.M.Threads(), kernel.MaskFill.With(args))
	d.Free(args.Counts)
	return masked
}

func (d *device) Places(places, modes backend.Buffer, dimension, size int) {
	count := dimension * (dimension + 1) / 2
	nodes := modes.Len / (size * count)
	d.launch(nodes*dimension, kernel.Places.With(kernel.PlacesArgs{Modes: modes, Nodes: nodes, Dimension: dimension, Size: size, Count: count, Out: places}))
}

func (d *device) Classify(nodes backend.Matrix, n backend.Nearness) (backend.Buffer, backend.Census) {
	m, marks, counts := d.rows(nodes), d.Alloc(backend.Float64, nodes.NNZ()), backend.Zeros(d, backend.Int32, 3)
	defer d.Free(counts)
	d.launch(m.Threads(), kernel.Classify.With(kernel.ClassifyArgs{M: m, Places: n.Places, Dimension: n.Dimension,
		Length: n.Length, Reach: n.Reach, Cut: n.Cut, Marks: marks, Counts: counts}))
	found := backend.Get[int32](d, counts)
	return marks, backend.Census{Stretched: int64(found[0]), Thin: int64(found[1]), Hubs: int64(found[2])}
}

func (d *device) Fold(p backend.Matrix, marks backend.Buffer) backend.Matrix {
	args := kernel.FoldArgs{M: d.rows(p), Marks: marks, Counts: d.Alloc(backend.Int32, p.Rows), Area: p.Area()}
	d.launch(args.M.Threads(), kernel.FoldCount.With(args))
	folded := d.shape(backend.Matrix{Rows: p.Rows, Cols: p.Cols, BR: p.BR, BC: p.BC}, args.Counts)
	args.Out = csr(folded, 0)
	d.launch(p.Rows*p.Area(), kernel.FoldFill.With(args))
	d.Free(args.Counts)
	return folded
}

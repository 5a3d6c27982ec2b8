package gpu

import (
	"github.com/amgsrv/amgsrv/gpu/internal/kernel"
	"github.com/amgsrv/amgsrv/internal/backend"
)

func (d *device) Condense(a backend.Matrix) backend.Buffer {
	m, val := csr(a, d.lanes(a.Rows, a.Val.Len, 8)), d.Alloc(backend.Float64, a.NNZ())
	d.launch(m.Threads(), kernel.Condense.With(kernel.CondenseArgs{M: m, Area: a.Area(), Out: val}))
	return val
}

func (d *device) Filter(a backend.Matrix, threshold, dominance float64) backend.Matrix {
	s := a
	s.Ptr = d.Alloc(backend.Int32, a.Rows+1)
	args := kernel.FilterArgs{M: d.rows(a), Counts: d.Alloc(backend.Int32, a.Rows), Cuts: d.Alloc(backend.Float64, a.Rows), Lumped: d.Alloc(backend.Float64, a.Rows),
		Threshold: threshold, Dominance: dominance}
	d.launch(args.M.Threads(), kernel.FilterCount.With(args))
	if size := d.scan(s.Ptr, args.Counts); size.sum < a.NNZ() {
		s = d.entries(s, size)
		args.M, args.Out = csr(a, d.rowLanes(a, 16)), csr(s, 0)
		d.launch(args.M.Threads(), kernel.FilterFill.With(args))
	} else {
		d.Free(s.Ptr)
		s = a
	}
	d.Free(args.Counts, args.Cuts, args.Lumped)
	return s
}

func (d *device) CountDependents(counts backend.Buffer, s backend.Matrix) {
	m := d.rows(s)
	d.launch(m.Threads(), kernel.CountDependents.With(kernel.DependentsArgs{M: m, Counts: counts}))
}

func (d *device) Prioritise(keys backend.Buffer, s backend.Matrix, counts backend.Buffer, first int64, dropIdle bool) {
	d.launch(s.Rows, kernel.Prioritise.With(kernel.PrioritiseArgs{S: csr(s, 0), Keys: keys, Counts: counts, First: int(first), DropIdle: dropIdle}))
}

func (d *device) LineStarts(a backend.Matrix, before, most int) ([]int32, bool) {
	return backend.SetBits(d.bitmap(a.Rows, func(bitmap backend.Buffer) {
		m := d.rows(a)
		d.launch(m.Threads(), kernel.LineStarts.With(kernel.LineStartsArgs{M: m, Before: before, Bitmap: bitmap}))
	}), most)
}

func (d *device) Align(keys backend.Buffer, l backend.Lines) {
	d.launch(keys.Len, kernel.AlignKeys.With(kernel.AlignArgs{Keys: keys, Starts: l.Starts, Rows: keys.Len, Lines: l.Starts.Len, First: int(l.First), Shift: l.Shift}))
}

// sifted returns s with its lanes, the rows that each warp sifts, and the threads for that.
func (d *device) sifted(s backend.Matrix) (m kernel.Csr, tile, threads int) {
	m = d.rows(s)
	tile = kernel.Warp >> m.Shift
	for tile < kernel.MostSifted && s.Rows > tile*256*d.Multiprocessors() {
		tile *= 2
	}
	return m, tile, ceilDiv(s.Rows, tile) * kernel.Warp
}

func (d *device) Spread(seen, keys backend.Buffer, s backend.Matrix, fresh bool) {
	m, tile, threads := d.sifted(s)
	d.launch(threads, kernel.Spread.With(kernel.SpreadArgs{S: m, Tile: tile, Seen: seen, Keys: keys, Fresh: fresh}))
}

func (d *device) Decide(next, keys, seen backend.Buffer, s backend.Matrix, pending backend.Buffer, round int) {
	m, tile, threads := d.sifted(s)
	d.launch(threads, kernel.Decide.With(kernel.DecideArgs{S: m, Tile: tile, Next: next, Keys: keys, Seen: seen, Pending: pending, Round: round}))
}

func (d *device) Inject(keys backend.Buffer, rows int) backend.Matrix {
	counts := d.Alloc(backend.Int32, rows)
	d.launch(rows, kernel.InjectCount.With(kernel.InjectArgs{Keys: keys, Index: counts, N: rows}))
	p := d.shape(backend.Matrix{Rows: rows, BR: 1, BC: 1}, counts)
	p.Cols = p.NNZ()
	d.launch(p.Cols, kernel.InjectFill.With(kernel.InjectArgs{Index: p.Col, Val: p.Val, N: p.Cols}))
	d.Free(counts)
	return p
}

func (d *device) Colour(next, keys backend.Buffer, a backend.Matrix, pending backend.Buffer, round int) {
	m := d.rows(a)
	d.launch(m.Threads(), kernel.Colour.With(kernel.ColourArgs{M: m, Next: next, Keys: keys, Pending: pending, Round: round}))
}

func (d *device) Pivots(inverse backend.Buffer, a backend.Matrix, keys, rows backend.Buffer, floor float64, definite bool) {
	d.launch(rows.Len, kernel.Pivots.With(kernel.PivotsArgs{M: csr(a, 0), Size: a.BR, Keys: keys, Rows: rows, Count: rows.Len, Floor: floor, Definite: definite, Inverse: inverse}))
}

func (d *device) Weigh(w backend.Weighing, s backend.Matrix) (scale, self backend.Buffer) {
	m := d.rows(s)
	scale, self = d.Alloc(backend.Float64, s.Rows), d.Alloc(backend.Float64, s.Rows)
	d.launch(m.Threads(), kernel.Weigh.With(kernel.WeighArgs{S: m, Rule: int(w.Rule), Settle: w.Settle, Keys: w.Keys, Share: w.Share, Next: w.NextShare, Scale: scale, Self: self}))
	return scale, self
}

func (d *device) Tentative(aggregates backend.Matrix, vectors backend.Buffer, width int) backend.Buffer {
	val := d.Alloc(backend.Float64, aggregates.NNZ()*width)
	d.launch(aggregates.Rows*width, kernel.Tentative.With(kernel.TentativeArgs{Ptr: aggregates.Ptr, Vectors: vectors, Out: val, Rows: aggregates.Rows, Width: width}))
	return val
}

func (d *device) RigidModes(coordinates backend.Buffer, dim int, origin [3]float64) backend.Buffer {
	modes := d.Alloc(backend.Float64, coordinates.Len*dim*(dim+1)/2)
	d.launch(modes.Len, kernel.RigidModes.With(kernel.RigidModesArgs{Xyz: coordinates, Out: modes, Nodes: coordinates.Len / dim, Dimension: dim, X: origin[0], Y: origin[1], Z: origin[2]}))
	return modes
}

func (d *device) Cholesky(grams backend.Buffer, size int) (factors, inverses backend.Buffer) {
	factors, inverses = d.Alloc(backend.Float64, grams.Len), d.Alloc(backend.Float64, grams.Len)
	blocks := grams.Len / (size * size)
	d.launch(blocks, kernel.Cholesky.With(kernel.CholeskyArgs{Grams: grams, Factors: factors, Inverses: inverses, Blocks: blocks, Size: size}))
	return factors, inverses
}

func (d *device) Jacobi(a backend.Matrix, inverse backend.Buffer, omega float64) backend.Buffer {
	m, val := csr(a, d.lanes(a.Rows, a.Val.Len, 4)), d.Alloc(backend.Float64, a.Val.Len)
	d.launch(m.Threads(), kernel.Jacobi.With(kernel.JacobiArgs{M: m, Size: a.BR, Inverse: inverse, Omega: omega, Out: val}))
	return val
}

package gpu

import "github.com/amgsrv/amgsrv/internal/backend"

func (d *device) Condense(a backend.Matrix) backend.Buffer {
	val := d.Alloc(backend.Float64, a.NNZ())
	shift := d.lanes(a.Rows, a.Val.Len, 8)
	d.launch("condense", a.Rows<<shift, csr(a, shift), a.Area(), val)
	return val
}

func (d *device) Filter(a backend.Matrix, threshold, dominance float64) backend.Matrix {
	s := a
	s.Ptr = d.Alloc(backend.Int32, a.Rows+1)
	counts, cuts := d.Alloc(backend.Int32, a.Rows), d.Alloc(backend.Float64, a.Rows)
	d.eachRow("filter_count", a, csr(s, 0), counts, cuts, threshold, dominance)
	if size := d.scan(s.Ptr, counts); size.sum < a.NNZ() {
		s = d.entries(s, size)
		d.eachRow("filter_fill", a, csr(s, 0), counts, cuts, threshold, dominance)
	} else {
		d.Free(s.Ptr)
		s = a
	}
	d.Free(counts, cuts)
	return s
}

func (d *device) CountDependents(counts backend.Buffer, s backend.Matrix) {
	d.eachRow("count_columns", s, counts, s.Cols, true)
}

func (d *device) Prioritise(keys backend.Buffer, s backend.Matrix, counts backend.Buffer, first int64, dropIdle bool) {
	d.launch("prioritise", s.Rows, csr(s, 0), keys, counts, first, dropIdle)
}

func (d *device) Spread(seen, keys backend.Buffer, s backend.Matrix, fresh bool) {
	d.eachRow("spread", s, seen, keys, fresh)
}

func (d *device) Decide(next, keys, seen backend.Buffer, s backend.Matrix, pending backend.Buffer, round int) {
	d.eachRow("decide", s, next, keys, seen, pending, round)
}

func (d *device) Inject(keys backend.Buffer, rows int) backend.Matrix {
	counts := d.Alloc(backend.Int32, rows)
	d.launch("inject_count", rows, keys, counts, 0, rows)
	p := d.shape(backend.Matrix{Rows: rows, BR: 1, BC: 1}, counts)
	p.Cols = p.NNZ()
	d.launch("inject_fill", p.Cols, keys, p.Col, p.Val, p.Cols)
	d.Free(counts)
	return p
}

func (d *device) Colour(next, keys backend.Buffer, a backend.Matrix, pending backend.Buffer, round int) {
	d.eachRow("colour", a, next, keys, pending, round)
}

func (d *device) Pivots(inverse backend.Buffer, a backend.Matrix, keys, rows backend.Buffer, floor float64) {
	d.launch("pivots", rows.Len, csr(a, 0), a.BR, keys, rows, rows.Len, floor, inverse)
}

func (d *device) Weigh(w backend.Weighing, s backend.Matrix) (scale, self backend.Buffer) {
	scale, self = d.Alloc(backend.Float64, s.Rows), d.Alloc(backend.Float64, s.Rows)
	d.eachRow("weigh", s, int(w.Rule), w.Settle, w.Keys, w.Share, w.NextShare, scale, self)
	return scale, self
}

func (d *device) Tentative(aggregates backend.Matrix, vectors backend.Buffer, width int) backend.Buffer {
	val := d.Alloc(backend.Float64, aggregates.NNZ()*width)
	d.launch("tentative", aggregates.Rows*width, aggregates.Ptr, vectors, val, aggregates.Rows, width)
	return val
}

func (d *device) RigidModes(coordinates backend.Buffer, dim int, origin [3]float64) backend.Buffer {
	modes := d.Alloc(backend.Float64, coordinates.Len*dim*(dim+1)/2)
	d.launch("rigid_modes", modes.Len, coordinates, modes, coordinates.Len/dim, dim, origin[0], origin[1], origin[2])
	return modes
}

func (d *device) Cholesky(grams backend.Buffer, size int) (factors, inverses backend.Buffer) {
	factors, inverses = d.Alloc(backend.Float64, grams.Len), d.Alloc(backend.Float64, grams.Len)
	blocks := grams.Len / (size * size)
	d.launch("cholesky", blocks, grams, factors, inverses, blocks, size)
	return factors, inverses
}

func (d *device) Jacobi(a backend.Matrix, inverse backend.Buffer, omega float64) backend.Buffer {
	val := d.Alloc(backend.Float64, a.Val.Len)
	shift := d.lanes(a.Rows, a.Val.Len, 4)
	d.launch("jacobi", a.Rows<<shift, csr(a, shift), a.BR, inverse, omega, val)
	return val
}

package cpu

import "github.com/amgsrv/amgsrv/internal/backend"

type float interface{ float32 | float64 }

// Pack keeps the block CSR layout.
func (d *Device) Pack(a backend.Matrix, kind backend.Kind, owned int, like *backend.Operator) *backend.Operator {
	op := &backend.Operator{Matrix: a}
	if like != nil {
		*op = *like
	} else {
		op.Ptr, op.Col = d.Alloc(backend.Int32, a.Ptr.Len), d.Alloc(backend.Int32, a.Col.Len)
		d.Copy(op.Ptr, a.Ptr)
		d.Copy(op.Col, a.Col)
		boundary, _ := d.Boundary(a, owned)
		op.InteriorLo, op.InteriorHi = backend.LongestInterior(a.Rows, boundary)
	}
	op.Val = backend.Converted(d, a.Val, kind)
	return op
}

func (d *Device) Unpack(a *backend.Operator) backend.Matrix {
	m := a.Clone(d)
	defer d.Free(m.Val)
	m.Val = backend.Converted(d, m.Val, backend.Float64)
	return m
}

func (d *Device) Products(a *backend.Operator, ps []backend.Product) {
	for _, p := range ps {
		d.Product(a, p, backend.AllRows)
	}
}

// Product leaves all rows to the boundary part: a synchronous queue has nothing to overlap.
func (d *Device) Product(a *backend.Operator, p backend.Product, part backend.Part) {
	if part == backend.Interior {
		return
	}
	switch narrowA, narrowX := a.Val.Kind == backend.Float32, p.X.Kind == backend.Float32; {
	case narrowA && narrowX:
		product[float32, float32, float32](d, a, p)
	case narrowA:
		product[float32, float64, float64](d, a, p)
	case narrowX:
		product[float64, float32, float64](d, a, p)
	default:
		product[float64, float64, float64](d, a, p)
	}
}

// product works through chunks small enough for the first-level cache, one pass an operand.
func product[V, X, W float](d *Device, a *backend.Operator, p backend.Product) {
	ptr, col, val, x := view[int32](d, a.Ptr), view[int32](d, a.Col), view[V](d, a.Val), view[X](d, p.X)
	y, b, diag, u := view[W](d, p.Y), view[W](d, p.B), view[W](d, p.D), view[W](d, p.U)
	alpha, br, bc := W(p.Alpha), a.BR, a.BC
	if len(x) < a.Cols*bc {
		backend.Failf("cpu: a vector of %d elements times a matrix of %d columns", len(x), a.Cols*bc)
	}
	// A chunk holds about as many entries on every level.
	grain := max(1, min(rowGrain/br, 16*rowGrain*a.Rows/max(1, a.Val.Len)))
	result := d.reals(p.Y)
	scratch := make([][rowGrain]W, d.team.size)
	d.reduce(a.Rows, grain, p.Dots, func(lo, hi, worker int, dots *dotter) {
		t := scratch[worker][:(hi-lo)*br]
		switch {
		case br == 1 && bc == 1:
			rowProducts(t, ptr[lo:hi+1], col, val, x)
		case br%3 == 0 && bc%3 == 0:
			tiledProducts(t, ptr[lo:hi+1], col, val, x, br, bc)
		default:
			blockProducts(t, ptr[lo:hi+1], col, val, x, br, bc)
		}
		lo, hi = lo*br, hi*br
		if b != nil {
			for i, bi := range b[lo:hi][:len(t)] {
				t[i] -= bi
			}
		}
		if diag != nil {
			scaleBlocks(t, diag[lo*br:hi*br], br)
		}
		if out := y[lo:hi][:len(t)]; u != nil {
			for i, ui := range u[lo:hi][:len(t)] {
				out[i] = alpha*t[i] + ui
			}
		} else {
			for i, ti := range t {
				out[i] = alpha * ti
			}
		}
		dots.add(result, lo, hi)
	})
}

// scaleBlocks multiplies t by a block diagonal matrix.
func scaleBlocks[W, D float](t []W, diag []D, n int) {
	if n == 1 {
		for i, di := range diag[:len(t)] {
			t[i] *= W(di)
		}
		return
	}
	var in [backend.MaxBlock]W
	for i := 0; i < len(t); i += n {
		copy(in[:n], t[i:])
		for r := range n {
			var sum W
			for c, entry := range diag[(i+r)*n:][:n] {
				sum += W(entry) * in[c]
			}
			t[i+r] = sum
		}
	}
}

func rowProducts[V, X, W float](t []W, ptr, col []int32, val []V, x []X) {
	for i := range t {
		cols := col[ptr[i]:ptr[i+1]]
		vals := val[ptr[i]:ptr[i+1]][:len(cols)]
		var sum W
		for k, j := range cols {
			sum += W(vals[k]) * W(x[j])
		}
		t[i] = sum
	}
}

// tiledProducts takes blocks in 3 × 3 tiles, whose sums stay in registers.
func tiledProducts[V, X, W float](t []W, ptr, col []int32, val []V, x []X, br, bc int) {
	for i := range len(ptr) - 1 {
		for r := 0; r < br; r += 3 {
			var s0, s1, s2 W
			for k := int(ptr[i]); k < int(ptr[i+1]); k++ {
				for c := 0; c < bc; c += 3 {
					in, at := (*[3]X)(x[int(col[k])*bc+c:]), (k*br+r)*bc+c
					a0, a1, a2 := (*[3]V)(val[at:]), (*[3]V)(val[at+bc:]), (*[3]V)(val[at+2*bc:])
					x0, x1, x2 := W(in[0]), W(in[1]), W(in[2])
					s0 += W(a0[0])*x0 + W(a0[1])*x1 + W(a0[2])*x2
					s1 += W(a1[0])*x0 + W(a1[1])*x1 + W(a1[2])*x2
					s2 += W(a2[0])*x0 + W(a2[1])*x1 + W(a2[2])*x2
				}
			}
			t[i*br+r], t[i*br+r+1], t[i*br+r+2] = s0, s1, s2
		}
	}
}

func blockProducts[V, X, W float](t []W, ptr, col []int32, val []V, x []X, br, bc int) {
	for i := range len(ptr) - 1 {
		for r := range br {
			var sum W
			for k := int(ptr[i]); k < int(ptr[i+1]); k++ {
				in := x[int(col[k])*bc:][:bc]
				for c, entry := range val[(k*br+r)*bc:][:bc] {
					sum += W(entry) * W(in[c])
				}
			}
			t[i*br+r] = sum
		}
	}
}

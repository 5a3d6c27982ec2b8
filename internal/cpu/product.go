package cpu

import (
	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/simd"
)

// Product leaves all rows to the boundary part: a synchronous queue has nothing to overlap.
func (d *Device) Product(a *backend.Operator, p backend.Product, part backend.Part) {
	if part != backend.Interior {
		d.Products(a, []backend.Product{p})
	}
}

// Products takes all products through one chunk of the matrix while that is in the cache.
func (d *Device) Products(a *backend.Operator, ps []backend.Product) {
	if len(ps) == 0 {
		return
	}
	switch narrowA, narrowX := a.Val.Kind == backend.Float32, ps[0].X.Kind == backend.Float32; {
	case narrowA && narrowX:
		products(d, &d.kernels.Narrow, a, ps)
	case narrowA:
		products(d, &d.kernels.NarrowMatrix, a, ps)
	case narrowX:
		products(d, &d.kernels.NarrowVector, a, ps)
	default:
		products(d, &d.kernels.Wide, a, ps)
	}
}

// products computes a chunk's rows of A x into scratch, and then passes over the vectors once.
func products[V, X, W simd.Float](d *Device, loops *simd.Products[V, X, W], a *backend.Operator, ps []backend.Product) {
	ptr, col, val := view[int32](d, a.Ptr), view[int32](d, a.Col), view[V](d, a.Val)
	br, bc, sliced := a.BR, a.BC, isSliced(a)
	type operands struct {
		x       []X
		b, diag []W // if D has blocks, which the pass cannot apply
	}
	all, passes := make([]operands, len(ps)), make([]pass, len(ps))
	for k, p := range ps {
		if p.X.Len < a.Cols*bc {
			backend.Failf("cpu: a vector of %d elements times a matrix of %d columns", p.X.Len, a.Cols*bc)
		}
		o, s := &all[k], &passes[k]
		*s = d.newPass(a.Rows*br, p.Dots, p.Y)
		o.x, s.F, s.X[2] = view[X](d, p.X), [3]float64{p.Alpha, -p.Alpha, 1}, s.operand(p.U)
		if br > 1 && p.D.Present() {
			o.b, o.diag = view[W](d, p.B), view[W](d, p.D)
		} else {
			s.X[1], s.D = s.operand(p.B), s.operand(p.D)
		}
	}
	// A chunk holds about as many entries on every level, and whole slices.
	grain := max(1, min(rowGrain/br, 16*rowGrain*a.Rows/max(1, a.Val.Len))/16) * 16
	d.do(d.reduction(a.Rows, grain, passes, func(k, lo, hi int, w *worker) simd.Vector {
		o, t := &all[k], scratch[W](w)
		switch {
		case sliced:
			loops.Sliced(t, ptr[lo/simd.Lanes:chunks(hi, simd.Lanes)+1], col, val, o.x)
		case br == 1 && bc == 1:
			loops.Rows(t, ptr[lo:hi+1], col, val, o.x)
		case br%3 == 0 && bc%3 == 0:
			loops.Tiled(t, ptr[lo:hi+1], col, val, o.x, br, bc)
		default:
			simd.Blocks(t, ptr[lo:hi+1], col, val, o.x, br, bc)
		}
		t = t[:(hi-lo)*br]
		if o.b != nil {
			for i, bi := range o.b[lo*br:][:len(t)] {
				t[i] -= bi
			}
		}
		if o.diag != nil {
			scaleBlocks(t, o.diag[lo*br*br:], br)
		}
		return simd.VectorOf(t)
	}))
}

// scaleBlocks multiplies t by a block diagonal matrix.
func scaleBlocks[W, D simd.Float](t []W, diag []D, n int) {
	if n == 3 {
		for i := 0; i < len(t); i += 3 {
			v, m := (*[3]W)(t[i:]), (*[9]D)(diag[3*i:])
			v[0], v[1], v[2] = W(m[0])*v[0]+W(m[1])*v[1]+W(m[2])*v[2],
				W(m[3])*v[0]+W(m[4])*v[1]+W(m[5])*v[2],
				W(m[6])*v[0]+W(m[7])*v[1]+W(m[8])*v[2]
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

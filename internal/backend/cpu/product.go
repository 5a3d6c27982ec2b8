package cpu

import (
	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/backend/cpu/simd"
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
	for _, p := range ps {
		p.Also.After(d, p.Y)
	}
}

// packed is a view of an operator, with the loops for its types.
type packed[V, X, W simd.Float] struct {
	*simd.Products[V, X, W]
	ptr, col      []int32
	val           []V
	br, bc        int
	sliced, tiled bool
	differences   func(t []W, x []X, lo, hi int) // if that is the reading
}

// offsets returns those of the rows [lo, hi), or of their slices.
func (a *packed[V, X, W]) offsets(lo, hi int) []int32 {
	if a.sliced {
		lo, hi = lo/simd.Lanes, chunks(hi, simd.Lanes)
	}
	return a.ptr[lo : hi+1]
}

func (a *packed[V, X, W]) times(t []W, x []X, lo, hi int) {
	switch ptr := a.offsets(lo, hi); {
	case a.differences != nil:
		a.differences(t, x, lo, hi)
	case a.sliced:
		a.Sliced(t, ptr, a.col, a.val, x)
	case a.tiled:
		a.Tiled(t, ptr, a.col, a.val, x, a.br, a.bc)
	case a.br*a.bc == 1:
		a.Rows(t, ptr, a.col, a.val, x)
	case a.br == 2 && a.bc == 2:
		a.Pairs(t, ptr, a.col, a.val, x)
	default:
		simd.Blocks(t, ptr, a.col, a.val, x, a.br, a.bc)
	}
}

func (a *packed[V, X, W]) takesFour() bool {
	return a.Four != nil && a.differences == nil && (a.tiled || a.br*a.bc == 1)
}

func (a *packed[V, X, W]) timesFour(t *[4][simd.Chunk]W, x *[4][]X, lo, hi int) {
	switch ptr := a.offsets(lo, hi); {
	case a.sliced:
		a.Four.Sliced(t, ptr, a.col, a.val, x)
	case a.tiled:
		a.Four.Tiled(t, ptr, a.col, a.val, x, a.br, a.bc)
	default:
		a.Four.Rows(t, ptr, a.col, a.val, x)
	}
}

// products computes a chunk's rows of A x into scratch, and then passes over the vectors once.
func products[V, X, W simd.Float](d *Device, loops *simd.Products[V, X, W], op *backend.Operator, ps []backend.Product) {
	br, bc := op.BR, op.BC
	a := &packed[V, X, W]{loops, view[int32](d, op.Ptr), view[int32](d, op.Col), view[V](d, op.Val), br, bc, isSliced(op), br%3 == 0 && bc%3 == 0, nil}
	if narrow, ok := any(a).(*packed[float32, float32, float32]); ok && op.Reading == backend.Differences {
		narrow.differences = d.differences(narrow, view[float32](d, op.Extras[0]))
	}
	x, passes := make([][]X, len(ps)), make([]pass, len(ps))
	b, diag := make([][]W, len(ps)), make([][]W, len(ps)) // if D has blocks, which the pass cannot apply
	for k, p := range ps {
		if p.X.Len < op.Cols*bc {
			backend.Failf("cpu: a vector of %d elements times a matrix of %d columns", p.X.Len, op.Cols*bc)
		}
		s := &passes[k]
		*s = d.newPass(op.Rows*br, p.Dots, p.Y)
		x[k], s.F, s.X[2] = view[X](d, p.X), [3]float64{p.Alpha, -p.Alpha, 1}, s.operand(p.U)
		if br > 1 && p.D.Present() {
			b[k], diag[k] = view[W](d, p.B), view[W](d, p.D)
		} else {
			s.X[1], s.D = s.operand(p.B), s.operand(p.D)
		}
	}
	inFours := len(ps) / 4 * 4 * one(a.takesFour())
	// A chunk holds about as many entries on every level, and whole slices.
	grain := max(1, min(rowGrain/br, 16*rowGrain*op.Rows/max(1, op.Val.Len))/16) * 16
	d.do(d.reduction(op.Rows, grain, passes, func(k, lo, hi int, w *worker) simd.Vector {
		results := scratch[W](w)
		t := results[k%4][:]
		if k >= inFours {
			a.times(t, x[k], lo, hi)
		} else if k%4 == 0 {
			a.timesFour(results, (*[4][]X)(x[k:]), lo, hi)
		}
		t = t[:(hi-lo)*br]
		if b[k] != nil {
			subtract(t, b[k][lo*br:])
		}
		if diag[k] != nil {
			scaleBlocks(t, diag[k][lo*br*br:], br)
		}
		return simd.VectorOf(t)
	}))
}

func subtract[W simd.Float](t, b []W) {
	for i, bi := range b[:len(t)] {
		t[i] -= bi
	}
}

// scaleBlocks multiplies t by a block diagonal matrix.
func scaleBlocks[W, D simd.Float](t []W, diag []D, n int) {
	switch n {
	case 2:
		for i := 0; i < len(t); i += 2 {
			v, m := (*[2]W)(t[i:]), (*[4]D)(diag[2*i:])
			v[0], v[1] = W(m[0])*v[0]+W(m[1])*v[1], W(m[2])*v[0]+W(m[3])*v[1]
		}
		return
	case 3:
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

package conformance

import (
	"fmt"
	"math/rand/v2"

	"github.com/amgsrv/amgsrv/internal/backend"
)

var reals = []backend.Kind{backend.Float32, backend.Float64}

func solveScenarios() map[string]scenario {
	scenarios := map[string]scenario{"vectors": vectors, "replay": replay, "refill": refill}
	for _, s := range []shape{
		{rows: 5003, cols: 5004, mean: 3}, {rows: 301, cols: 340, mean: 50, hub: 300}, {rows: 21, cols: 2000, mean: 500}, {rows: 1, cols: 1}, {cols: 3},
		{rows: 170, cols: 171, br: 2, bc: 2, mean: 4}, {rows: 170, cols: 171, br: 3, bc: 3, mean: 12},
		{rows: 90, cols: 30, br: 2, bc: 3, mean: 2}, {rows: 30, cols: 90, br: 3, bc: 2, mean: 20},
		{rows: 70, cols: 71, br: 4, bc: 4, mean: 5}, {rows: 70, cols: 71, br: 5, bc: 5, mean: 5},
		{rows: 170, cols: 40, br: 3, bc: 6, mean: 2}, {rows: 40, cols: 170, br: 6, bc: 3, mean: 30},
		{rows: 70, cols: 71, br: 6, bc: 6, mean: 9}, {rows: 70, cols: 71, br: 7, bc: 7, mean: 3}, {rows: 70, cols: 20, br: 1, bc: 4, mean: 3},
	} {
		scenarios[fmt.Sprint("product ", s)] = func(d backend.Device, rng *rand.Rand, out *recorder) {
			a := random(d, rng, s)
			var op *backend.Operator
			for _, values := range reals {
				op = d.Pack(a, values, a.Cols-1)
				for _, kind := range reals {
					products(d, rng, op, kind, out)
				}
			}
			out.matrix("unpacked", d.Unpack(op))
		}
	}
	for _, s := range []shape{{rows: 5003, cols: 5004, mean: 3}, {rows: 301, cols: 340, mean: 50, hub: 300}, {rows: 1, cols: 1}, {cols: 3},
		{rows: 100, cols: 1<<21 + 1<<15, mean: 2}, {rows: 170, cols: 171, br: 3, bc: 3, mean: 12}, {rows: 71, cols: 72, br: 3, bc: 3, mean: 5}} {
		scenarios[fmt.Sprint("abridged ", s)] = func(d backend.Device, rng *rand.Rand, out *recorder) { abridged(d, rng, random(d, rng, s), out) }
	}
	return scenarios
}

func abridged(d backend.Device, rng *rand.Rand, a backend.Matrix, out *recorder) {
	wide, narrow := d.Pack(a, backend.Float64, a.Cols-1), d.Pack(a, backend.Float32, a.Cols-1)
	short := *wide
	short.Val = d.Alloc(backend.Float32, wide.Val.Len)
	also := backend.Abridging{Weights: backend.Zeros(d, backend.Float64, a.Rows), Inverse: backend.Zeros(d, backend.Float32, a.Rows), Floor: 0.7}
	d.Abridge(&short, wide, also)
	out.buffer("weights", also.Weights)
	out.buffer("inverse", also.Inverse)
	d.Abridge(narrow, narrow, backend.Abridging{Inverse: also.Inverse})
	out.buffer("inverse from float32", also.Inverse)
	out.matrix("abridged", d.Unpack(&short))
	if a.Rows%2 == 1 { // the products then see the new values
		r := backend.Refilling{Scale: 1, Sizes: d.Alloc(backend.Float64, a.Rows)}
		d.Refill(wide, r)
		r.Values, r.Scale, r.Short = a.Val, -2, &short
		d.Refill(wide, r)
		out.matrix("refilled", d.Unpack(&short))
	}
	if short.Reading = backend.Differences; a.Scalar() {
		products(d, rng, &short, backend.Float32, out)
	}
	exact := len(out.seen)
	for _, op := range []*backend.Operator{&short, narrow} {
		op.Reading = backend.Rough
		products(d, rng, op, backend.Float32, out)
	}
	for k := exact; k < len(out.seen); k++ {
		if out.seen[k].tolerance = 1.0 / 256; len(out.seen[k].values) <= 2 { // a dot's terms may cancel
			out.seen[k].tolerance *= 4
		}
	}
}

func products(d backend.Device, rng *rand.Rand, a *backend.Operator, kind backend.Kind, out *recorder) {
	n, work := a.Rows*a.BR, max(kind, a.Val.Kind)
	vector := func(n int) backend.Buffer { return randomVector(d, rng, work, n) }
	x, y, dots := randomVector(d, rng, kind, a.Cols*a.BC), d.Alloc(work, n), d.Alloc(backend.Float64, 2)
	d.Product(a, backend.Product{Y: y, X: x, Alpha: 1}, backend.AllRows)
	out.buffer("plain product", y)

	if work == backend.Float32 {
		also := backend.Scaling{Y: vector(n), D: vector(n), Alpha: 0.7}
		d.Product(a, backend.Product{Y: y, X: x, Alpha: 1, Also: also}, backend.AllRows)
		out.buffer("product with a second result", y)
		out.buffer("that result", also.Y)
	}

	p := backend.Product{Y: y, X: x, B: vector(n), D: vector(n * a.BR), U: y, Alpha: -0.5, Dots: backend.Dot(dots, y, randomVector(d, rng, backend.Float32, n))}
	for _, parts := range [][]backend.Part{{backend.AllRows}, {backend.Interior, backend.Boundary}} {
		for _, part := range parts {
			d.Product(a, p, part)
		}
		out.buffer("product with its epilogue", y)
		out.values("dots", map[backend.Kind]float64{backend.Float32: 1e-4, backend.Float64: 1e-11}[work], backend.Get[float64](d, dots)...)
	}

	several := make([]backend.Product, 5)
	for k := range several {
		q := p
		q.X, q.Y, q.B = randomVector(d, rng, kind, x.Len), vector(n), vector(n)
		q.U, q.Dots = q.Y, backend.Dot(d.Alloc(backend.Float64, 1), q.Y)
		several[k] = q
	}
	d.Products(a, several)
	for _, q := range several {
		out.buffer("one of several products", q.Y)
		out.values("its dot", 1e-4, backend.Get[float64](d, q.Dots.Out)...)
	}
}

func vectors(d backend.Device, rng *rand.Rand, out *recorder) {
	scalars := backend.Put(d, []float64{3, -7, 0})
	s := func(k int) backend.Buffer { return scalars.Slice(k, k+1) }
	for _, n := range []int{0, 3, 1023, 6 * 1031} {
		for _, kind := range reals {
			y, u, v := randomVector(d, rng, kind, n), randomVector(d, rng, backend.Float32, n+5), randomVector(d, rng, backend.Float64, n)
			dots := d.Alloc(backend.Float64, 2)
			c := backend.Sum(y, backend.Times(2, y).Ratio(s(0), s(1)).Ratio(s(1), s(0)), backend.Times(1, u).Ratio(s(0), s(2)), backend.Times(-1, v).Ratio(s(1), s(0)))
			c.Copy, c.Dots = d.Alloc(backend.Float32, n), backend.Dot(dots, y, u)
			if kind == backend.Float32 {
				c.Also = backend.Scaling{Y: backend.Zeros(d, kind, n), D: randomVector(d, rng, kind, n), Alpha: 0.7}
			}
			if d.Combine(c); c.Also.Y.Present() {
				out.buffer("scaled sum", c.Also.Y)
			}
			out.buffer("sum", y)
			out.buffer("copy", c.Copy)
			out.values("dots", 1e-6, backend.Get[float64](d, dots)...)
			d.Combine(backend.Inner(v, backend.Dot(dots, v, u)))
			out.buffer("inner products", dots)
			for _, size := range []int{1, 3} {
				d.ScaleRows(y, 0.3, randomVector(d, rng, kind, n*size), size, v, backend.Dot(dots, u))
				out.buffer("scaled rows", y)
				out.values("dot", 1e-6, backend.Get[float64](d, dots)[0])
			}
			sum, largest := d.Norms(backend.Converted(d, u.Slice(0, n), backend.Float64), 2-n%2)
			out.values("norms", 1e-12, sum, largest)
			d.Noise(y, 12345)
			out.buffer("noise", y)
		}
	}
}

// replay checks that a recording runs only when replayed, reads its scalars then, and keeps its cuts in order.
func replay(d backend.Device, _ *rand.Rand, out *recorder) {
	x, factor := backend.Put(d, []float64{1, 2, 3}), backend.Put(d, []float64{2})
	double := backend.Sum(x, backend.Times(1, x).Ratio(factor, backend.Buffer{}))
	program := d.Record(func() {
		for range 3 {
			d.Combine(double)
		}
		d.Cut(func() { out.buffer("at the cut", x) })
		for range 3 {
			d.Combine(double)
		}
	})
	out.buffer("after recording", x)
	program.Replay()
	d.Upload(factor, backend.AsBytes([]float64{-0.5}))
	program.Replay()
	if got := backend.Get[float64](d, x); got[0] != 1 || got[2] != 3 {
		backend.Failf("two replays left %v, want 1, 2, 3", got)
	}
}

func refill(d backend.Device, rng *rand.Rand, out *recorder) {
	for k, s := range []shape{{rows: 3001, cols: 3005, mean: 4}, {rows: 200, cols: 900, mean: 3, hub: 800},
		{rows: 170, cols: 171, br: 3, bc: 3, mean: 12}, {rows: 70, cols: 71, br: 3, bc: 3, mean: 2}, {rows: 70, cols: 71, br: 4, bc: 4, mean: 5}} {
		a := random(d, rng, s)
		op, narrow := d.Pack(a, backend.Float64, a.Cols), d.Pack(a, backend.Float32, a.Cols)
		r := backend.Refilling{Scale: 1, Sizes: d.Alloc(backend.Float64, a.Rows)}
		drift := d.Refill(op, r)
		out.values("no drift", 1e-11, drift[:]...)
		r.Values, r.Expanded, r.Scale = randomVector(d, rng, backend.Float64, a.Val.Len), k%2 == 0, -0.5
		r.Copy, r.Weights = narrow.Val, d.Alloc(backend.Float64, a.Rows*a.BR)
		r.FirstInverse, r.Inverse = randomVector(d, rng, reals[k%2], a.Rows*a.Area()), d.Alloc(reals[k%2], a.Rows*a.Area())
		for _, field := range d.Refill(op, r) {
			out.values("drift", 1e-11, field)
		}
		out.matrix("refilled", d.Unpack(op))
		out.matrix("copy", d.Unpack(narrow))
		out.buffer("weights", r.Weights)
		out.buffer("inverse", r.Inverse)
	}
}

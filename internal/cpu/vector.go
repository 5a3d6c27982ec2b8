package cpu

import "github.com/amgsrv/amgsrv/internal/backend"

// reals is a vector of either real kind.
type reals struct {
	narrow []float32
	wide   []float64
}

func (d *Device) reals(b backend.Buffer) reals {
	if b.Kind == backend.Float32 {
		return reals{narrow: view[float32](d, b)}
	}
	return reals{wide: view[float64](d, b)}
}

// addTo adds c times the elements from lo on to t, or overwrites t if first.
func (v reals) addTo(t []float64, c float64, lo int, first bool) {
	if v.narrow != nil {
		accumulate(t, c, v.narrow[lo:], first)
	} else {
		accumulate(t, c, v.wide[lo:], first)
	}
}

func accumulate[T float](t []float64, c float64, x []T, first bool) {
	x = x[:len(t)]
	if first {
		for i, xi := range x {
			t[i] = c * float64(xi)
		}
		return
	}
	for i, xi := range x {
		t[i] += c * float64(xi)
	}
}

func (v reals) store(t []float64, lo int) {
	if v.wide != nil {
		copy(v.wide[lo:], t)
	} else if v.narrow != nil {
		out := v.narrow[lo:][:len(t)]
		for i, ti := range t {
			out[i] = float32(ti)
		}
	}
}

// dotter takes one chunk's share of a kernel's inner products.
type dotter struct {
	with []reals
	sums *[2]float64
	_    [64]byte // a cache line for each thread
}

// add takes the products of y's elements [lo, hi).
func (t *dotter) add(y reals, lo, hi int) {
	if y.narrow != nil {
		addDots(t, y.narrow[lo:hi], lo)
	} else {
		addDots(t, y.wide[lo:hi], lo)
	}
}

func addDots[T float](t *dotter, y []T, lo int) {
	for k, with := range t.with {
		if with.narrow != nil {
			t.sums[k] = dot(y, with.narrow[lo:])
		} else {
			t.sums[k] = dot(y, with.wide[lo:])
		}
	}
}

func dot[S, T float](x []S, y []T) float64 {
	var s0, s1, s2, s3 float64
	y = y[:len(x)]
	for ; len(x) >= 4 && len(y) >= 4; x, y = x[4:], y[4:] {
		s0 += float64(x[0]) * float64(y[0])
		s1 += float64(x[1]) * float64(y[1])
		s2 += float64(x[2]) * float64(y[2])
		s3 += float64(x[3]) * float64(y[3])
	}
	for i, xi := range x {
		s0 += float64(xi) * float64(y[i])
	}
	return (s0 + s1) + (s2 + s3)
}

// reduce queues a loop over [0, n) whose chunks contribute to dots, which it sums in order.
func (d *Device) reduce(n, grain int, dots backend.Dots, body func(lo, hi, worker int, t *dotter)) {
	out := view[float64](d, dots.Out)
	with := make([]reals, len(out))
	for k := range with {
		with[k] = d.reals(dots.With[k])
	}
	count := chunks(n, grain)
	if len(d.sums) < count {
		d.sums = make([][2]float64, count)
	}
	sums, dotters := d.sums[:count], make([]dotter, d.team.size)
	loop := d.team.job(n, grain, func(lo, hi, worker int) {
		t := &dotters[worker]
		t.with, t.sums = with, &sums[lo/grain]
		body(lo, hi, worker, t)
	})
	d.do(func() {
		loop()
		for k := range out {
			out[k] = 0
			for _, part := range sums {
				out[k] += part[k]
			}
		}
	})
}

// coefficient returns a function that reads a term's factor.
func (d *Device) coefficient(t backend.Term) func() float64 {
	var num, den [2][]float64
	for k := range num {
		num[k], den[k] = view[float64](d, t.Num[k]), view[float64](d, t.Den[k])
	}
	return func() float64 {
		c := t.Scale
		for k := range num {
			ratio := 1.0
			if num[k] != nil {
				ratio = num[k][0]
			}
			if den[k] != nil {
				if den[k][0] == 0 {
					return 0
				}
				ratio /= den[k][0]
			}
			c *= ratio
		}
		return c
	}
}

func (d *Device) Combine(c backend.Combination) {
	var vectors []reals
	var factors []func() float64
	for _, t := range c.Terms {
		if t.X.Present() {
			vectors, factors = append(vectors, d.reals(t.X)), append(factors, d.coefficient(t))
		}
	}
	y, second := d.reals(c.Y), d.reals(c.Copy)
	scratch := make([][rowGrain]float64, d.team.size)
	d.reduce(c.Y.Len, rowGrain, c.Dots, func(lo, hi, worker int, dots *dotter) {
		t := scratch[worker][:hi-lo]
		for k, x := range vectors {
			x.addTo(t, factors[k](), lo, k == 0)
		}
		if !c.Discard {
			y.store(t, lo)
		}
		second.store(t, lo)
		addDots(dots, t, lo)
	})
}

func (d *Device) ScaleRows(result backend.Buffer, alpha float64, diag backend.Buffer, n int, in backend.Buffer, dots backend.Dots) {
	y, x, scale := d.reals(result), d.reals(in), d.reals(diag)
	scratch := make([][rowGrain]float64, d.team.size)
	d.reduce(result.Len, rowGrain/n*n, dots, func(lo, hi, worker int, dots *dotter) {
		t := scratch[worker][:hi-lo]
		x.addTo(t, alpha, lo, true)
		if scale.narrow != nil {
			scaleBlocks(t, scale.narrow[lo*n:hi*n], n)
		} else {
			scaleBlocks(t, scale.wide[lo*n:hi*n], n)
		}
		y.store(t, lo)
		addDots(dots, t, lo)
	})
}

func (d *Device) Noise(result backend.Buffer, first int64) {
	y := d.reals(result)
	d.team.each(result.Len, rowGrain, func(lo, hi, _ int) {
		var t [rowGrain]float64
		for i := lo; i < hi; i++ {
			t[i-lo] = float64(backend.Hash(uint32(first+int64(i))+1)>>8)/(1<<23) - 1
		}
		y.store(t[:hi-lo], lo)
	})
}

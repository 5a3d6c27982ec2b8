package cpu

import (
	"math"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/backend/cpu/simd"
)

// pass is a kernel's one pass over its vectors, and where its inner products go.
type pass struct {
	simd.Sum
	dev    *Device
	length int
	dots   []float64
}

func (d *Device) newPass(length int, dots backend.Dots, out ...backend.Buffer) pass {
	p := pass{dev: d, length: length, dots: view[float64](d, dots.Out)}
	for k := range p.dots {
		p.With[k] = p.operand(dots.With[k])
	}
	for k, y := range out {
		p.Out[k] = p.operand(y)
	}
	return p
}

// operand returns a vector of either real kind. It checks the length, as the loops do not.
func (p *pass) operand(b backend.Buffer) simd.Vector {
	if b.Present() && b.Len < p.length {
		backend.Failf("cpu: a vector of %d elements in a sum of %d", b.Len, p.length)
	}
	if b.Kind == backend.Float32 {
		return simd.Vector{Narrow: view[float32](p.dev, b)}
	}
	return simd.Vector{Wide: view[float64](p.dev, b)}
}

// reduction returns a step that takes passes of one length through n items in chunks, and adds up
// their inner products in order. If first is not nil, it computes a chunk of pass k's first term.
func (d *Device) reduction(n, grain int, passes []pass, first func(k, lo, hi int, w *worker) simd.Vector) func() {
	width, count := passes[0].length/max(1, n), chunks(n, grain)
	if len(d.sums) < count*len(passes) {
		d.sums = make([][2]float64, count*len(passes))
	}
	sums := d.sums
	loop := d.team.job(n, grain, func(lo, hi, thread int) {
		w := &d.workers[thread]
		for k := range passes {
			s, from, to := &passes[k].Sum, lo*width, hi*width
			if first != nil {
				w.sum = *s
				w.sum.Skip(from)
				w.sum.X[0] = first(k, lo, hi, w)
				s, from, to = &w.sum, 0, to-from
			}
			dot0, dot1 := d.kernels.Sum(s, from, to)
			if passes[k].dots != nil {
				sums[k*count+lo/grain] = [2]float64{dot0, dot1}
			}
		}
	})
	return func() {
		loop()
		for k := range passes {
			for j := range passes[k].dots {
				total := 0.0
				for _, part := range sums[k*count:][:count] {
					total += part[j]
				}
				passes[k].dots[j] = total
			}
		}
	}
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

// vectorGrain is the elements in one chunk of a plain pass.
const vectorGrain = 8 * rowGrain

func (d *Device) Combine(c backend.Combination) {
	d.combine(c)
	c.Also.After(d, c.Y)
}

func (d *Device) combine(c backend.Combination) {
	passes := []pass{d.newPass(c.Y.Len, c.Dots, c.Y, c.Copy)}
	p := &passes[0]
	if c.Discard {
		p.Out[0] = simd.Vector{}
	}
	var factors [3]func() float64
	for k, t := range c.Terms {
		p.X[k], factors[k] = p.operand(t.X), d.coefficient(t)
	}
	step := d.reduction(c.Y.Len, vectorGrain, passes, nil)
	d.do(func() {
		for k, factor := range factors {
			p.F[k] = factor()
		}
		step()
	})
}

func (d *Device) ScaleRows(y backend.Buffer, alpha float64, diag backend.Buffer, n int, in backend.Buffer, dots backend.Dots) {
	p := d.newPass(y.Len, dots, y)
	x, scale := p.operand(in), p.operand(diag)
	p.F[0] = alpha
	if n == 1 {
		p.X[0], p.D = x, scale
		d.do(d.reduction(y.Len, vectorGrain, []pass{p}, nil))
		return
	}
	d.do(d.reduction(y.Len/n, rowGrain/n, []pass{p}, func(_, lo, hi int, w *worker) simd.Vector {
		t := w.wide[0][:(hi-lo)*n]
		w.widen = simd.Sum{F: [3]float64{1}, X: [3]simd.Vector{x}}
		w.widen.Skip(lo * n)
		w.widen.Out[0].Wide = t
		d.kernels.Sum(&w.widen, 0, len(t))
		if scale.Narrow != nil {
			scaleBlocks(t, scale.Narrow[lo*n*n:], n)
		} else {
			scaleBlocks(t, scale.Wide[lo*n*n:], n)
		}
		return simd.Vector{Wide: t}
	}))
}

func (d *Device) Noise(y backend.Buffer, first int64) {
	p := d.newPass(y.Len, backend.Dots{}, y)
	p.F[0] = 1
	d.do(d.reduction(y.Len, rowGrain, []pass{p}, func(_, lo, hi int, w *worker) simd.Vector {
		t := w.wide[0][:hi-lo]
		for i := range t {
			t[i] = float64(backend.Hash(uint32(first+int64(lo+i))+1)>>8)/(1<<23) - 1
		}
		return simd.Vector{Wide: t}
	}))
}

func (d *Device) Norms(vector backend.Buffer, width int) (sum, largest float64) {
	v, measure := view[float64](d, vector), d.kernels.Magnitudes
	if width == 2 {
		measure = moduli
	}
	parts := make([][2]float64, chunks(len(v), vectorGrain))
	d.team.each(len(v), vectorGrain, func(lo, hi, _ int) {
		part := &parts[lo/vectorGrain]
		part[0], part[1] = measure(v[lo:hi])
	})
	for _, part := range parts {
		sum, largest = sum+part[0], max(largest, part[1])
	}
	return sum, largest
}

// moduli returns the sum and the largest of those of complex numbers.
func moduli(v []float64) (sum, largest float64) {
	for ; len(v) >= 2; v = v[2:] {
		size := math.Sqrt(v[0]*v[0] + v[1]*v[1])
		sum, largest = sum+size, max(largest, size)
	}
	return sum, largest
}

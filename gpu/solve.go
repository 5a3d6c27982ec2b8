package gpu

import (
	"github.com/amgsrv/amgsrv/gpu/internal/kernel"
	"github.com/amgsrv/amgsrv/internal/backend"
)

func vector(b backend.Buffer) kernel.Vector {
	switch {
	case !b.Present():
		return kernel.Vector{Form: kernel.Absent}
	case b.Kind == backend.Float32:
		return kernel.Vector{Data: b, Form: kernel.Narrow}
	}
	return kernel.Vector{Data: b, Form: kernel.Wide}
}

// dots asks for the inner products of a result y, with partial sums from a block on.
func (d *device) dots(dots backend.Dots, y backend.Buffer, firstBlock int) kernel.Dots {
	args := kernel.Dots{Partial: d.partials.Slice(2*firstBlock, d.partials.Len)}
	for k, with := range dots.With {
		if args.With[k] = vector(with); with.Present() && with.Block == y.Block && with.Off == y.Off {
			args.With[k].Form = kernel.Result
		}
	}
	return args
}

// blocksFor spreads a kernel's tiles: one a block, unless it leaves partial sums. There are then whole waves
// of blocks, whether a multiprocessor holds 3, 4, 6 or 8.
func (d *device) blocksFor(tiles int, dots backend.Dots) (blocks, span int) {
	if dots.Out.Len == 0 {
		return tiles, 1
	}
	return spans(tiles, min(maxPartials, 24*d.Multiprocessors()))
}

// finishDots adds up the partial sums of the blocks from first on.
func (d *device) finishDots(dots backend.Dots, first, blocks int) {
	d.launch(dots.Out.Len*kernel.Block,
		kernel.SumPartials.With(kernel.SumArgs{Out: dots.Out, Partial: d.partials.Slice(2*first, d.partials.Len), Rows: blocks, Width: 2, FirstMax: 2}))
	d.Yields(dots.Out)
}

// traffic returns the bytes of n elements of each distinct buffer.
func traffic(n int, buffers ...backend.Buffer) (bytes int) {
	seen := map[*backend.Block]bool{nil: true}
	for _, b := range buffers {
		if !seen[b.Block] {
			seen[b.Block], bytes = true, bytes+n*b.Kind.Size()
		}
	}
	return bytes
}

// read returns the operands that a kernel reads for its dots, besides its result y.
func read(dots backend.Dots, y backend.Buffer, operands ...backend.Buffer) []backend.Buffer {
	for _, with := range dots.With {
		if with.Block != y.Block {
			operands = append(operands, with)
		}
	}
	return operands
}

// elementwise runs a kernel over the vector y, given the tiles that each of its blocks spans.
func (d *device) elementwise(y backend.Buffer, dots backend.Dots, bytes int, call func(span int) kernel.Call) {
	blocks, span := d.blocksFor(ceilDiv(y.Len, kernel.PerThread*kernel.Block), dots)
	d.launchBlocks(blocks, kernel.Block, 0, bytes, call(span))
	d.finishDots(dots, 0, blocks)
}

var combinations = [...]kernel.Kernel[kernel.CombineArgs]{kernel.Combine1, kernel.Combine2, kernel.Combine3}

// forms is what an instance of the kernel combine takes for granted.
type forms struct {
	terms, first, rest int
	also               bool
}

var leanCombinations = map[forms]kernel.Kernel[kernel.CombineArgs]{
	{2, kernel.Narrow, kernel.Narrow, false}: kernel.Combine2ff,
	{2, kernel.Wide, kernel.Narrow, false}:   kernel.Combine2df,
	{3, kernel.Wide, kernel.Wide, false}:     kernel.Combine3dd,
	{2, kernel.Narrow, kernel.Narrow, true}:  kernel.Combine2also,
	{3, kernel.Narrow, kernel.Narrow, true}:  kernel.Combine3also,
}

// leanCombination returns the instance for a launch's forms, or "" if there is none.
func leanCombination(a kernel.CombineArgs, terms int, also bool) kernel.Kernel[kernel.CombineArgs] {
	rest := a.Terms[1].X.Form
	for _, v := range []kernel.Vector{a.Terms[2].X, a.Copy, a.Dots.With[0], a.Dots.With[1]} {
		if v.Form != rest && v.Form != kernel.Absent && v.Form != kernel.Result {
			return ""
		}
	}
	if a.Y.Form != a.Terms[0].X.Form {
		return ""
	}
	return leanCombinations[forms{terms, a.Y.Form, rest, also}]
}

func (d *device) Combine(c backend.Combination) {
	y := c.Y
	if c.Discard {
		y = backend.Buffer{}
	}
	args, last := kernel.CombineArgs{Y: vector(y), Copy: vector(c.Copy), Dots: d.dots(c.Dots, c.Y, 0), N: c.Y.Len}, 0
	for k, t := range c.Terms {
		if t.X.Present() {
			args.Terms[k], last = kernel.Term{X: vector(t.X), Scale: t.Scale, Num: t.Num, Den: t.Den}, k
		}
	}
	bytes := traffic(c.Y.Len, y, c.Copy) + traffic(c.Y.Len, read(c.Dots, c.Y, c.Terms[0].X, c.Terms[1].X, c.Terms[2].X)...)
	combine := leanCombination(args, last+1, c.Also.Y.Present())
	if s := c.Also; combine == "" {
		combine = combinations[last]
	} else if s.Y.Present() {
		args.Scaled, args.D, args.Alpha, c.Also, bytes = s.Y, s.D, s.Alpha, backend.Scaling{}, bytes+2*s.Y.Bytes()
	}
	d.elementwise(c.Y, c.Dots, bytes, func(span int) kernel.Call {
		args.Span = span
		return combine.With(args)
	})
	c.Also.After(d, c.Y)
}

func (d *device) ScaleRows(y backend.Buffer, alpha float64, diag backend.Buffer, size int, x backend.Buffer, dots backend.Dots) {
	bytes := y.Bytes() + traffic(y.Len*size, diag) + traffic(y.Len, read(dots, y, x)...)
	scale := kernel.ScaleRows
	if size == 1 && dots.Out.Len == 0 && max(y.Kind, diag.Kind, x.Kind) == backend.Float32 {
		scale = kernel.ScaleRowsF
	}
	d.elementwise(y, dots, bytes, func(span int) kernel.Call {
		return scale.With(kernel.ScaleRowsArgs{Y: vector(y), D: vector(diag), X: vector(x), Alpha: alpha, Size: size, Dots: d.dots(dots, y, 0), N: y.Len, Span: span})
	})
}

func (d *device) Noise(y backend.Buffer, first int64) {
	d.launch(y.Len, kernel.Noise.With(kernel.NoiseArgs{Y: vector(y), N: y.Len, First: int(first)}))
}

func (d *device) Relax(x, u, diag, b, t, rows backend.Buffer, size int) {
	n := rows.Len * size
	d.launch(n, kernel.Relax.With(kernel.RelaxArgs{X: vector(x), U: vector(u), D: vector(diag), B: vector(b), T: vector(t), Rows: rows, N: n, Size: size}))
}

func (d *device) Norms(v backend.Buffer, width int) (sum, largest float64) {
	blocks, span := spans(ceilDiv(v.Len/width, kernel.Block), maxPartials)
	d.launchBlocks(blocks, kernel.Block, 0, v.Bytes(), kernel.Norms.With(kernel.NormsArgs{V: v, Items: v.Len / width, Width: width, Span: span, Partial: d.partials}))
	var both [2]float64
	d.reduce(both[:], blocks, 1)
	return both[0], both[1]
}

// reduce waits for the sums of the blocks' partial results or, from firstMax on, their maxima.
func (d *device) reduce(result []float64, blocks, firstMax int) {
	out := d.partials.Slice(d.partials.Len-len(result), d.partials.Len)
	d.launch(out.Len*kernel.Block, kernel.SumPartials.With(kernel.SumArgs{Out: out, Partial: d.partials, Rows: blocks, Width: out.Len, FirstMax: firstMax}))
	d.Download(backend.AsBytes(result), out)
}

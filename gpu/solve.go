package gpu

import (
	"fmt"

	"github.com/amgsrv/amgsrv/internal/backend"
)

// The forms of the kernels' struct Vector.
const (
	absent = iota
	wide
	narrow
	result
)

func vector(b backend.Buffer) []any {
	switch {
	case !b.Present():
		return []any{b, absent}
	case b.Kind == backend.Float32:
		return []any{b, narrow}
	}
	return []any{b, wide}
}

// dots is the kernels' struct Dots, for a result y and partial sums from a block on.
func (d *device) dots(dots backend.Dots, y backend.Buffer, firstBlock int) []any {
	var args []any
	for _, with := range dots.With {
		if with.Present() && with.Block == y.Block && with.Off == y.Off {
			args = append(args, with, result)
		} else {
			args = append(args, vector(with))
		}
	}
	return append(args, d.partials.Slice(2*firstBlock, d.partials.Len))
}

// blocksFor spreads a kernel's tiles: one a block, unless it leaves partial sums.
func blocksFor(tiles int, dots backend.Dots) (blocks, span int) {
	if dots.Out.Len == 0 {
		return tiles, 1
	}
	return spans(tiles, maxPartials)
}

func (d *device) finishDots(dots backend.Dots, blocks int) {
	d.launch("sum_partials", dots.Out.Len*blockThreads, dots.Out, d.partials, blocks, 2, 2)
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

// elementwise runs a vector kernel whose last arguments are its dots, its length and its span.
func (d *device) elementwise(kernel string, y backend.Buffer, dots backend.Dots, bytes int, args ...any) {
	blocks, span := blocksFor(ceilDiv(y.Len, 4*blockThreads), dots)
	d.launchBlocks(kernel, blocks, blockThreads, 0, bytes, args, d.dots(dots, y, 0), y.Len, span)
	d.finishDots(dots, blocks)
}

func (d *device) Combine(c backend.Combination) {
	y := c.Y
	if c.Discard {
		y = backend.Buffer{}
	}
	var terms []any
	for _, t := range c.Terms {
		terms = append(terms, vector(t.X), t.Scale, t.Num[0], t.Num[1], t.Den[0], t.Den[1])
	}
	bytes := traffic(c.Y.Len, y, c.Copy) + traffic(c.Y.Len, read(c.Dots, c.Y, c.Terms[0].X, c.Terms[1].X, c.Terms[2].X)...)
	d.elementwise("combine", c.Y, c.Dots, bytes, vector(y), vector(c.Copy), terms)
}

func (d *device) ScaleRows(y backend.Buffer, alpha float64, diag backend.Buffer, size int, x backend.Buffer, dots backend.Dots) {
	bytes := y.Bytes() + traffic(y.Len*size, diag) + traffic(y.Len, read(dots, y, x)...)
	d.elementwise("scale_rows", y, dots, bytes, vector(y), vector(diag), vector(x), alpha, size)
}

func (d *device) Noise(y backend.Buffer, first int64) {
	d.launch("noise", y.Len, vector(y), y.Len, first)
}

func (d *device) Pack(a backend.Matrix, kind backend.Kind, owned int, like *backend.Operator) *backend.Operator {
	op, col := &backend.Operator{Matrix: a}, backend.Buffer{}
	if like != nil {
		*op = *like
	} else {
		op.Shift = d.lanes(a.Rows, a.NNZ(), int(X("packlane", 32)))
		op.Ptr, op.Col = d.Alloc(backend.Int32, a.Ptr.Len), d.Alloc(backend.Int32, a.NNZ())
		d.Copy(op.Ptr, a.Ptr)
		boundary, _ := d.Boundary(a, owned)
		op.InteriorLo, op.InteriorHi = backend.LongestInterior(a.Rows, boundary)
		col = op.Col
	}
	op.Val = d.Alloc(kind, a.Val.Len)
	d.launch("pack", a.Rows<<op.Shift, csr(a, op.Shift), a.Area(), col, vector(op.Val))
	return op
}

// productKernel returns the instance of the template for a shape and the operands' kinds.
func productKernel(a *backend.Operator, x backend.Buffer) string {
	shape := fmt.Sprintf("%dx%d", a.BR, a.BC)
	switch shape {
	case "1x1", "2x2", "3x3", "3x6", "6x3", "6x6":
	default:
		shape = "any"
	}
	letter := map[backend.Kind]string{backend.Float32: "f", backend.Float64: "d"}
	return "product_" + shape + "_" + letter[a.Val.Kind] + letter[x.Kind]
}

func (d *device) Product(a *backend.Operator, p backend.Product, part backend.Part) {
	if p.X.Len < a.Cols*a.BC {
		backend.Failf("gpu: a vector of %d elements times a matrix of %d columns", p.X.Len, a.Cols*a.BC)
	}
	rowsPerSlice := 32 >> a.Shift
	all := ceilDiv(a.Rows, rowsPerSlice)
	lo := ceilDiv(a.InteriorLo, rowsPerSlice)
	hi := max(lo, a.InteriorHi/rowsPerSlice)
	grid := func(slices int) (int, int) { return blocksFor(ceilDiv(slices, blockThreads/32), p.Dots) }

	first, end, gap, earlier := 0, all, 0, 0
	switch part {
	case backend.Interior:
		first, end = lo, hi
	case backend.Boundary:
		gap = hi - lo
		earlier, _ = grid(gap)
	}
	blocks, span := grid(end - first - gap)
	if p.Dots.Out.Len == 0 {
		earlier = 0
	}
	rows := a.Rows * a.BR
	bytes := a.Ptr.Bytes() + a.Col.Bytes() + a.Val.Bytes() + traffic(a.Cols*a.BC, p.X) + traffic(rows, p.Y) + traffic(rows*a.BR, p.D) +
		traffic(rows, read(p.Dots, p.Y, p.X, p.B, p.U)...) - traffic(rows, p.X)
	d.launchBlocks(productKernel(a, p.X), blocks, blockThreads, 0, bytes*(end-first-gap)/max(all, 1),
		csr(a.Matrix, a.Shift), a.BR, a.BC, first, end, lo, gap, span, p.Y, p.X, p.B, p.D, p.U, p.Alpha, d.dots(p.Dots, p.Y, earlier))
	if part != backend.Interior {
		d.finishDots(p.Dots, earlier+blocks)
	}
}

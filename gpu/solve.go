package gpu

import (
	"strconv"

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

// finishDots adds up the partial sums of the blocks from first on.
func (d *device) finishDots(dots backend.Dots, first, blocks int) {
	d.launch("sum_partials", dots.Out.Len*blockThreads, dots.Out, d.partials.Slice(2*first, d.partials.Len), blocks, 2, 2)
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
	d.finishDots(dots, 0, blocks)
}

func (d *device) Combine(c backend.Combination) {
	y := c.Y
	if c.Discard {
		y = backend.Buffer{}
	}
	var terms []any
	count := 0
	for _, t := range c.Terms {
		if t.X.Present() {
			count++
		}
		terms = append(terms, vector(t.X), t.Scale, t.Num[0], t.Num[1], t.Den[0], t.Den[1])
	}
	bytes := traffic(c.Y.Len, y, c.Copy) + traffic(c.Y.Len, read(c.Dots, c.Y, c.Terms[0].X, c.Terms[1].X, c.Terms[2].X)...)
	d.elementwise("combine_"+strconv.Itoa(max(1, count)), c.Y, c.Dots, bytes, vector(y), vector(c.Copy), terms)
}

func (d *device) ScaleRows(y backend.Buffer, alpha float64, diag backend.Buffer, size int, x backend.Buffer, dots backend.Dots) {
	bytes := y.Bytes() + traffic(y.Len*size, diag) + traffic(y.Len, read(dots, y, x)...)
	kernel := "scale_rows"
	if size == 1 && dots.Out.Len == 0 && max(y.Kind, diag.Kind, x.Kind) == backend.Float32 {
		kernel = "scale_rows_f"
	}
	d.elementwise(kernel, y, dots, bytes, vector(y), vector(diag), vector(x), alpha, size)
}

func (d *device) Noise(y backend.Buffer, first int64) {
	d.launch("noise", y.Len, vector(y), y.Len, first)
}

func (d *device) Relax(x, u, diag, b, t, rows backend.Buffer, size int) {
	d.launch("relax", rows.Len*size, vector(x), vector(u), vector(diag), vector(b), vector(t), rows, rows.Len*size, size)
}

package amg

import (
	"slices"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/dist"
)

// colours splits a matrix into sets of rows that are not coupled, and so can be relaxed at once.
// The colouring crosses the partitions, so a sweep does not depend on them.
type colours struct {
	rows      backend.Buffer   // colour by colour
	sets      []backend.Buffer // the range of each colour in rows
	inverse   backend.Buffer   // of the pivot block of each of rows
	blockSize int
}

// colour returns a's colours without their pivots, and each row's key with ghosts.
func colour(a dist.Matrix) (c colours, keys backend.Buffer) {
	dev, exchanger := a.Rank.Dev, a.Exchanger(1)
	keys = dev.Alloc(backend.Int32, a.Cols)
	dev.Prioritise(keys, a.Matrix, backend.Buffer{}, a.FirstRow(), false)
	keys = settle(a, exchanger, keys, false, func(next, keys, pending backend.Buffer, round int) {
		dev.Colour(next, keys, a.Matrix, pending, round)
	})
	exchanger.Free()

	// The rows are sorted by counting.
	own := backend.Get[int32](dev, keys.Slice(0, a.Rows))
	var sizes, next [backend.MaxColours]int64
	for _, key := range own {
		sizes[uint32(key)%backend.MaxColours]++
	}
	for k := 1; k < len(next); k++ {
		next[k] = next[k-1] + sizes[k-1]
	}
	rows := make([]int32, len(own))
	for i, key := range own {
		at := &next[uint32(key)%backend.MaxColours]
		rows[*at] = int32(i)
		*at++
	}
	c.rows = backend.Put(dev, rows)
	for k, size := range dist.SumHost(a.Rank, sizes[:]...) {
		if size > 0 {
			c.sets = append(c.sets, c.rows.Slice(int(next[k]-sizes[k]), int(next[k])))
		}
	}
	c.blockSize = a.BR
	return c, keys
}

// setPivots takes over the inverses of the rows' pivots.
func (c *colours) setPivots(dev backend.Device, inverse backend.Buffer, kind backend.Kind) {
	sorted := dev.Alloc(inverse.Kind, inverse.Len)
	dev.Gather(sorted, inverse, c.rows, c.blockSize*c.blockSize)
	c.inverse = backend.Converted(dev, sorted, kind)
	dev.Free(inverse, sorted)
}

// transposed returns the same colours with their pivots transposed.
func (c colours) transposed(dev backend.Device) colours {
	c.inverse = transposedBlocks(dev, c.inverse, c.blockSize)
	return c
}

// pack returns an operator for each colour, with what selection takes from its rows of a.
func (c colours) pack(a dist.Matrix, kind backend.Kind, selection func(rows backend.Buffer) backend.Matrix) (parts []*dist.Operator) {
	for _, rows := range c.sets {
		part := a.With(selection(rows))
		parts = append(parts, part.Pack(kind))
		part.Free()
	}
	return parts
}

func (colours) whereCheap(sweeps int) int { return sweeps }

// sweep sets x = u + D⁻¹ (b − A x) colour by colour, with the scratch vector t. parts holds the
// rows of A for each colour, or nil for zeros.
func (c colours) sweep(dev backend.Device, parts []*dist.Operator, x, u, b, t backend.Buffer, backward bool) {
	order := slices.All(parts)
	if backward {
		order = slices.Backward(parts)
	}
	for k, part := range order {
		rows, area := c.sets[k], c.blockSize*c.blockSize
		inverse := c.inverse.Slice(rows.Off*area, (rows.Off+rows.Len)*area)
		switch {
		case part != nil:
			part.Times(t.Slice(0, part.Rows()), x, noDots)
			dev.Relax(x, u, inverse, b, t, rows, c.blockSize)
		case b.Present():
			dev.Relax(x, u, inverse, b, zero, rows, c.blockSize)
		}
	}
}

// gaussSeidel is multicolour Gauss-Seidel.
type gaussSeidel struct {
	colours
	parts []*dist.Operator
}

func (h *Hierarchy) newGaussSeidel(l *level, a dist.Matrix) smoother {
	c, keys := colour(a)
	c.setPivots(l.Dev, h.invertDiagonal(l, a, false), h.config.Vectors)
	l.Dev.Free(keys)
	return c.gaussSeidel(a, h.config.Values)
}

func (c colours) gaussSeidel(a dist.Matrix, kind backend.Kind) gaussSeidel {
	return gaussSeidel{c, c.pack(a, kind, func(rows backend.Buffer) backend.Matrix { return a.Rank.Dev.SelectRows(a.Matrix, rows) })}
}

func (gaussSeidel) needsScratch() bool { return false }

func (s gaussSeidel) transposed(l *level) smoother {
	a := l.a.Unpack()
	defer a.Free()
	return s.colours.transposed(l.Dev).gaussSeidel(a, l.a.Kind())
}

func (s gaussSeidel) smooth(l *level, x backend.Buffer, sweeps int, backward bool, dots backend.Dots) backend.Buffer {
	x = l.orZero(x)
	for range sweeps {
		s.sweep(l.Dev, s.parts, x, x, l.b, l.other(x), backward)
	}
	return l.withDots(x, dots)
}

// orZero returns x or, if that is absent, one of the level's vectors cleared.
func (l *level) orZero(x backend.Buffer) backend.Buffer {
	if !x.Present() {
		x = l.x[0]
		l.Dev.Zero(x)
	}
	return x
}

func (l *level) withDots(x backend.Buffer, dots backend.Dots) backend.Buffer {
	if dots.Out.Len > 0 {
		l.Dot(l.owned(x), dots)
	}
	return x
}

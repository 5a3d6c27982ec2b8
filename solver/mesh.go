package solver

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/amgsrv/amgsrv/internal/dist"
	"github.com/amgsrv/amgsrv/internal/method"
	"github.com/amgsrv/amgsrv/internal/order"
	"github.com/amgsrv/amgsrv/solver/internal/engine"
	"github.com/amgsrv/amgsrv/sparse"
)

// takeMesh checks a problem's Gradient, and takes the problem's coordinates as those of the vertices. A rank with
// no rows may leave the gradient out.
func (s *system) takeMesh(g *sparse.CSR, onAnyRank bool, o Options) error {
	if !onAnyRank {
		if o.Preconditioner == method.Maxwell {
			return invalidf("preconditioner maxwell needs the gradient, the edges × vertices matrix of −1 and 1, and the vertices' coordinates")
		}
		return nil
	}
	c := s.Coordinates
	if s.Coordinates = nil; c == nil {
		return invalidf("the gradient needs the coordinates of its vertices, with a row for each of its columns")
	}
	vertices := s.total(c.Rows)
	if g == nil && s.Rows() == 0 {
		g = &sparse.CSR{Cols: vertices, RowPtr: []int64{0}}
	}
	g, err := s.checkGradient(g)
	if err == nil {
		err = checkVertices(c, vertices, g.Cols)
	}
	if err := s.agree(err); err != nil {
		return err
	}
	m := &engine.Mesh{Gradient: g, Starts: []int{0, c.Rows}, Parts: s.parts()}
	if m.Axes, m.Unit = s.axes(c, vertices); len(m.Axes) < 2 {
		return invalidf("the vertices' coordinates vary along %d axes, but edge elements need 2 or 3", len(m.Axes))
	}
	if o.Preconditioner != "" && o.Preconditioner != method.Maxwell {
		s.notes = append(s.notes, "the gradient is not used: it serves preconditioner maxwell")
		s.gradientUnused = true
		return nil
	}
	s.mesh, s.blockSize = m, 1
	return nil
}

// checkGradient returns g in canonical form, if each row is an edge. One whose ends have been
// eliminated with the boundary has fewer than two entries.
func (s *system) checkGradient(g *sparse.CSR) (*sparse.CSR, error) {
	if g == nil {
		return nil, invalidf("the gradient is given on another rank, but not here")
	}
	if err := g.Validate(); err != nil {
		return nil, invalidf("the gradient: %w", err)
	}
	switch rows := s.Rows(); {
	case g.Imag != nil:
		return nil, invalidf("the gradient is complex, and must be real")
	case g.Rows != rows && g.Cols == rows:
		return nil, invalidf("the gradient is %d × %d, but the matrix has %d rows: transpose it, to edges × vertices", g.Rows, g.Cols, rows)
	case g.Rows > rows:
		return nil, invalidf("the gradient has %d rows, but the matrix has %d: if boundary edges were removed from the matrix, remove their rows from the gradient too", g.Rows, rows)
	case g.Rows < rows:
		return nil, invalidf("the gradient has %d rows, but the matrix has %d: it needs a row for each edge, of elements of the lowest order", g.Rows, rows)
	}
	g = s.canonical(g)
	pieces := order.Chunks(g.Rows, 1<<16)
	whole, errs := make([]bool, pieces), make([]error, pieces)
	order.Parallel(g.Rows, pieces, func(k, lo, hi int) { whole[k], errs[k] = checkEdges(g, lo, hi) })
	if err := cmp.Or(errs...); err != nil {
		return nil, err
	}
	if !slices.Contains(whole, true) && !s.shared() {
		return nil, invalidf("no row of the gradient is an edge: each needs −1 at its first vertex and 1 at its second")
	}
	return g, nil
}

// checkEdges checks some rows of a gradient, and reports whether any has both of its ends.
func checkEdges(g *sparse.CSR, lo, hi int) (whole bool, err error) {
	for i := lo; i < hi; i++ {
		ends, sum, size := 0, 0.0, 0.0
		for _, v := range g.Val[g.RowPtr[i]:g.RowPtr[i+1]] {
			if v != 0 {
				ends, sum, size = ends+1, sum+v, math.Abs(v)
			}
		}
		switch {
		case ends > 2:
			return false, invalidf("row %d of the gradient (counting from 0) is not an edge: it has %d entries, and not −1 and 1; only elements of the lowest order are supported", i, ends)
		case ends == 2 && math.Abs(sum) > 1e-12*size:
			return false, invalidf("row %d of the gradient (counting from 0) is not an edge: its entries sum to %g, but need to be −1 at the first vertex and 1 at the second", i, sum)
		}
		whole = whole || ends == 2
	}
	return whole, nil
}

// checkVertices checks a rank's coordinates, of which all ranks have total, against the gradient's columns.
func checkVertices(c *sparse.Dense, total, columns int) error {
	if err := c.Validate(); err != nil {
		return invalidf("the coordinates: %w", err)
	}
	switch {
	case c.Imag != nil:
		return invalidf("the coordinates are complex")
	case total != columns:
		return invalidf("the coordinates have %d rows, but the gradient has %d columns: each of its vertices needs one", total, columns)
	case c.Cols < 2 || c.Cols > 3:
		return invalidf("the coordinates have %d columns; with a gradient they need 2 or 3", c.Cols)
	}
	return nil
}

// axes returns the columns of c that are not constant over all ranks, and an estimate of the vertices' mean
// spacing.
func (s *system) axes(c *sparse.Dense, vertices int) (axes [][]float64, spacing float64) {
	for j := range c.Cols {
		var ends []float64
		if x := c.Column(j); len(x) > 0 {
			ends = []float64{floats.Min(x), floats.Max(x)}
		}
		if ends = slices.Concat(dist.AllGather(s.Comm.Host(), ends)...); len(ends) > 0 && slices.Max(ends) > slices.Min(ends) {
			axes, spacing = append(axes, c.Column(j)), max(spacing, slices.Max(ends)/2-slices.Min(ends)/2)
		}
	}
	return axes, spacing / math.Pow(float64(vertices), 1/float64(len(axes)))
}

// partitionedMesh returns the mesh, if there is one, for the system's order and partitions. Each
// vertex goes to the first partition that has one of its edges, so that halos are small.
func (s *system) partitionedMesh() *engine.Mesh {
	if s.mesh == nil || s.perm == nil && len(s.starts) == 2 {
		return s.mesh
	}
	given := s.mesh.Gradient
	s.draw(2*matrixBytes(given)+32*int64(given.Cols), "the partitions of the mesh")
	g := &sparse.CSR{Rows: given.Rows, RowPtr: make([]int64, 1, given.Rows+1), Col: make([]int32, 0, given.NNZ()), Val: make([]float64, 0, given.NNZ())}
	m := &engine.Mesh{Axes: make([][]float64, len(s.mesh.Axes)), Starts: []int{0}, Unit: s.mesh.Unit, Parts: s.mesh.Parts}
	number := slices.Repeat([]int32{-1}, given.Cols)
	for k, end := range s.starts[1:] {
		for i := s.starts[k]; i < end; i += m.Parts {
			from := i
			if s.perm != nil {
				from = int(s.perm[i])
			}
			col, val := given.Row(from / m.Parts)
			for _, v := range col {
				if number[v] < 0 {
					number[v], g.Cols = int32(g.Cols), g.Cols+1
					for axis, x := range s.mesh.Axes {
						m.Axes[axis] = append(m.Axes[axis], x[v])
					}
				}
				g.Col = append(g.Col, number[v])
			}
			g.Val, g.RowPtr = append(g.Val, val...), append(g.RowPtr, int64(len(g.Col)))
		}
		m.Starts = append(m.Starts, g.Cols)
	}
	m.Gradient = g.Canonical()
	return m
}

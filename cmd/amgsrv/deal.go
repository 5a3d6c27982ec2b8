package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/labels"
	"github.com/amgsrv/amgsrv/internal/order"
	"github.com/amgsrv/amgsrv/internal/ranks"
	"github.com/amgsrv/amgsrv/solver"
	"github.com/amgsrv/amgsrv/sparse"
)

// The vectors that go with a matrix.
const (
	ofRHS = iota
	ofGuess
	ofCoordinates
	ofNearNullspace
	ofNullspace
	ofFields
	vectorCount
)

var vectorNames = [vectorCount]string{"right-hand side", "initial guess", "coordinates", "near-nullspace", "null space", "fields"}

func vectorsOf(p solver.Problem, r solver.Request) [vectorCount]*sparse.Dense {
	return [...]*sparse.Dense{r.B, r.X0, p.Coordinates, p.NearNullspace, p.Nullspace, labels.Vector(p.Fields)}
}

// deal is what rank 0 has of a system, and how its rows go to the ranks.
type deal struct {
	rows    int
	matrix  *sparse.CSR // renumbered; nil if the ranks read it themselves
	vectors [vectorCount]*sparse.Dense
	starts  []int
	perm    []int32 // row i is the user's row perm[i]; nil if it is row i

	// Of edge elements. The vertices are numbered as the rows first reach them.
	gradient     *sparse.CSR
	vertices     []int32 // the user's numbers
	vertexStarts []int
}

// hand is one rank's rows, with global columns.
type hand struct {
	rows, gradient *sparse.CSR
	vectors        [vectorCount]*sparse.Dense
}

// newDeal splits a square system as the solver would for partitions, and settles o's block size.
func newDeal(p solver.Problem, r solver.Request, o *solver.Options, size int) (*deal, error) {
	if err := p.Matrix.Validate(); err != nil {
		return nil, fmt.Errorf("matrix: %w", err)
	}
	a := p.Matrix.Canonical()
	p.Coordinates = order.ByNode(p.Coordinates)
	d := &deal{rows: a.Rows, matrix: a, vectors: vectorsOf(p, r)}
	if err := settleBlockSize(order.RowsOf(a), p, o); err != nil {
		return nil, err
	}
	if d.perm, d.starts = order.Partition(a, size, o.BlockSize, nil, p.Fields); d.perm != nil {
		if d.matrix = order.Permute(a, d.perm); a.Imag != nil {
			d.matrix.Imag = order.Permute(&sparse.CSR{Rows: a.Rows, Cols: a.Cols, RowPtr: a.RowPtr, Col: a.Col, Val: a.Imag}, d.perm).Val
		}
	}
	if p.Gradient != nil {
		d.takeGradient(p.Gradient)
	}
	return d, nil
}

// settleBlockSize checks that the problem fits the matrix's rows, and gives o the unknowns of a node.
func settleBlockSize(a order.Rows, p solver.Problem, o *solver.Options) error {
	switch c := p.Coordinates; {
	case a.Count == 0:
		return fmt.Errorf("the matrix is empty: it has no rows")
	case p.Gradient != nil && c != nil && c.Rows != p.Gradient.Cols:
		return fmt.Errorf("the coordinates have %d vertices, but the gradient has %d columns", c.Rows, p.Gradient.Cols)
	case p.Gradient != nil:
		o.BlockSize = 1
	case c != nil && (c.Rows == 0 || a.Count%c.Rows != 0 || o.BlockSize > 0 && c.Rows*o.BlockSize != a.Count):
		return fmt.Errorf("the coordinates have %d nodes, which does not fit %d rows and their block size", c.Rows, a.Count)
	case c != nil:
		o.BlockSize = a.Count / c.Rows
	case o.BlockSize == 0:
		o.BlockSize = order.BlockSize(a)
	case a.Count%o.BlockSize != 0:
		return fmt.Errorf("block_size %d does not divide the matrix's %d rows", o.BlockSize, a.Count)
	}
	return nil
}

// takeGradient gives each vertex to the first rank that has one of its edges.
func (d *deal) takeGradient(g *sparse.CSR) {
	d.gradient = &sparse.CSR{Rows: g.Rows, Cols: g.Cols, RowPtr: make([]int64, 1, g.Rows+1)}
	number := slices.Repeat([]int32{-1}, g.Cols)
	reach := func(vertex int32) int32 {
		if number[vertex] < 0 {
			number[vertex], d.vertices = int32(len(d.vertices)), append(d.vertices, vertex)
		}
		return number[vertex]
	}
	for rank, lo := range d.starts[:len(d.starts)-1] {
		d.vertexStarts = append(d.vertexStarts, len(d.vertices))
		for i := lo; i < d.starts[rank+1]; i++ {
			col, val := g.Row(d.userRow(i))
			for _, vertex := range col {
				d.gradient.Col = append(d.gradient.Col, reach(vertex))
			}
			d.gradient.Val = append(d.gradient.Val, val...)
			d.gradient.RowPtr = append(d.gradient.RowPtr, int64(len(d.gradient.Col)))
		}
	}
	for vertex := range number {
		reach(int32(vertex))
	}
	d.gradient, d.vertexStarts = d.gradient.Canonical(), append(d.vertexStarts, g.Cols)
}

func (d *deal) userRow(i int) int {
	if d.perm == nil {
		return i
	}
	return int(d.perm[i])
}

// hand returns a rank's rows. Its columns and values are still the whole matrix's memory.
func (d *deal) hand(rank int) hand {
	lo, hi := d.starts[rank], d.starts[rank+1]
	h := hand{rows: rowsOf(d.matrix, lo, hi), gradient: rowsOf(d.gradient, lo, hi)}
	for k, v := range d.vectors {
		switch {
		case v == nil:
		case k == ofCoordinates && d.gradient != nil:
			own := d.vertices[d.vertexStarts[rank]:d.vertexStarts[rank+1]]
			h.vectors[k] = picked(v, len(own), func(i int) int { return int(own[i]) })
		default:
			width := d.rows / v.Rows // coordinates have a row for each node
			h.vectors[k] = picked(v, (hi-lo)/width, func(i int) int { return d.userRow(lo+i*width) / width })
		}
	}
	return h
}

func rowsOf(a *sparse.CSR, lo, hi int) *sparse.CSR {
	if a == nil {
		return nil
	}
	first, end := a.RowPtr[lo], a.RowPtr[hi]
	part := &sparse.CSR{Rows: hi - lo, Cols: a.Cols, RowPtr: slices.Clone(a.RowPtr[lo : hi+1]), Col: a.Col[first:end], Val: a.Val[first:end]}
	if a.Imag != nil {
		part.Imag = a.Imag[first:end]
	}
	for i := range part.RowPtr {
		part.RowPtr[i] -= first
	}
	return part
}

// picked returns the vectors whose row i is v's row from(i).
func picked(v *sparse.Dense, rows int, from func(int) int) *sparse.Dense {
	part := sparse.NewDense(rows, v.Cols)
	for j := range v.Cols {
		all, own := v.Column(j), part.Column(j)
		for i := range own {
			own[i] = all[from(i)]
		}
	}
	if v.Imag != nil {
		part.Imag = picked(&sparse.Dense{Rows: v.Rows, Cols: v.Cols, Data: v.Imag}, rows, from).Data
	}
	return part
}

// scatter returns this rank's rows, and leaves none in the deal. That is nil except on rank 0.
func (d *deal) scatter(c *ranks.Network) hand {
	if c.Rank() > 0 {
		return decodeHand(c.Exchange(nil, nil, make([]int, handMessages)))
	}
	for rank := 1; rank < c.Size(); rank++ {
		c.Exchange(slices.Repeat([]int{rank}, handMessages), d.hand(rank).encode(), nil)
	}
	h := d.hand(0)
	if a := h.rows; a != nil {
		a.Col, a.Val, a.Imag = slices.Clone(a.Col), slices.Clone(a.Val), slices.Clone(a.Imag)
	}
	*d = deal{starts: d.starts, perm: d.perm}
	return h
}

// A hand travels as the four arrays of each matrix, the two of its vectors, and all their shapes.
const handMessages = 2*4 + 2*vectorCount + 1

func (h hand) encode() (messages [][]byte) {
	var shapes []int64
	for _, a := range []*sparse.CSR{h.rows, h.gradient} {
		a = cmp.Or(a, &sparse.CSR{Rows: -1})
		messages = append(messages, backend.AsBytes(a.RowPtr), backend.AsBytes(a.Col), backend.AsBytes(a.Val), backend.AsBytes(a.Imag))
		shapes = append(shapes, int64(a.Rows), int64(a.Cols))
	}
	for _, v := range h.vectors {
		v = cmp.Or(v, &sparse.Dense{Rows: -1})
		messages, shapes = append(messages, backend.AsBytes(v.Data), backend.AsBytes(v.Imag)), append(shapes, int64(v.Rows), int64(v.Cols))
	}
	return append(messages, backend.AsBytes(shapes))
}

func decodeHand(m [][]byte) (h hand) {
	shapes := backend.FromBytes[int64](m[handMessages-1])
	for _, a := range []**sparse.CSR{&h.rows, &h.gradient} {
		if shapes[0] >= 0 {
			*a = &sparse.CSR{Rows: int(shapes[0]), Cols: int(shapes[1]),
				RowPtr: backend.FromBytes[int64](m[0]), Col: backend.FromBytes[int32](m[1]), Val: backend.FromBytes[float64](m[2]), Imag: imagOf(m[3])}
		}
		m, shapes = m[4:], shapes[2:]
	}
	for k := range h.vectors {
		if rows := int(shapes[2*k]); rows >= 0 {
			h.vectors[k] = &sparse.Dense{Rows: rows, Cols: int(shapes[2*k+1]), Data: backend.FromBytes[float64](m[2*k]), Imag: imagOf(m[2*k+1])}
		}
	}
	return h
}

// imagOf returns nil for the empty message of real values.
func imagOf(message []byte) []float64 {
	if len(message) == 0 {
		return nil
	}
	return backend.FromBytes[float64](message)
}

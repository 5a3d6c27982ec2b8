package dist

import (
	"sync"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/sparse"
)

// Piece is a rank's rows of a matrix in host memory: the rows [Lo, Hi) of Matrix,
// each sorted by column.
type Piece struct {
	Matrix *sparse.CSR
	Lo, Hi int
	// Diagonal is the column of row Lo's diagonal entry. The Hi − Lo columns from there are owned.
	Diagonal int
	// Outside holds the global numbers of the other columns, in their order. If it is nil,
	// the columns are global numbers themselves.
	Outside []int64
	// Columns, if set, is the columns' layout, where that is not the rows'. Diagonal is then the first owned one.
	Columns Layout
}

// Upload puts a piece on the rank's device. Ghosts come in whole nodes of blockSize columns.
func Upload(r Rank, p Piece, blockSize int) Matrix {
	dev, a, rows := r.Dev, p.Matrix, p.Hi-p.Lo
	layout, columns := r.Layout(rows), p.Columns
	if columns == nil {
		columns = layout
	}
	lo, hi := r.Range(columns)
	owned := int(hi - lo)
	first, end := a.RowPtr[p.Lo], a.RowPtr[p.Hi]
	backend.CheckCount(end - first)

	defer backend.Draw(dev, 4*int64(rows), "the rows' offsets").Close()
	var outside []run
	var longest int32
	ptr := make([]int32, rows+1)
	var scanning sync.WaitGroup
	scanning.Go(func() {
		for i := range ptr {
			ptr[i] = int32(a.RowPtr[p.Lo+i] - first)
			longest = max(longest, ptr[i]-ptr[max(i, 1)-1])
		}
		if r.Distributed() {
			outside = p.outsideColumns(owned)
		}
	})
	local := backend.Matrix{Rows: rows, BR: 1, BC: 1}
	local.Val, local.Col = backend.Put(dev, a.Val[first:end]), backend.Put(dev, a.Col[first:end])
	scanning.Wait()
	local.Ptr, local.Longest = backend.Put(dev, ptr), int(longest)

	ids := numbers(outside)
	for k, c := range ids {
		ids[k] = p.global(c)
	}
	return NewMatrix(r, ownedFirst(dev, local, p.Diagonal, owned, outside), layout, columns, ids).WholeNodes(blockSize)
}

func consecutive(first, count int) []int32 {
	list := make([]int32, count)
	for k := range list {
		list[k] = int32(first + k)
	}
	return list
}

// WholeNodes adds ghosts to a scalar matrix, in place, until they come in nodes of size columns.
func (a Matrix) WholeNodes(size int) Matrix {
	var ghosts []int64
	for _, g := range a.Ghosts {
		if node := g - g%int64(size); len(ghosts) == 0 || ghosts[len(ghosts)-1] < node {
			for e := range int64(size) {
				ghosts = append(ghosts, node+e)
			}
		}
	}
	if len(ghosts) == len(a.Ghosts) {
		return a
	}
	lo, hi := a.Rank.Range(a.ColLayout)
	cols := newNumbering(lo, hi, appendRuns(nil, 0, ghosts))
	a.renumber(a.Col, 0, cols.moves(a.ghostRuns()))
	a.Cols = cols.columns()
	return NewMatrix(a.Rank, a.Matrix, a.RowLayout, a.ColLayout, cols.ghosts)
}

// outsideColumns returns the columns that occur and are not owned, ascending, with their own numbers as the global ones.
func (p Piece) outsideColumns(owned int) (runs []run) {
	lo, hi := int32(p.Diagonal), int32(p.Diagonal+owned)
	found := make([]int64, (p.Matrix.Cols+63)/64)
	for i := p.Lo; i < p.Hi; i++ {
		cols, _ := p.Matrix.Row(i)
		for k := 0; k < len(cols) && cols[k] < lo; k++ {
			found[cols[k]/64] |= 1 << (cols[k] % 64)
		}
		for k := len(cols) - 1; k >= 0 && cols[k] >= hi; k-- {
			found[cols[k]/64] |= 1 << (cols[k] % 64)
		}
	}
	for _, r := range backend.BitRuns(found, 0) {
		runs = append(runs, run{int64(r.First), r.First, r.End - r.First})
	}
	return runs
}

func (p Piece) global(col int64) int64 {
	switch {
	case p.Outside == nil:
		return col
	case col < int64(p.Diagonal):
		return p.Outside[col]
	}
	return p.Outside[col-int64(p.Hi-p.Lo)]
}

package dist

import "github.com/amgsrv/amgsrv/internal/backend"

// Matrix is a rank's rows of a distributed matrix. Layouts and ghosts count blocks.
type Matrix struct {
	backend.Matrix
	Rank                 Rank
	RowLayout, ColLayout Layout
	Ghosts               []int64 // the global numbers of the columns past the owned ones, ascending
	plan                 **halo  // made on first need, and shared by matrices with these ghosts
}

// NewMatrix wraps a rank's rows.
func NewMatrix(r Rank, local backend.Matrix, rows, cols Layout, ghosts []int64) Matrix {
	return Matrix{Matrix: local, Rank: r, RowLayout: rows, ColLayout: cols, Ghosts: ghosts, plan: new(*halo)}
}

// With returns other rows over the same rows and columns.
func (a Matrix) With(local backend.Matrix) Matrix {
	a.Matrix = local
	return a
}

// WithValues returns a matrix that shares a's pattern.
func (a Matrix) WithValues(val backend.Buffer, br, bc int) Matrix {
	a.Val, a.BR, a.BC = val, br, bc
	return a
}

// Free releases the matrix.
func (a Matrix) Free() { a.Matrix.Free(a.Rank.Dev) }

// Owned returns the number of columns that are not ghosts.
func (a Matrix) Owned() int { return a.Cols - len(a.Ghosts) }

// FirstRow returns the global number of row 0.
func (a Matrix) FirstRow() int64 { return a.RowLayout[a.Rank.Comm.Rank()] }

// Size returns the scalar rows and stored values of the whole matrix.
func (a Matrix) Size() (rows, entries int64) {
	return a.RowLayout.Total() * int64(a.BR), SumHost(a.Rank, int64(a.Val.Len))[0]
}

func (a Matrix) halo() *halo {
	if *a.plan == nil {
		*a.plan = newHalo(a.Rank, a.ColLayout, a.Ghosts)
	}
	return *a.plan
}

// Exchanger returns the means to fill the ghosts of vectors with width values per column.
func (a Matrix) Exchanger(width int) *Exchanger { return a.halo().exchanger(width) }

// Blocks regroups a scalar matrix from Upload into size × size blocks.
func (a Matrix) Blocks(size int) Matrix {
	var ghosts []int64
	low := 0
	for k := 0; k < len(a.Ghosts); k += size {
		ghosts = append(ghosts, a.Ghosts[k]/int64(size))
		if a.Ghosts[k] < a.FirstRow() {
			low += size
		}
	}
	nodes := make(Layout, len(a.RowLayout))
	for k, start := range a.RowLayout {
		nodes[k] = start / int64(size)
	}
	return NewMatrix(a.Rank, a.Rank.Dev.Blocks(a.Matrix, size, low), nodes, nodes, ghosts)
}

// Expanded is the inverse of Blocks, but keeps the zeros that filled them up.
func (a Matrix) Expanded() Matrix {
	size := int64(a.BR)
	var ghosts []int64
	for _, node := range a.Ghosts {
		for e := range size {
			ghosts = append(ghosts, node*size+e)
		}
	}
	layout := a.RowLayout.times(size)
	return NewMatrix(a.Rank, a.Rank.Dev.Expand(a.Matrix), layout, layout, ghosts)
}

// ghostIDs returns the ghosts' global numbers modulo 2³².
func (a Matrix) ghostIDs() []int32 {
	ids := make([]int32, len(a.Ghosts))
	for k, g := range a.Ghosts {
		ids[k] = int32(g)
	}
	return ids
}

// Scales returns those of Equilibrate for a scalar matrix, with ghosts.
func (a Matrix) Scales() backend.Buffer {
	scales := a.Rank.Dev.Alloc(backend.Float64, a.Cols)
	a.Rank.Dev.Equilibrate(scales, a.Matrix)
	exchanger := a.Exchanger(1)
	exchanger.Fill(scales)
	exchanger.Free()
	return scales
}

// Survey measures a whole scalar matrix.
func (a Matrix) Survey() backend.Survey {
	dev := a.Rank.Dev
	scales, ghostIDs := a.Scales(), backend.Put(dev, a.ghostIDs())
	own := dev.Survey(a.Matrix, scales, a.FirstRow(), ghostIDs)
	dev.Free(scales, ghostIDs)
	var total backend.Survey
	for _, part := range AllGather(a.Rank, own[:]) {
		total.Merge(backend.Survey(part))
	}
	return total
}

// ghostRuns returns the runs of all ghosts.
func (a Matrix) ghostRuns() []run { return appendRuns(nil, a.Owned(), a.Ghosts) }

// renumber moves the owned ones of some of a's columns by shift, and the ghosts by a table.
func (a Matrix) renumber(col backend.Buffer, shift int, ghosts moves) {
	renumber(a.Rank.Dev, col, 0, a.Owned(), shift, ghosts)
}

// ghostsTo returns the table that sends ghost k to column to[k].
func (a Matrix) ghostsTo(to []int32) (m moves) {
	for k, col := range to {
		m.add(int32(a.Owned()+k), col)
	}
	return m
}

// pruned drops the ghosts that no entry uses. It changes a's columns in place.
func (a Matrix) pruned() Matrix {
	used := a.Rank.Dev.Occurring(a.Matrix, a.Owned())
	if backend.Count(used) == len(a.Ghosts) {
		return a
	}
	runs := a.globalRuns(used)
	return NewMatrix(a.Rank, ownedFirst(a.Rank.Dev, a.Matrix, 0, a.Owned(), runs), a.RowLayout, a.ColLayout, numbers(runs))
}

// WithAllColumns numbers a's columns globally, in place, for vectors that every rank holds whole.
func (a Matrix) WithAllColumns() Matrix {
	first, _ := a.Rank.Range(a.ColLayout)
	a.renumber(a.Col, int(first), a.ghostsTo(a.ghostIDs()))
	local := a.Matrix
	local.Cols = int(a.ColLayout.Total())
	return NewMatrix(a.Rank.Alone(), local, Layout{0, int64(a.Rows)}, Layout{0, a.ColLayout.Total()}, nil)
}

// WithOwnColumns is the inverse of WithAllColumns, in place, for rows that have a's ghosts.
func (a Matrix) WithOwnColumns(rows backend.Matrix) Matrix {
	first, _ := a.Rank.Range(a.ColLayout)
	ghosts := a.ghostRuns()
	for k, r := range ghosts {
		ghosts[k].col = int32(r.id)
	}
	return a.With(ownedFirst(a.Rank.Dev, rows, int(first), a.Owned(), ghosts))
}

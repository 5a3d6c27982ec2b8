package order

import (
	"iter"
	"slices"

	"github.com/amgsrv/amgsrv/sparse"
)

// Rows reads a few rows at a time of a square matrix, which may lie on a device.
type Rows struct {
	Count int
	// Select returns the listed rows as a matrix, whose column Diagonal + i is that of row i.
	// Columns that are no row's are left out of account.
	Select   func(rows []int32) *sparse.CSR
	Diagonal int
}

// RowsOf reads a matrix on the host, whose rows need not be sorted.
func RowsOf(a *sparse.CSR) Rows {
	return Rows{Count: a.Rows, Select: func(rows []int32) *sparse.CSR {
		b := &sparse.CSR{Rows: len(rows), Cols: a.Cols, RowPtr: make([]int64, len(rows)+1)}
		for k, i := range rows {
			col, val := a.Row(int(i))
			b.Col, b.Val = append(b.Col, col...), append(b.Val, val...)
			b.RowPtr[k+1] = b.NNZ()
		}
		return b
	}}
}

// Memory holds the rows that were read last, since one analysis after another starts from the same sample.
type Memory struct {
	list []int32
	rows *sparse.CSR
}

// With returns a reader that asks a only for rows that m does not hold. m may be nil.
func (a Rows) With(m *Memory) Rows {
	if read := a.Select; m != nil {
		a.Select = func(list []int32) *sparse.CSR {
			if m.rows == nil || !slices.Equal(list, m.list) {
				m.list, m.rows = slices.Clone(list), read(list)
			}
			rows := *m.rows
			rows.Col, rows.Val = slices.Clone(rows.Col), slices.Clone(rows.Val)
			return &rows
		}
	}
	return a
}

// row is one row, with ascending columns.
type row struct {
	i    int
	cols []int32
	vals []float64
}

// stencil reports whether a row says anything about the nodes: it neither only fixes a value, nor is a long constraint.
func (r row) stencil() bool { return len(r.cols) >= 2 && len(r.cols) <= longRow }

func (a Rows) read(list []int32) []row {
	b, rows := a.Select(list).Canonical(), make([]row, len(list))
	for k, i := range list {
		cols, vals := b.Row(k)
		for e := range cols {
			cols[e] -= int32(a.Diagonal)
		}
		lo, _ := slices.BinarySearch(cols, 0)
		hi, _ := slices.BinarySearch(cols, int32(a.Count))
		rows[k] = row{int(i), cols[lo:hi], vals[lo:hi]}
	}
	return rows
}

// nodes reads a sample of count nodes, each with size rows that lie stride apart from first(node) on.
func (a Rows) nodes(nodes, count, size, stride int, first func(node int) int) iter.Seq[[]row] {
	var list []int32
	for node := range sample(nodes, count) {
		for k := range size {
			list = append(list, int32(first(node)+k*stride))
		}
	}
	return slices.Chunk(a.read(list), size)
}

// sampled reads a sample of count rows.
func (a Rows) sampled(count int) []row {
	var list []int32
	for i := range sample(a.Count, count) {
		list = append(list, int32(i))
	}
	return a.read(list)
}

// at returns the row's entry in column j.
func (r row) at(j int) float64 {
	if k, found := slices.BinarySearch(r.cols, int32(j)); found {
		return r.vals[k]
	}
	return 0
}

// fixesValue reports whether the diagonal is the row's only entry, besides any stored zeros.
func (r row) fixesValue() bool {
	for e, j := range r.cols {
		if r.vals[e] != 0 && int(j) != r.i {
			return false
		}
	}
	return r.at(r.i) != 0
}

// Subset returns the rows and columns in an ascending list.
func (a Rows) Subset(members []int32) Rows {
	return Rows{Count: len(members), Select: func(rows []int32) *sparse.CSR {
		b := &sparse.CSR{Rows: len(rows), Cols: len(members), RowPtr: make([]int64, len(rows)+1)}
		for k, r := range a.read(Gather(members, rows)) {
			for e, j := range r.cols {
				if at, found := slices.BinarySearch(members, j); found {
					b.Col, b.Val = append(b.Col, int32(at)), append(b.Val, r.vals[e])
				}
			}
			b.RowPtr[k+1] = b.NNZ()
		}
		return b
	}}
}

// sample yields count numbers below n, or all of them if there are no more. It takes one from each
// of count equal ranges, at a hashed place, so that it cannot fall in step with a grid.
func sample(n, count int) iter.Seq[int] {
	return func(yield func(int) bool) {
		count = min(count, n)
		for k := range count {
			lo, hi := k*n/count, (k+1)*n/count
			h := uint64(k+1) * 0x9e3779b97f4a7c15
			h = (h ^ h>>32) * 0xd6e8feb86659fd93
			if !yield(lo + int(h>>33)%(hi-lo)) {
				return
			}
		}
	}
}

package dist

import "github.com/amgsrv/amgsrv/internal/backend"

// Dense returns the whole of a small square matrix on the host, row by row.
func (a Matrix) Dense() []float64 {
	all, size := a.gathered(), a.BR
	n := len(all.length) * size
	dense, at := make([]float64, n*n), 0
	for node, length := range all.length {
		for range length {
			for e, v := range all.val[at*a.Area():][:a.Area()] {
				dense[(node*size+e/size)*n+int(all.col[at])*size+e%size] = v
			}
			at++
		}
	}
	return dense
}

// FromDense returns this rank's rows of a small dense matrix, as a scalar one. nodes is the
// layout of its rows and columns in groups of size.
func FromDense(r Rank, nodes Layout, size int, dense []float64) Matrix {
	layout := make(Layout, len(nodes))
	for k, start := range nodes {
		layout[k] = start * int64(size)
	}
	n := layout.Total()
	lo, hi := r.Range(layout)
	ids := make([]int64, n)
	for j := range ids {
		ids[j] = int64(j)
	}
	cols := newNumbering(lo, hi, ids)
	row, ptr, col := cols.local(ids), []int32{0}, []int32(nil)
	for range hi - lo {
		col = append(col, row...)
		ptr = append(ptr, int32(len(col)))
	}
	local := backend.Matrix{Rows: int(hi - lo), Cols: int(n), BR: 1, BC: 1,
		Ptr: backend.Put(r.Dev, ptr), Col: backend.Put(r.Dev, col), Val: backend.Put(r.Dev, dense[lo*n:hi*n])}
	return NewMatrix(r, local, layout, layout, cols.ghosts)
}

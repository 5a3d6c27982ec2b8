package dist

import (
	"slices"

	"github.com/amgsrv/amgsrv/internal/backend"
)

// Dense returns the whole of a small square matrix on the host, row by row.
func (a Matrix) Dense() []float64 {
	dev, size := a.Rank.Dev, a.BR
	n := int(a.ColLayout.Total()) * size
	ptr, col, val := backend.Get[int32](dev, a.Ptr), backend.Get[int32](dev, a.Col), backend.Get[float64](dev, a.Val)
	own := make([]float64, a.Rows*size*n)
	for node := range a.Rows {
		for k := int(ptr[node]); k < int(ptr[node+1]); k++ {
			for e, v := range val[k*a.Area():][:a.Area()] {
				own[(node*size+e/size)*n+int(a.global(col[k]))*size+e%size] = v
			}
		}
	}
	return slices.Concat(AllGather(a.Rank, own)...)
}

// Inverse is the device's Invert, for a matrix that one rank holds whole.
func (a Matrix) Inverse(floor, most float64) (inverse Matrix, ok bool) {
	local, ok := a.Rank.Dev.Invert(a.Matrix, floor, most)
	if !ok {
		local.Free(a.Rank.Dev)
		return Matrix{}, false
	}
	layout := a.RowLayout.times(int64(a.BR))
	return NewMatrix(a.Rank, local, layout, layout, nil), true
}

// FromDense returns this rank's rows of a small dense matrix, as a scalar one. nodes is the
// layout of its rows and columns in groups of size.
func FromDense(r Rank, nodes Layout, size int, dense []float64) Matrix {
	layout := nodes.times(int64(size))
	n := layout.Total()
	lo, hi := r.Range(layout)
	cols, owned := newNumbering(lo, hi, []run{{count: int32(n)}}), int(hi-lo)
	row := slices.Concat(consecutive(owned, int(lo)), consecutive(0, owned), consecutive(int(hi), int(n-hi)))
	ptr, col := []int32{0}, []int32(nil)
	for range hi - lo {
		col = append(col, row...)
		ptr = append(ptr, int32(len(col)))
	}
	local := backend.Matrix{Rows: int(hi - lo), Cols: int(n), BR: 1, BC: 1,
		Ptr: backend.Put(r.Dev, ptr), Col: backend.Put(r.Dev, col), Val: backend.Put(r.Dev, dense[lo*n:hi*n])}
	return NewMatrix(r, local, layout, layout, cols.ghosts)
}

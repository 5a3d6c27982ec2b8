package dist

import "github.com/amgsrv/amgsrv/internal/backend"

// Add returns a + b, with sorted rows, for scalar matrices of the same layouts. It forms [I I] [a; b].
func Add(a, b Matrix) Matrix {
	r, dev, n := a.Rank, a.Rank.Dev, a.Rows
	lo, hi := r.Range(a.ColLayout)
	order := newGlobalOrder(lo, hi, append(a.Ghosts[:len(a.Ghosts):len(a.Ghosts)], b.Ghosts...))
	entries := a.NNZ() + b.NNZ()
	backend.CheckCount(int64(entries))
	stacked := backend.Matrix{Rows: 2 * n, Cols: order.count(), BR: 1, BC: 1, Longest: max(a.Longest, b.Longest),
		Ptr: backend.Zeros(dev, backend.Int32, 2*n+1), Col: dev.Alloc(backend.Int32, entries), Val: dev.Alloc(backend.Float64, entries)}
	for k, m := range []Matrix{a, b} {
		start := k * a.NNZ()
		ends, col := stacked.Ptr.Slice(k*n+1, (k+1)*n+1), stacked.Col.Slice(start, start+m.NNZ())
		dev.Copy(ends, m.Ptr.Slice(1, n+1))
		dev.Copy(col, m.Col)
		dev.Copy(stacked.Val.Slice(start, start+m.NNZ()), m.Val)
		shift(dev, ends, start)
		m.renumber(col, order.diagonal, m.ghostsTo(order.columns(m.Ghosts)))
	}
	ptr, col := make([]int32, n+1), make([]int32, 2*n)
	for i := range n {
		ptr[i+1], col[2*i], col[2*i+1] = int32(2*i+2), int32(i), int32(n+i)
	}
	pairs := backend.Matrix{Rows: n, Cols: 2 * n, BR: 1, BC: 1, Longest: 2,
		Ptr: backend.Put(dev, ptr), Col: backend.Put(dev, col), Val: backend.Repeated(dev, []float64{1}, 2*n)}
	sum := dev.Multiply(pairs, stacked, backend.Multiplication{})
	dev.Free(append(pairs.Buffers(), stacked.Buffers()...)...)
	return NewMatrix(r, order.ownedFirst(dev, sum), a.RowLayout, a.ColLayout, order.ghosts)
}

package dist

import (
	"slices"

	"github.com/amgsrv/amgsrv/internal/backend"
)

// Multiply returns a b. Each rank fetches the rows of b that its ghosts stand for. A b from a product in AnyOrder
// can only be freed afterwards.
func Multiply(a, b Matrix, how backend.Multiplication) Matrix {
	r, dev := a.Rank, a.Rank.Dev
	// Loose rows can only be sent to a device of the same type.
	how.Loose = how.AnyOrder && (!r.Distributed() || r.direct() || r.Linked())
	if 2*len(a.Ghosts) <= a.Rows { // room for a wider halo's rows would be more than the product
		how.Spare = 2 * len(a.Ghosts)
	}
	if !r.Distributed() {
		return NewMatrix(r, dev.Multiply(a.Matrix, b.Matrix, how), a.RowLayout, b.ColLayout, nil)
	}
	h := a.halo()
	extended, arrived := b.stack(h.out, h.wanted, h.in.peer, false)
	occurring := [][]run{b.ghostRuns()}
	for _, s := range arrived {
		occurring = append(occurring, s.columns)
	}
	lo, hi := r.Range(b.ColLayout)
	cols := newNumbering(lo, hi, occurring...)
	extended.Cols = cols.columns()
	b.renumber(extended.Col.Slice(0, b.NNZ()), 0, cols.moves(occurring[0]))
	renumberArrivals(dev, arrived, cols.moves)
	product := NewMatrix(r, dev.Multiply(a.Matrix, extended, how), a.RowLayout, b.ColLayout, cols.ghosts)
	for k, buffer := range extended.Buffers() {
		if buffer.Block != b.Buffers()[k].Block {
			dev.Free(buffer)
		}
	}
	if how.AnyOrder || how.Interim { // it is only passed on, so spare ghosts cost nothing
		return product
	}
	return product.pruned()
}

// Thinned frees a, and returns what the kernel Thin keeps of it, with the same ghosts.
func (a Matrix) Thinned(threshold float64, square bool) Matrix {
	defer a.Free()
	return a.With(a.Rank.Dev.Thin(a.Matrix, threshold, square))
}

// Transpose returns aᵀ. Each rank sends its rows that have ghosts to the ghosts' owners, where
// those rows become ghosts in turn.
func Transpose(a Matrix) Matrix {
	r, dev := a.Rank, a.Rank.Dev
	if !r.Distributed() {
		return NewMatrix(r, dev.Transpose(a.Matrix, a.Cols), a.ColLayout, a.RowLayout, nil)
	}
	h := a.halo()
	var way route
	lists := make([][]int32, len(h.in.peer))
	for k, peer := range h.in.peer {
		lists[k] = dev.Reaching(a.Matrix, a.Owned()+h.in.start[k], a.Owned()+h.in.start[k+1])
		way.add(peer, len(lists[k]))
	}
	rows := slices.Concat(lists...)
	defer backend.Draw(dev, 24*int64(len(rows)), "the lists of another partition's rows").Close()
	extended, arrived := a.stack(way, rows, h.out.peer, true)
	lo, hi := r.Range(a.ColLayout)
	renumberArrivals(dev, arrived, func(columns []run) moves {
		m := newMoves(len(columns) + 2)
		for c, owned := range cutAt(columns, lo, hi) {
			if owned {
				m.add(c.col, int32(c.id-lo))
			} else { // past the owned ones, where the transpose leaves them out
				m.add(c.col, int32(hi-lo))
				extended.Cols = max(extended.Cols, a.Owned()+int(c.count))
			}
		}
		return m
	})
	defer extended.Free(dev)
	transposed := dev.Transpose(extended, a.Owned())
	ghosts := make([]int64, 0, extended.Rows-a.Rows) // while the device is busy
	for _, s := range arrived {
		first := a.RowLayout[s.peer]
		for _, i := range s.numbers {
			ghosts = append(ghosts, first+int64(i))
		}
	}
	return NewMatrix(r, transposed, a.ColLayout, a.RowLayout, ghosts)
}

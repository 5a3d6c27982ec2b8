package dist

import "github.com/amgsrv/amgsrv/internal/backend"

// Multiply returns a b. Each rank fetches the rows of b that its ghosts stand for; only those
// rows pass through the hosts.
func Multiply(a, b Matrix, how backend.Multiplication) Matrix {
	r, dev := a.Rank, a.Rank.Dev
	if !r.Distributed() {
		return NewMatrix(r, dev.Multiply(a.Matrix, b.Matrix, how), a.RowLayout, b.ColLayout, nil)
	}
	h := a.halo()
	messages := make([][]byte, len(h.out.peer))
	for k := range messages {
		messages[k] = b.read(h.wanted[h.out.start[k]:h.out.start[k+1]]).encode()
	}
	fetched := decodeRows(r.Comm.Exchange(h.out.peer, messages, h.in.peer))

	lo, hi := r.Range(b.ColLayout)
	cols := newNumbering(lo, hi, b.Ghosts, fetched.col)
	extended := stacked(dev, b.Matrix, fetched.length, cols.local(fetched.col), fetched.val)
	extended.Cols = cols.columns()
	if len(cols.ghosts) > len(b.Ghosts) {
		b.renumber(extended.Col.Slice(0, b.NNZ()), 0, cols.local(b.Ghosts))
	}
	product := dev.Multiply(a.Matrix, extended, how)
	extended.Free(dev)
	return NewMatrix(r, product, a.RowLayout, b.ColLayout, cols.ghosts).pruned()
}

// Transpose returns aᵀ. Each rank sends the entries in its ghost columns to their owners, where
// the rows that they came from become ghosts.
func Transpose(a Matrix) Matrix {
	r, dev := a.Rank, a.Rank.Dev
	if !r.Distributed() {
		return NewMatrix(r, dev.Transpose(a.Matrix, a.Cols), a.ColLayout, a.RowLayout, nil)
	}
	h := a.halo()
	rows, _ := dev.Boundary(a.Matrix, a.Owned())
	boundary := a.read(rows)
	entries, numbers := make([][]byte, len(h.in.peer)), make([][]byte, len(h.in.peer))
	for k, peer := range h.in.peer {
		part, which := boundary.within(a.ColLayout[peer], a.ColLayout[peer+1], a.Area())
		for n, i := range which {
			which[n] = a.FirstRow() + int64(rows[i])
		}
		entries[k], numbers[k] = part.encode(), backend.AsBytes(which)
	}
	received := decodeRows(r.Comm.Exchange(h.in.peer, entries, h.out.peer))
	var ghosts []int64
	for _, message := range r.Comm.Exchange(h.in.peer, numbers, h.out.peer) {
		ghosts = append(ghosts, backend.FromBytes[int64](message)...)
	}
	extended := stacked(dev, a.Matrix, received.length, newNumbering(r.Range(a.ColLayout)).local(received.col), received.val)
	defer extended.Free(dev)
	return NewMatrix(r, dev.Transpose(extended, a.Owned()), a.ColLayout, a.RowLayout, ghosts)
}

// within returns the entries with columns in [lo, hi), and the rows that have any.
func (h hostRows) within(lo, hi int64, area int) (part hostRows, rows []int64) {
	at := 0
	for i, length := range h.length {
		before := len(part.col)
		for range length {
			if c := h.col[at]; c >= lo && c < hi {
				part.col, part.val = append(part.col, c), append(part.val, h.val[at*area:][:area]...)
			}
			at++
		}
		if n := len(part.col) - before; n > 0 {
			part.length, rows = append(part.length, int64(n)), append(rows, int64(i))
		}
	}
	return part, rows
}

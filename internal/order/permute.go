package order

import (
	"slices"

	"github.com/amgsrv/amgsrv/sparse"
)

// Permute returns the canonical matrix whose entry (i, j) is a's entry (perm[i], perm[j]).
func Permute(a *sparse.CSR, perm []int32) *sparse.CSR {
	position := inverse(perm)
	b := &sparse.CSR{Rows: a.Rows, Cols: a.Cols, RowPtr: make([]int64, a.Rows+1),
		Col: make([]int32, a.NNZ()), Val: make([]float64, a.NNZ())}
	pieces := Chunks(a.Rows, 4096)
	Parallel(a.Rows, pieces, func(_, lo, hi int) {
		for i := lo; i < hi; i++ {
			b.RowPtr[i+1] = a.RowPtr[perm[i]+1] - a.RowPtr[perm[i]]
		}
	})
	for i := range a.Rows {
		b.RowPtr[i+1] += b.RowPtr[i]
	}
	Parallel(a.Rows, pieces, func(_, lo, hi int) {
		var keys []uint64 // the new column, then the old place in the row
		for i := lo; i < hi; i++ {
			cols, vals := a.Row(int(perm[i]))
			keys = keys[:0]
			for k, j := range cols {
				keys = append(keys, uint64(position[j])<<32|uint64(k))
			}
			slices.Sort(keys)
			newCols, newVals := b.Row(i)
			for k, key := range keys {
				newCols[k], newVals[k] = int32(key>>32), vals[uint32(key)]
			}
		}
	})
	return b
}

func inverse(perm []int32) []int32 {
	position := make([]int32, len(perm))
	Parallel(len(perm), Chunks(len(perm), 1<<16), func(_, lo, hi int) {
		for i := lo; i < hi; i++ {
			position[perm[i]] = int32(i)
		}
	})
	return position
}

// Interleave returns the renumbering that puts each node's unknowns side by side: row perm[i] becomes row i.
func Interleave(rows, fields int) (perm []int32) {
	perm = make([]int32, rows)
	for i := range perm {
		perm[i] = int32(i%fields*(rows/fields) + i/fields)
	}
	return perm
}

// InterleaveParts is Interleave for nodes of so many rows, which if paired are the two parts of complex unknowns.
func InterleaveParts(rows, blockSize int, paired bool) []int32 {
	if !paired {
		return Interleave(rows, blockSize)
	}
	perm := make([]int32, 0, rows)
	for _, i := range Interleave(rows/2, blockSize/2) {
		perm = append(perm, 2*i, 2*i+1)
	}
	return perm
}

// Gather returns the items at the given places, or nil if items is.
func Gather[T any](items []T, places []int32) []T {
	if items == nil {
		return nil
	}
	moved := make([]T, len(places))
	for i, from := range places {
		moved[i] = items[from]
	}
	return moved
}

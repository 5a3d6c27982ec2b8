package order

import (
	"slices"

	"github.com/amgsrv/amgsrv/sparse"
)

// Partition is Split of a canonical matrix, after a Renumbering if that helps; perm is nil if not. Nodes stay
// whole, and so do those that only a saddle point's primal block has, such as a flow's velocities. fields may be nil.
func Partition(a *sparse.CSR, parts, blockSize int, weights []float64, fields []int32) (perm []int32, starts []int) {
	starts = Split(a, parts, blockSize, weights)
	perm = Renumbering(a, starts, blockSize)
	var nodes primalNodes
	if blockSize <= 1 {
		nodes = findPrimalNodes(a, fields)
	}
	if perm != nil {
		perm = nodes.gather(perm)
		before := make([]int64, a.Rows+1)
		for k, i := range perm {
			before[k+1] = before[k] + a.RowPtr[i+1] - a.RowPtr[i]
		}
		starts = SplitBy(a.Rows, func(row int) int64 { return before[row] }, parts, blockSize, weights)
	}
	for k := range starts {
		for starts[k] < a.Rows && nodes.continues(perm, starts[k]) {
			starts[k]++
		}
	}
	return perm, starts
}

// primalNodes is a saddle point's primal rows, of which each run of size is a node. Without nodes it is zero.
type primalNodes struct {
	rows []int32
	size int
}

// findPrimalNodes takes those rows for dual whose diagonal is zero or has the rarer sign, or else those of the highest field.
func findPrimalNodes(a *sparse.CSR, fields []int32) primalNodes {
	diagonal := func(i int) float64 {
		cols, vals := a.Row(i)
		return row{i, cols, vals}.at(i)
	}
	var positive, negative, all int
	for i := range sample(a.Rows, 2048) {
		if all++; diagonal(i) > 0 {
			positive++
		} else if diagonal(i) < 0 {
			negative++
		}
	}
	primal := func(i int) bool { return diagonal(i)*float64(positive-negative) > 0 }
	if max(positive, negative) == all {
		if len(fields) != a.Rows || all == 0 {
			return primalNodes{}
		}
		highest := slices.Max(fields)
		primal = func(i int) bool { return fields[i] != highest }
	}
	rows := make([]int32, 0, a.Rows)
	for i := range a.Rows {
		if primal(i) {
			rows = append(rows, int32(i))
		}
	}
	if size := BlockSize(RowsOf(a).Subset(rows)); size > 1 {
		return primalNodes{rows, size}
	}
	return primalNodes{}
}

// gather moves each node's rows to the place of its first in an order.
func (n primalNodes) gather(perm []int32) []int32 {
	if n.size == 0 {
		return perm
	}
	gathered := make([]int32, 0, len(perm))
	for _, i := range perm {
		if k, primal := slices.BinarySearch(n.rows, i); !primal {
			gathered = append(gathered, i)
		} else if k%n.size == 0 {
			gathered = append(gathered, n.rows[k:k+n.size]...)
		}
	}
	return gathered
}

// continues reports whether a cut before a place in the gathered order, which may be nil, would split a node.
func (n primalNodes) continues(perm []int32, place int) bool {
	i := int32(place)
	if perm != nil {
		i = perm[place]
	}
	k, primal := slices.BinarySearch(n.rows, i)
	return n.size > 0 && (primal || perm == nil) && k%n.size != 0
}

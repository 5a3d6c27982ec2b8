package order

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/amgsrv/amgsrv/sparse"
)

const maxFields = 6

// Fields returns the unknowns per node of a system like elasticity that is numbered field by field:
// all nodes' first unknowns, then all their second ones. Otherwise it returns 1. It reads a few hundred rows.
func Fields(a *sparse.CSR) int {
	if hasOneSign(a) {
		return 1
	}
	// On a regular grid wrong counts fit too. Multiples of the right one find as many neighbours,
	// and the others at least twice as many.
	best, fewest := 1, math.Inf(1)
	for count := 2; count <= maxFields; count++ {
		if a.Rows%count != 0 || a.Rows/count <= maxBlockSize {
			continue
		}
		if neighbours, ok := stacked(a, count); ok && neighbours < 0.7*fewest {
			best, fewest = count, neighbours
		}
	}
	return best
}

// stacked returns a node's mean neighbours, and whether count fields fit: the rows of a node reach
// the same nodes, and a fair part of them couple the fields while they annihilate a constant in
// each. The layers of a thin grid do only the first.
func stacked(a *sparse.CSR, count int) (neighbours float64, ok bool) {
	nodes := a.Rows / count
	var rows, fitting, reached, reachable int
	for node := range sample(nodes, sampledRows/count) {
		var union []int
		before := rows
		for field := range count {
			cols, vals := a.Row(field*nodes + node)
			if len(cols) < 2 || len(cols) > longRow {
				continue
			}
			var sums, sizes [maxFields]float64
			own := make([]int, len(cols))
			for k, j := range cols {
				own[k] = int(j) % nodes
				sums[int(j)/nodes] += vals[k]
				sizes[int(j)/nodes] += math.Abs(vals[k])
			}
			size := floats.Sum(sizes[:])
			if coupling := size - sizes[field]; coupling > 1e-3*size && floats.Norm(sums[:], 1) < 1e-5*size {
				fitting++
			}
			rows, reached, union = rows+1, reached+distinct(own), append(union, own...)
		}
		reachable += (rows - before) * distinct(union)
	}
	return float64(reachable) / float64(rows), 4*reached >= 3*reachable && 4*fitting > rows
}

func distinct(list []int) int { return len(slices.Compact(slices.Sorted(slices.Values(list)))) }

// Interleave returns the renumbering that puts each node's unknowns side by side: row perm[i] becomes row i.
func Interleave(rows, fields int) (perm []int32) {
	perm = make([]int32, rows)
	for i := range perm {
		perm[i] = int32(i%fields*(rows/fields) + i/fields)
	}
	return perm
}

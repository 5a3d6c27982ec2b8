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
		if a.Rows%count != 0 || a.Rows/count <= maxBlockSize || !couples(a, count) {
			continue
		}
		if mean, shared := neighbours(a, count); shared && mean < 0.7*fewest {
			best, fewest = count, mean
		}
	}
	return best
}

// couples reports whether a fair part of the rows couple count fields, and annihilate a constant
// in each. The layers of a thin grid do not.
func couples(a *sparse.CSR, count int) bool {
	nodes, rows, fitting := uint32(a.Rows/count), 0, 0
	for i := range sample(a.Rows, sampledRows) {
		cols, vals := a.Row(i)
		if len(cols) < 2 || len(cols) > longRow {
			continue
		}
		var sums, sizes [maxFields]float64
		for k, j := range cols {
			field := uint32(j) / nodes
			sums[field] += vals[k]
			sizes[field] += math.Abs(vals[k])
		}
		rows++
		if size := floats.Sum(sizes[:]); sizes[uint32(i)/nodes] < 0.999*size && floats.Norm(sums[:], 1) < 1e-5*size {
			fitting++
		}
	}
	return 4*fitting > rows
}

// neighbours returns the mean number of nodes that a node reaches, and whether each of its rows reaches most of them.
func neighbours(a *sparse.CSR, count int) (mean float64, shared bool) {
	nodes := a.Rows / count
	var rows, reached, reachable int
	for node := range sample(nodes, sampledRows/count) {
		var union []int
		before := rows
		for field := range count {
			if cols, _ := a.Row(field*nodes + node); len(cols) >= 2 && len(cols) <= longRow {
				for _, j := range cols {
					union = append(union, int(j)%nodes)
				}
				rows, reached = rows+1, reached+distinct(union[len(union)-len(cols):])
			}
		}
		reachable += (rows - before) * distinct(union)
	}
	return float64(reachable) / float64(rows), 4*reached >= 3*reachable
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

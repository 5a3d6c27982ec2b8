package order

import (
	"math"
	"slices"

	"github.com/amgsrv/amgsrv/sparse"
)

const (
	maxBlockSize = 16
	sampledRows  = 96
	longRow      = 1024 // longer rows are constraints, not stencils
)

// BlockSize returns the number of interleaved unknowns per node, up to 16, or 1 if there is no such
// structure. It reads a few hundred rows.
//
// The rows of a node reach the same nodes, even where zeros within the blocks are not stored. A wide
// scalar stencil or a thin grid can do that too, so the agreement must also be lost when the nodes'
// borders are shifted, and the values must not be those of one field.
func BlockSize(a *sparse.CSR) int {
	if hasOneSign(a) {
		return 1
	}
	best := 1
	for b := maxBlockSize; b > 1; b-- {
		if a.Rows%b != 0 || a.Rows/b < 4 {
			continue
		}
		aligned := agreement(a, b, 0)
		if aligned < 0.75 || aligned-agreement(a, b, b/2) < 0.08 {
			continue
		}
		if annihilatesConstants(a, b) {
			return b
		}
		if aligned >= 0.95 && a.Rows/b > maxBlockSize { // fewer nodes could be the lines of a small grid
			best = max(best, b)
		}
	}
	if best > 1 && annihilatesConstants(a, 1) {
		return 1 // the unknowns of a block belong to one field, as in discontinuous Galerkin methods
	}
	return best
}

// hasOneSign reports whether all sampled entries oppose their diagonal, as in scalar diffusion.
func hasOneSign(a *sparse.CSR) bool {
	for i := range sample(a.Rows, sampledRows) {
		cols, vals := a.Row(i)
		d, ok := slices.BinarySearch(cols, int32(i))
		if !ok || vals[d] == 0 && len(cols) > 1 {
			return false
		}
		for k, v := range vals[:min(len(vals), longRow)] {
			if k != d && v != 0 && (v > 0) == (vals[d] > 0) {
				return false
			}
		}
	}
	return true
}

// agreement returns the mean share of its node's neighbours that a row reaches, where the nodes
// start at shift plus the multiples of b. Rows that only fix a value do not count.
func agreement(a *sparse.CSR, b, shift int) float64 {
	var share, rows float64
	var union []uint32
	for node := range sample(a.Rows/b-1, max(12, sampledRows/b)) {
		union = union[:0]
		reached, counted := 0, 0
		for i := node*b + shift; i < (node+1)*b+shift; i++ {
			cols, _ := a.Row(i)
			if len(cols) < 2 || len(cols) > longRow {
				continue
			}
			counted++
			at, end := 0, 0 // the place in union, and the first column of the next node
			for _, j := range cols {
				if int(j) < end {
					continue
				}
				other := uint32(int(j)+b-shift) / uint32(b)
				end = int(other)*b + shift
				for at < len(union) && union[at] < other {
					at++
				}
				if at == len(union) || union[at] != other {
					union = slices.Insert(union, at, other)
				}
				reached++
			}
		}
		if counted > 1 {
			share += float64(reached) / float64(len(union))
			rows += float64(counted)
		}
	}
	return share / max(rows, 1)
}

// annihilatesConstants reports whether, in a fair part of the rows, the entries of each of b
// interleaved fields sum to zero. Rows near a fixed boundary need not.
func annihilatesConstants(a *sparse.CSR, b int) bool {
	rows, vanishing := 0, 0
	for i := range sample(a.Rows, sampledRows) {
		cols, vals := a.Row(i)
		if len(cols) < 2 || len(cols) > longRow {
			continue
		}
		var sums [maxBlockSize]float64
		var size, rest float64
		for k, j := range cols {
			sums[uint32(j)%uint32(b)] += vals[k]
			size += math.Abs(vals[k])
		}
		for _, sum := range sums[:b] {
			rest += math.Abs(sum)
		}
		rows++
		if rest < 1e-5*size {
			vanishing++
		}
	}
	return 4*vanishing > rows
}

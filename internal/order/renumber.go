package order

import (
	"math"
	"slices"
	"sort"

	"github.com/amgsrv/amgsrv/sparse"
)

// Renumbering returns an order that makes the halos of the parts at starts much smaller, or nil if
// they are small already or cannot be helped. Row perm[i] becomes row i, and blocks stay whole.
func Renumbering(a *sparse.CSR, starts []int, blockSize int) (perm []int32) {
	if blockSize < 1 || a.Rows%blockSize != 0 {
		blockSize = 1
	}
	rows := RowsOf(a)
	if !LargeHalos(rows, starts, blockSize) {
		return nil
	}
	given := ghostsPerRow(rows, starts, inPlace)

	perm = make([]int32, 0, a.Rows)
	for _, node := range slices.Backward(cuthillMcKee(a, blockSize)) {
		for c := range int32(blockSize) {
			perm = append(perm, node*int32(blockSize)+c)
		}
	}
	position := inverse(perm)
	if ghostsPerRow(rows, starts, func(i int32) int32 { return position[i] }) > given*2/3 {
		return nil
	}
	return perm
}

// LargeHalos reports whether the parts at starts have halos that a renumbering may make much smaller.
func LargeHalos(a Rows, starts []int, blockSize int) bool {
	cuts := float64(len(slices.Compact(slices.Clone(starts))) - 2)
	// Slabs of a cube have two ghost planes a cut. Up to twice that, renumbering has little to win.
	slabs := 2 * cuts / math.Cbrt(float64(a.Count/blockSize))
	return cuts >= 1 && ghostsPerRow(a, starts, inPlace) > min(max(2*slabs, 0.1), 0.5*cuts)
}

func inPlace(i int32) int32 { return i }

// ghostsPerRow estimates how many other parts a row is coupled to. Where the pattern is
// symmetric, that is the size of all halos over the number of rows.
func ghostsPerRow(a Rows, starts []int, position func(int32) int32) float64 {
	const samples = 2048
	part := func(i int32) int { return sort.SearchInts(starts, int(position(i))+1) - 1 }
	seen := make([]int, len(starts))
	ghosts := 0
	for i := range sample(a.Count, samples) {
		seen[part(int32(i))] = i + 1
		for _, j := range a.Select([]int32{int32(i)}).Col {
			if p := part(j); seen[p] != i+1 {
				seen[p] = i + 1
				ghosts++
			}
		}
	}
	return float64(ghosts) / float64(min(samples, a.Count))
}

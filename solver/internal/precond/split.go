package precond

import (
	"maps"
	"math"
	"slices"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/dist"
)

// Split divides a rank's rows of a saddle point matrix into the primal ones and the dual ones,
// which belong to pressures or multipliers. Both lists ascend.
type Split struct {
	Primal, Dual []int32
	Census
}

// Census counts the rows of a split that have entries off the diagonal, over all ranks.
type Census struct {
	Coupled               int64 // the primal ones
	Zero, Opposite, Alike int64 // the dual ones, by their diagonal
}

// Duals returns the count of the dual ones.
func (c Census) Duals() int64 { return c.Zero + c.Opposite + c.Alike }

// The kinds of rows, by their diagonal.
const (
	positive = iota
	negative
	hollow  // the diagonal is zero, but the row is not
	neutral // the row has nothing else, so its sign means nothing
	rowKinds
)

// rowKind classifies a row by the ratio Σ|a_ij| / a_ii, which is given as 0 for a hollow row and NaN for an empty
// one.
func rowKind(ratio float32) int {
	switch {
	case ratio == 0:
		return hollow
	case ratio > 1:
		return positive
	case ratio < -1:
		return negative
	}
	return neutral
}

func diagonalRatios(a dist.Matrix) []float32 {
	dev := a.Rank.Dev
	defer dev.Release(dev.Mark())
	sums, ratios := dev.InvertDiagonal(a.Matrix, true, 0), dev.Alloc(backend.Float32, a.Rows)
	dev.Reciprocals(sums)
	dev.Magnitudes(sums)
	dev.ScaleRows(ratios, 1, dev.InvertDiagonal(a.Matrix, false, 0), 1, sums, backend.Dots{})
	return backend.Get[float32](dev, ratios)
}

// clearNegligible sets a row's ratio to 0 if its diagonal is rounding error or, where no diagonal is exactly zero,
// a slight regularisation. It changes nothing if that would affect most rows, as the units are then the cause.
func clearNegligible(r dist.Rank, ratios []float32) {
	const rounding, slight = 1e14, 1e9
	var zero, rounded, regularised, all int64
	for _, ratio := range ratios {
		switch size := max(ratio, -ratio); {
		case size == 0:
			zero++
		case size > rounding:
			rounded++
		case size > slight:
			regularised++
		case !(size > 1):
			continue
		}
		all++
	}
	n, limit := dist.SumHost(r, zero, rounded, regularised, all), float32(rounding)
	if n[0] == 0 {
		n[1], limit = n[1]+n[2], slight
	}
	if n[1] == 0 || 2*(n[0]+n[1]) > n[3] {
		return
	}
	for i, ratio := range ratios {
		if max(ratio, -ratio) > limit {
			ratios[i] = 0
		}
	}
}

// labelCounts holds, for each label, its rows of each kind.
type labelCounts map[int32]*[rowKinds]int64

func (c labelCounts) of(label int32) *[rowKinds]int64 {
	if c[label] == nil {
		c[label] = new([rowKinds]int64)
	}
	return c[label]
}

// countByLabel counts over all ranks. Without fields every row has the label 0.
func countByLabel(r dist.Rank, ratios []float32, fields []int32) labelCounts {
	own, all := labelCounts{}, labelCounts{}
	var near [16]*[rowKinds]int64 // avoids the map for small labels
	for i, ratio := range ratios {
		label := int32(0)
		if fields != nil {
			label = fields[i]
		}
		if uint32(label) >= uint32(len(near)) {
			own.of(label)[rowKind(ratio)]++
			continue
		}
		if near[label] == nil {
			near[label] = own.of(label)
		}
		near[label][rowKind(ratio)]++
	}
	var message []int64
	for label, counts := range own {
		message = append(append(message, int64(label)), counts[:]...)
	}
	for _, part := range dist.AllGather(r, message) {
		for ; len(part) > 0; part = part[1+rowKinds:] {
			for kind, n := range part[1:][:rowKinds] {
				all.of(int32(part[0]))[kind] += n
			}
		}
	}
	return all
}

// signs returns the more frequent of the kinds positive and negative, and then the other.
func (c labelCounts) signs() (usual, rare int) {
	var excess int64
	for _, n := range c {
		excess += n[positive] - n[negative]
	}
	if excess < 0 {
		return negative, positive
	}
	return positive, negative
}

func (c labelCounts) dualLabels(usual, rare int) map[int32]bool {
	dual, highest, unusual := map[int32]bool{}, int32(math.MinInt32), int64(0)
	for label, n := range c {
		highest, unusual = max(highest, label), unusual+n[hollow]+n[rare]
		if n[hollow]+n[rare] > n[usual] {
			dual[label] = true
		}
	}
	if unusual == 0 {
		dual[highest] = true
	}
	return dual
}

// FindSplit makes dual the rows whose diagonal is zero or has the rarer sign. With fields, all rows of a label go
// with that label's majority; if all diagonals have one sign, the highest label is dual.
func FindSplit(a dist.Matrix, fields []int32) *Split {
	defer backend.Draw(a.Rank.Dev, 16*int64(a.Rows), "the split of the rows").Close()
	s := new(Split)
	ratios := diagonalRatios(a)
	clearNegligible(a.Rank, ratios)
	counts := countByLabel(a.Rank, ratios, fields)
	usual, rare := counts.signs()
	dualLabels := counts.dualLabels(usual, rare)
	labelled := len(dualLabels) > 0 && len(dualLabels) < len(counts)

	var kinds [2][rowKinds]int64
	s.Primal = make([]int32, 0, len(ratios))
	label, dual := int32(0), dualLabels[0]
	duals := slices.Collect(maps.Keys(dualLabels))
	for i, ratio := range ratios {
		kind := rowKind(ratio)
		if !labelled {
			dual = kind == hollow || kind == rare
		} else if fields[i] != label {
			label, dual = fields[i], slices.Contains(duals, fields[i])
		}
		if dual {
			s.Dual, kinds[1][kind] = append(s.Dual, int32(i)), kinds[1][kind]+1
		} else {
			s.Primal, kinds[0][kind] = append(s.Primal, int32(i)), kinds[0][kind]+1
		}
	}
	n := dist.SumHost(a.Rank, kinds[0][usual]+kinds[0][rare]+kinds[0][hollow], kinds[1][hollow], kinds[1][rare], kinds[1][usual])
	s.Coupled, s.Zero, s.Opposite, s.Alike = n[0], n[1], n[2], n[3]
	return s
}

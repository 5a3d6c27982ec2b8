package simd

import (
	"math"

	"golang.org/x/sys/cpu"

	"github.com/amgsrv/amgsrv/internal/backend"
)

func best() Kernels {
	if !cpu.X86.HasAVX2 || !cpu.X86.HasFMA {
		return Portable
	}
	four := &Four[float32, float32, float32]{slicedFour, rowsFour, tiledFour}
	return Kernels{
		Name:         "AVX2",
		Narrow:       Products[float32, float32, float32]{slicedNarrow, rowsNarrow, pairsNarrow, tiledNarrow, four},
		NarrowMatrix: Products[float32, float64, float64]{slicedNarrowMatrix, rowsNarrowMatrix, pairsNarrowMatrix, tiledNarrowMatrix, nil},
		NarrowVector: Products[float64, float32, float64]{slicedNarrowVector, rowsNarrowVector, pairsNarrowVector, tiledNarrowVector, nil},
		Wide:         Products[float64, float64, float64]{slicedWide, rowsWide, pairsWide, tiledWide, nil},
		Sum:          sumWithTail,
		Magnitudes:   magnitudesWithTail,
		Survey:       surveyAVX2,
		Refill:       func(r *Refiller) { refillAVX2(r, backend.BalancedWithin) },
		Merge:        mergeAVX2,
		Terms:        termsAVX2,
		Rank:         rankAVX2,
		AddTiles:     addTilesAVX2,

		SlicedDifferences: slicedDifferencesAVX2,
		RowsDifferences:   rowsDifferencesAVX2,
	}
}

func slicedNarrow(t []float32, ptr, col []int32, val, x []float32)
func slicedNarrowMatrix(t []float64, ptr, col []int32, val []float32, x []float64)
func slicedNarrowVector(t []float64, ptr, col []int32, val []float64, x []float32)
func slicedWide(t []float64, ptr, col []int32, val, x []float64)

func rowsNarrow(t []float32, ptr, col []int32, val, x []float32)
func rowsNarrowMatrix(t []float64, ptr, col []int32, val []float32, x []float64)
func rowsNarrowVector(t []float64, ptr, col []int32, val []float64, x []float32)
func rowsWide(t []float64, ptr, col []int32, val, x []float64)

func slicedDifferencesAVX2(t []float32, ptr, col []int32, val, x, own, sums []float32)
func rowsDifferencesAVX2(t []float32, ptr, col []int32, val, x, own, sums []float32)

func pairsNarrow(t []float32, ptr, col []int32, val, x []float32)
func pairsNarrowMatrix(t []float64, ptr, col []int32, val []float32, x []float64)
func pairsNarrowVector(t []float64, ptr, col []int32, val []float64, x []float32)
func pairsWide(t []float64, ptr, col []int32, val, x []float64)

func tiledNarrow(t []float32, ptr, col []int32, val, x []float32, br, bc int)
func tiledNarrowMatrix(t []float64, ptr, col []int32, val []float32, x []float64, br, bc int)
func tiledNarrowVector(t []float64, ptr, col []int32, val []float64, x []float32, br, bc int)
func tiledWide(t []float64, ptr, col []int32, val, x []float64, br, bc int)

func slicedFour(t *[4][Chunk]float32, ptr, col []int32, val []float32, x *[4][]float32)
func rowsFour(t *[4][Chunk]float32, ptr, col []int32, val []float32, x *[4][]float32)
func tiledFour(t *[4][Chunk]float32, ptr, col []int32, val []float32, x *[4][]float32, br, bc int)

// sumAVX2 takes sixteen elements at a time.
func sumAVX2(s *Sum, lo, hi int) (dot0, dot1 float64)

func sumWithTail(s *Sum, lo, hi int) (dot0, dot1 float64) {
	tail := hi - (hi-lo)%16
	dot0, dot1 = sumAVX2(s, lo, tail)
	if tail < hi {
		rest0, rest1 := sum(s, tail, hi)
		dot0, dot1 = dot0+rest0, dot1+rest1
	}
	return dot0, dot1
}

// magnitudesAVX2 takes eight elements at a time. Its largest may pass over NaN.
func magnitudesAVX2(v []float64) (sum, largest float64)

func magnitudesWithTail(v []float64) (sum, largest float64) {
	tail := len(v) - len(v)%8
	sum, largest = magnitudesAVX2(v[:tail])
	rest, other := magnitudes(v[tail:])
	if sum += rest; math.IsNaN(sum) {
		return sum, sum
	}
	return sum, max(largest, other)
}

func surveyAVX2(r *RowSurvey, col, ids []int32, val []float64)
func mergeAVX2(m *Merger, col []int32, val []float64) bool
func termsAVX2(terms []float64, col []int32, val []float64, ptr []int32, right []float64) (taken, n int)
func rankAVX2(rank, keys []int64)
func addTilesAVX2(t *Tiles, at []int32, sums, left, right []float64)

// The places of a Refiller's Parts, in bytes.
const (
	partSquares  = 32 * backend.DriftSquares
	partBalanced = 32 * backend.DriftBalanced
	partDefect   = 32 * backend.DriftDefect
	partNegative = 32 * backend.DriftNegative
	partLeast    = 32 * backend.DriftGrowth
	partMost     = 32 * backend.DriftDecline
)

var _ = [...]int{partSquares, partBalanced, partDefect, partNegative, partLeast, partMost} // the assembly uses them

func refillAVX2(r *Refiller, balancedWithin float64)

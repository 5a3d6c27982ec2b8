// Package simd holds the CPU device's innermost loops. Each is written in Go, which defines it, and
// again in assembly where that pays. The two agree up to rounding: the assembly fuses and reorders sums.
//
// The assembly checks no bounds, and may read Slack bytes before and after any operand.
package simd

// Slack is the readable memory that must surround each operand, in bytes.
const Slack = 64

// Float is a real element type.
type Float interface{ float32 | float64 }

// Kernels is one implementation of all the loops.
type Kernels struct {
	Name string

	// The products, by the types of the matrix and of x.
	Narrow       Products[float32, float32, float32]
	NarrowMatrix Products[float32, float64, float64]
	NarrowVector Products[float64, float32, float64]
	Wide         Products[float64, float64, float64]

	// SlicedDifferences and RowsDifferences are Narrow's Sliced and Rows for sums[i] own[i] + Σ a_ij (x_j − own[i]).
	SlicedDifferences, RowsDifferences func(t []float32, ptr, col []int32, val, x, own, sums []float32)

	// Sum computes the elements [lo, hi) of s, and returns their share of its inner products.
	Sum func(s *Sum, lo, hi int) (dot0, dot1 float64)

	// Magnitudes returns the sum and the largest of those of v. Both are NaN if an element is.
	Magnitudes func(v []float64) (sum, largest float64)

	// Survey fills in the results of r from a row of a scalar matrix.
	Survey func(r *RowSurvey, col, ids []int32, val []float64)

	// Refill takes all slices of r.
	Refill func(r *Refiller)

	// Merge appends a row of a sparse product to m, or reports that m lacks the room.
	Merge func(m *Merger, col []int32, val []float64) bool
	// Terms lists val[k] times row col[k] of a matrix, whose values are right, for as many k as leave
	// Lanes elements of terms to spare. It returns their number, and that of the terms.
	Terms func(terms []float64, col []int32, val []float64, ptr []int32, right []float64) (taken, n int)
	// Rank sets rank[k] to the number of keys below keys[k]. It may write Lanes ranks more.
	Rank func(rank, keys []int64)
	// AddTiles adds a 3 × 3 tile times three rows of each of some blocks to three rows of their sums.
	AddTiles func(t *Tiles, at []int32, sums, left, right []float64)
}

// Portable is the implementation in Go.
var Portable = Kernels{
	Name:         "Go",
	Narrow:       portableProducts[float32, float32, float32](),
	NarrowMatrix: portableProducts[float32, float64, float64](),
	NarrowVector: portableProducts[float64, float32, float64](),
	Wide:         portableProducts[float64, float64, float64](),
	Sum:          sum,
	Magnitudes:   magnitudes,
	Survey:       survey,
	Refill:       refill,
	Merge:        merge,
	Terms:        listTerms,
	Rank:         rank,
	AddTiles:     addTiles,

	SlicedDifferences: slicedDifferences,
	RowsDifferences:   rowsDifferences,
}

// Best is the fastest implementation that this processor can run.
var Best = best()

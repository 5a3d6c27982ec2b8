package backend

import "math"

// MatrixKernels is the sparse algebra of setup. Results are newly allocated unless a
// destination is given.
type MatrixKernels interface {
	// Multiply returns a b. Its rows are sorted by column unless they are truncated.
	Multiply(a, b Matrix, how Multiplication) Matrix
	// Transpose returns the transpose of the first cols columns of a, with sorted rows.
	Transpose(a Matrix, cols int) Matrix
	// SelectRows returns the listed rows of a.
	SelectRows(a Matrix, rows Buffer) Matrix
	// SelectPortions is SelectRows, and describes each portion of the list. starts has the place where each begins, and where the last ends.
	SelectPortions(a Matrix, rows, starts Buffer) (Matrix, []Portion)
	// SelectColumns moves each column j of a scalar matrix to to[j], of cols, or drops it if that is negative.
	SelectColumns(a Matrix, to Buffer, cols int) Matrix
	// Blocks regroups a scalar matrix into size × size blocks, filling them up with zeros.
	// Its rows must be sorted by global column; the first lowGhosts ghosts precede the owned columns.
	Blocks(a Matrix, size, lowGhosts int) Matrix
	// Expand returns a matrix of square blocks as a scalar one, zeros included. If a has no Val, nor has that.
	Expand(a Matrix) Matrix
	// ScaleMatrix returns the values of diag(left) a diag(right). right has ghosts.
	ScaleMatrix(a Matrix, left, right Buffer) Buffer
	// InvertDiagonal returns the inverses of the diagonal blocks, in float64. With l1, the
	// magnitudes of a row's entries in other blocks are first added to its diagonal's.
	// A pivot below floor, or negligible beside its own diagonal entry, yields a zero row and column.
	InvertDiagonal(a Matrix, l1 bool, floor float64) Buffer

	// Equilibrate sets s_i = sign(a_ii) / sqrt|a_ii| for a scalar matrix. Where the diagonal is
	// zero, the row's largest magnitude stands in for it, and 1 for that in a row of zeros.
	Equilibrate(s Buffer, a Matrix)
	// Survey measures a scalar matrix. s is from Equilibrate, with ghosts; first is the global
	// number of row 0 and ghostIDs holds those of the ghosts, modulo 2³².
	Survey(a Matrix, s Buffer, first int64, ghostIDs Buffer) Survey

	// Components returns for each column of a scalar matrix the least one that entries other than
	// zero join it to, in either direction.
	Components(a Matrix) Buffer
	// Reciprocals replaces float64 values by 1 over them.
	Reciprocals(v Buffer)
	// Magnitudes replaces float64 values by their absolute values.
	Magnitudes(v Buffer)

	// Gather sets dst[k] = src[index[k]], for items of width elements.
	Gather(dst, src, index Buffer, width int)
	// ScatterAdd adds src[k] to dst[index[k]], in Int32.
	ScatterAdd(dst, src, index Buffer)
	// Renumber maps each column c in [lo, hi) to c + shift, and any other to to[k] + c − from[k], for the last
	// from[k] that is at most c. from ascends.
	Renumber(col Buffer, lo, hi, shift int, from, to Buffer)
	// Reaching returns the rows that have a column in [lo, hi), ascending.
	Reaching(a Matrix, lo, hi int) []int32
	// Occurring returns the columns at or past first that have an entry, as BitRuns does.
	Occurring(a Matrix, first int) []Run
}

// Portion is some consecutive rows of a matrix: the number of their entries, and the columns that occur in them.
type Portion struct {
	Entries int
	Columns []Run
}

// Multiplication varies a product. Weights and truncation are for scalar matrices.
type Multiplication struct {
	// With Scale and Self, the left factor is diag(Self) + diag(Scale) offdiag(a); a GPU then needs Keep.
	// Terms whose factor is zero add no entries.
	Scale, Self Buffer
	// Keep > 0 truncates each row to its Keep largest entries, less those below Drop times the
	// largest, rescaled to the row's full sum. Entries are ranked, and stored, by TruncationKey.
	Keep int
	Drop float64
	// AnyOrder lets the rows come out in an order that varies from run to run. That is harmless
	// for the right factor of another product, whose sums follow the left factor's order.
	AnyOrder bool
	// Interim says that the product only serves as the right factor of another, as it must with AnyOrder.
	Interim bool
	// Loose, with AnyOrder, allows a Loose result, which can only be the right factor of a product, or give SelectRows
	// some Loose rows. Its buffers then have room behind them for about Spare rows more.
	Loose bool
	Spare int
	// Structure, if set, is filled by the first product and speeds up later ones of the same patterns.
	Structure *Structure
	// Often says that many such products will follow, so that Structure may take more memory.
	Often bool
}

// Structure is what a device remembers of a product. Its owner frees Ptr and Col, which may be absent.
type Structure struct {
	Ptr, Col         Buffer
	Entries, Longest int
}

// TruncationKey orders the entries of a row. Magnitudes are compared by their float32 bits, so
// that rounding does not break ties; a hash breaks them, so that no direction is favoured.
func TruncationKey(magnitudeBits uint32, row, col int32) uint64 {
	return uint64(magnitudeBits)<<32 | uint64(uint32(col)*0x9e3779b1^Hash(uint32(row)))
}

// Survey holds sums and maxima over the rows of a matrix. In its fields, w_ij = |s_i| a_ij |s_j|.
type Survey [SurveyFields]float64

// SkewWeight returns h_ij for the global numbers i ≠ j.
func SkewWeight(i, j uint32) float64 {
	h := 0.5 + float64(Hash(min(i, j)*0x9e3779b1+max(i, j))>>8)/(1<<24)
	if i > j {
		return -h
	}
	return h
}

// Symmetric reports whether the asymmetry, relative to the entries off the diagonal, is no more than rounding.
func (s Survey) Symmetric() bool { return math.Abs(s[Skew]) <= 1e-7*math.Sqrt(s[OffDiagonal]) }

// Merge adds the survey of further rows.
func (s *Survey) Merge(other Survey) { merge(s[:], other[:], MaxDiagonal) }

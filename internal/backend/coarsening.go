package backend

import "math/bits"

// CoarseningKernels are the steps from which the multigrid chooses coarse points and weights.
// s is always a matrix from Filter.
type CoarseningKernels interface {
	// Condense returns one value a block: its Frobenius norm, negated off the diagonal.
	Condense(a Matrix) Buffer
	// Traces returns the trace of each size × size block, and Identities a multiple of the identity for each value.
	Traces(blocks Buffer, size int) Buffer
	Identities(values Buffer, size int) Buffer
	// Filter keeps the strong connections of a scalar matrix, −σ a_ij ≥ threshold max_k −σ a_ik > 0
	// with σ = sign(a_ii), and adds the other entries to the diagonal. A row has none if
	// σ Σ_j a_ij > dominance |a_ii|, or if a_ii = 0. If all entries stay, it returns a itself.
	Filter(a Matrix, threshold, dominance float64) Matrix

	// CountDependents adds to counts[j] the rows other than j that have column j.
	CountDependents(counts Buffer, s Matrix)
	// LineStarts returns the rows that lack the column of the row before them, ascending, or false if there
	// are more than most. before is that column for row 0, or −1.
	LineStarts(a Matrix, before, most int) ([]int32, bool)
	// Align gives each undecided key the EvenPriority of its row's place in its line.
	Align(keys Buffer, lines Lines)
	// Prioritise sets each row's first key: Isolated without connections, Fine if dropIdle and
	// nobody depends on it, else EvenPriority if dropIdle, else Priority. Absent counts are zeros.
	Prioritise(keys Buffer, s Matrix, counts Buffer, first int64, dropIdle bool)
	// Spread sets seen_i to the largest key of row i and its connections. Unless fresh, it skips
	// rows whose seen_i is no longer Undecided, as that cannot change.
	Spread(seen, keys Buffer, s Matrix, fresh bool)
	// Decide copies keys to next, but an undecided row turns Fine if the largest of seen over it and
	// its connections is Coarse, and Coarse if that is at most its own key.
	// If a row stays undecided, pending[0] is set to round. next may be keys, unless seen is.
	Decide(next, keys, seen Buffer, s Matrix, pending Buffer, round int)
	// Inject returns the rows × (coarse points) matrix with a 1 for each coarse point.
	Inject(keys Buffer, rows int) Matrix

	// Colour is one round of Jones and Plassmann's (1993) colouring, on keys from Prioritise. A row
	// that outranks its undecided neighbours takes the first of MaxColours that its neighbours
	// lack, or the last; its key becomes Coarse plus that. pending is as in Decide.
	Colour(next, keys Buffer, a Matrix, pending Buffer, round int)
	// Pivots computes the diagonal E of DILU for the listed rows, all of one colour:
	// inverse_i = (a_ii − Σ a_ij inverse_j a_ji)⁻¹, over the owned j of earlier colours.
	// If definite, a row keeps a_ii if that sum would take more than a third of any entry on the diagonal,
	// which for a definite scalar matrix keeps ρ(M⁻¹ A) ≤ 2. If not, blocks are inverted with pivoting,
	// and a row keeps a_ii only if E is singular, or the trace of E⁻¹ a_ii is negative or over MostPivotGrowth.
	Pivots(inverse Buffer, a Matrix, keys, rows Buffer, floor float64, definite bool)

	// Weigh prepares one pass of interpolation, P ← (diag(self) + diag(scale) offdiag(s)) P.
	Weigh(w Weighing, s Matrix) (scale, self Buffer)
	// Tentative returns the values that put the block of each row of vectors on that row's one
	// entry of aggregates. vectors has width values a row.
	Tentative(aggregates Matrix, vectors Buffer, width int) Buffer
	// RigidModes returns, row by row, the translations and the rotations about origin of nodes
	// in 2 or 3 dimensions. coordinates holds one axis after the other.
	RigidModes(coordinates Buffer, dimension int, origin [3]float64) Buffer
	// Cholesky factors each square block g = rᵀ r, and returns the upper triangles r and their
	// inverses. A negligible pivot yields a zero row in r and a zero column in the inverse.
	Cholesky(g Buffer, size int) (r, inverse Buffer)
	// Invert returns the inverse of a small square matrix without ghosts, with all its entries, by elimination without
	// pivoting. It is ok if, in every row, |a_ii| > floor, 0 < a_ii inverse_ii < most, and (a inverse)_ii is 1 to InverseWithin.
	Invert(a Matrix, floor, most float64) (inverse Matrix, ok bool)
	// Jacobi returns the values of I − omega inverse a, for inverse from InvertDiagonal.
	Jacobi(a Matrix, inverse Buffer, omega float64) Buffer
}

// Undecided reports whether a key is still a priority.
func Undecided(key uint32) bool { return key > Isolated && key < Coarse }

// Priority ranks a row by its dependents, then by a hash of its global number.
func Priority(dependents int32, row int64) uint32 {
	return uint32(min(dependents, 127))<<24 | Hash(uint32(row)^Hash(uint32(row>>32))+0x9e3779b9)>>8 | 2
}

// EvenPriority is Priority with the number's bits reversed (van der Corput's sequence) in place of
// the hash. Rows that are numbered along a line then coarsen evenly, and scattered ones as at random.
func EvenPriority(dependents int32, row int64) uint32 {
	return uint32(min(dependents, 127))<<24 | (bits.Reverse32(uint32(row))^Hash(uint32(row>>22)))>>8 | 2
}

// Lines numbers the rows anew. Row Starts[k] + x becomes (First + k) 2^Shift + x.
type Lines struct {
	Starts Buffer // Int32; the first is at most 0
	First  int64
	Shift  int
}

// Rule is how a pass of interpolation accounts for the neighbours that it cannot reach.
// For row i let m_k be the share of neighbour k's value that P gives so far, reached = Σ s_ik m_k,
// all = Σ s_ik (k ≠ i), and excess = s_ii + all. μ is the mean of the unreached connections,
// which Reserve holds back for the row that will ask.
type Rule int

// Weighing is the input of Weigh. Coarse rows keep their row of P, and Isolated ones stay empty.
type Weighing struct {
	Rule Rule
	// Settle keeps the rows that an earlier pass has reached.
	Settle bool
	Keys   Buffer // with ghosts
	// Share is m in Float32, with ghosts. If absent, it is 1 for Coarse and Isolated rows, else 0.
	Share     Buffer
	NextShare Buffer // receives the new m
}

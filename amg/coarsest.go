package amg

import (
	"math"
	"runtime"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/dist"
	"github.com/amgsrv/amgsrv/internal/method"
)

// denseRows is the most rows of a level that is inverted when coarsening stops early.
// A larger one is only smoothed.
const denseRows = 400

// inverting lets no more ranks invert at once than there are cores. The others then hold no
// memory for it, and can still be cancelled.
var inverting = make(chan struct{}, runtime.GOMAXPROCS(0))

// mostGain bounds a_ii (A⁻¹)_ii for a level that the device inverts. Past it the level is near singular, and
// rounding its inverse to float32 would show.
const mostGain = 1e4

// direct reports whether the device should try to invert a level. The n³ operations of that must stay
// small beside the rest of the setup.
func (h *Hierarchy) direct(l *level) bool {
	return l.depth > 0 && !l.Distributed() && l.rows <= int64(h.config.DirectRows) && l.rows*l.rows*l.rows <= 256*h.levels[0].entries
}

// invertDirectly gives a level its inverse if the device should and can. After one refusal it tries no further level.
func (h *Hierarchy) invertDirectly(l *level, a dist.Matrix) bool {
	if !h.direct(l) {
		return false
	}
	l.label("coarsest")
	inverse, ok := a.Inverse(h.floor(l), mostGain)
	if !ok {
		h.config.DirectRows = 0
		return false
	}
	h.packInverse(l, inverse)
	return true
}

// packInverse takes over the inverse of a level.
func (h *Hierarchy) packInverse(l *level, inverse dist.Matrix) {
	l.inverse = inverse.Pack(h.config.Values)
	inverse.Free()
}

// makeCoarsest gives the last level its inverse, unless it has one.
func (h *Hierarchy) makeCoarsest(l *level, a dist.Matrix) {
	if l.inverse != nil || h.invertDirectly(l, a) {
		return
	}
	l.label("coarsest")
	if h.config.IncompleteAlone() || l.rows > int64(min(max(h.config.CoarsestRows, denseRows), method.MaxCoarsestRows)) {
		l.smoother = h.newSmoother(l, a)
		return
	}
	h.packInverse(l, h.invertOnHost(l, a))
}

// invertAgain returns the inverse of the last level for new values.
func (h *Hierarchy) invertAgain(l *level, a dist.Matrix) dist.Matrix {
	if h.direct(l) {
		if inverse, ok := a.Inverse(h.floor(l), mostGain); ok {
			return inverse
		}
	}
	return h.invertOnHost(l, a)
}

// invertOnHost also serves a singular level. This is the one matrix that visits the host.
func (h *Hierarchy) invertOnHost(l *level, a dist.Matrix) dist.Matrix {
	n := int(l.rows)
	defer backend.Draw(l.Dev, 4*8*int64(n*n), "the coarsest level's inverse").Close()
	inverse, floor := mat.NewDense(n, n, a.Dense()), h.floor(l)
	func() {
		inverting <- struct{}{}
		defer func() { <-inverting }()
		l.Dev.Sync()
		defer backend.Draw(l.Dev, 7*8*int64(n*n), "inverting the coarsest level").Close()
		inverse = PseudoInverse(inverse, floor, max(h.config.Negligible, backend.NegligiblePivot))
	}()
	return dist.FromDense(a.Rank, a.RowLayout, a.BR, inverse.RawMatrix().Data)
}

// PseudoInverse returns that of a, which it overwrites. Rows whose entries are all below floor count as zero, and so do singular
// values below the share singular of the largest.
func PseudoInverse(a *mat.Dense, floor, singular float64) *mat.Dense {
	n, _ := a.Dims()
	scale := make([]float64, n)
	for i := range scale {
		size := mat.Norm(a.RowView(i), math.Inf(1))
		if diagonal := math.Abs(a.At(i, i)); diagonal > singular*size {
			size = diagonal
		}
		if size > floor && !math.IsInf(size, 0) {
			scale[i] = 1 / math.Sqrt(size)
		}
	}
	rescale := func(i, j int, v float64) float64 {
		if scale[i] == 0 || scale[j] == 0 {
			return 0
		}
		return scale[i] * v * scale[j]
	}
	a.Apply(rescale, a)
	for i, s := range scale {
		if s == 0 {
			a.Set(i, i, 1)
		}
	}

	inverse := mat.NewDense(n, n, nil)
	if !invert(inverse, a, singular) && !invertBalanced(inverse, a, singular) {
		inverse.Zero()
		var svd mat.SVD
		switch {
		case math.IsNaN(mat.Sum(a)):
		case n > denseRows:
			dampedInverse(inverse, a, math.Sqrt(singular))
		case svd.Factorize(a, mat.SVDThin) && svd.Rank(singular) > 0:
			identity := mat.NewDiagDense(n, nil)
			for i := range n {
				identity.SetDiag(i, 1)
			}
			svd.SolveTo(inverse, identity, svd.Rank(singular))
		}
	}
	inverse.Apply(rescale, inverse)
	return inverse
}

// invert sets dst to the inverse of a, and reports whether a's condition number is below 1 / singular.
func invert(dst, a *mat.Dense, singular float64) bool {
	return dst.Inverse(a) == nil && mat.Norm(a, 1)*mat.Norm(dst, 1) < 1/singular
}

// invertBalanced is invert for unknowns in units of their own, which scaling both sides alike does
// not undo. It judges a after Sinkhorn and Knopp's (1967) iteration, which evens out the sums of
// magnitudes in all rows and columns.
func invertBalanced(dst, a *mat.Dense, singular float64) bool {
	const sweeps = 8
	n, _ := a.Dims()
	var sizes, balanced mat.Dense
	sizes.Apply(func(_, _ int, v float64) float64 { return math.Abs(v) }, a)
	if mat.EqualApprox(&sizes, sizes.T(), 1e-3) {
		return false
	}
	left, right := slices.Repeat([]float64{1}, n), make([]float64, n)
	even := func(scale []float64, m mat.Matrix, other []float64) {
		mat.NewVecDense(n, scale).MulVec(m, mat.NewVecDense(n, other))
		for i, sum := range scale {
			scale[i] = 1 / sum
		}
	}
	for range sweeps {
		even(right, sizes.T(), left)
		even(left, &sizes, right)
	}
	balanced.Apply(func(i, j int, v float64) float64 { return left[i] * v * right[j] }, a)
	if math.IsNaN(mat.Sum(&balanced)) || !invert(dst, &balanced, singular) {
		return false
	}
	dst.Apply(func(i, j int, v float64) float64 { return right[i] * v * left[j] }, dst)
	return true
}

// dampedInverse sets dst to S A S with S = (A + δI)⁻¹, in a twentieth of an SVD's time. That inverts
// the eigenvalues far above δ, and drops those far below δ². It overwrites a.
func dampedInverse(dst, a *mat.Dense, delta float64) {
	n, _ := a.Dims()
	for i := range n {
		a.Set(i, i, a.At(i, i)+delta)
	}
	var s mat.Dense
	if s.Inverse(a) == nil { // S A S = S − δ S²
		dst.Mul(&s, &s)
		dst.Apply(func(i, j int, v float64) float64 { return s.At(i, j) - delta*v }, dst)
	}
}

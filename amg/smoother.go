package amg

import (
	"math"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/dist"
	"github.com/amgsrv/amgsrv/internal/method"
)

// smoother damps the errors that the next level cannot see.
type smoother interface {
	// smooth improves x, one of the level's two vectors or absent for zero, and returns the one
	// that then holds the result. It takes the given inner products of that.
	// Smoothing backward is the adjoint of smoothing forward.
	smooth(l *level, x backend.Buffer, sweeps int, backward bool, dots backend.Dots) backend.Buffer
	// whereCheap returns the sweeps to take on a level where they cost next to nothing.
	whereCheap(sweeps int) int
	// needsScratch reports whether smooth uses the level's scratch vectors.
	needsScratch() bool
	// transposed returns the smoother for a level whose matrix has been transposed.
	transposed(l *level) smoother
}

// The estimate of ρ is from below, so the smoother allows for this much more.
const radiusMargin = 1.05

func (h *Hierarchy) newSmoother(l *level, a dist.Matrix) smoother {
	c := h.config
	// Roots on the real axis suit only a real spectrum.
	s := &polynomial{blockSize: a.BR, bound: 1, chebyshev: c.Symmetric}
	switch c.Smoother {
	case method.GaussSeidel:
		return h.newGaussSeidel(l, a)
	case method.FineFirst:
		return h.newFineFirst(l, a)
	case method.ILU:
		return h.newDILU(l, a)
	case method.Chebyshev:
		if l.spectrum == nil && c.Definite() { // ρ waits for the packed matrix
			inverse := h.invertDiagonal(l, a, false)
			s.inverse = backend.Converted(l.Dev, inverse, c.Vectors)
			l.Dev.Free(inverse)
			var scales backend.Buffer
			if a.Scalar() {
				scales = l.Dev.Alloc(backend.Float64, a.Rows)
				l.Dev.Equilibrate(scales, a.Matrix)
			}
			l.whenPacked = func() {
				s.bound = radiusMargin * lanczos(l.a, s.inverse, scales, a.BR, a.FirstRow())
				l.Dev.Free(scales)
			}
			break
		}
		d := h.jacobi(l, a)
		if s.inverse = backend.Converted(l.Dev, d.inverse, c.Vectors); c.Symmetric {
			s.bound = radiusMargin * d.radius
		}
	default:
		if a.Scalar() && h.abridges(l) {
			s.inverse = l.Dev.Alloc(c.Vectors, a.Rows)
			l.awaited = s.inverse
			break
		}
		inverse := h.invertDiagonal(l, a, true)
		s.inverse = backend.Converted(l.Dev, inverse, c.Vectors)
		l.Dev.Free(inverse)
	}
	l.diagonal = s.inverse
	return s
}

// polynomial takes Jacobi steps x ← x + ω D⁻¹ (b − A x), with ρ(D⁻¹ A) ≤ bound.
type polynomial struct {
	inverse   backend.Buffer
	blockSize int
	bound     float64
	chebyshev bool
}

// whereCheap adds a step, as what each level leaves undone adds up over the cycle.
func (s *polynomial) whereCheap(sweeps int) int { return sweeps + min(sweeps, 1) }

func (s *polynomial) needsScratch() bool { return false }

func (s *polynomial) transposed(l *level) smoother {
	t := *s
	t.inverse = transposedBlocks(l.Dev, s.inverse, s.blockSize)
	return &t
}

// maxDegree bounds a Chebyshev polynomial, whose steps one by one amplify rounding errors.
const maxDegree = 4

// weight returns the ω of step k of n: the reciprocal of a root of the Chebyshev polynomial for
// the upper part of the spectrum. Without chebyshev every step has the weight of degree 1.
func (s *polynomial) weight(k, n int) float64 {
	degree := 1
	if s.chebyshev {
		degree = min(maxDegree, n-k/maxDegree*maxDegree)
	}
	lower := 1 / float64(4+4*degree)
	angle := math.Pi * (float64(k%maxDegree%degree) + 0.5) / float64(degree)
	return 2 / (s.bound * (1 + lower + (1-lower)*math.Cos(angle)))
}

func (s *polynomial) smooth(l *level, x backend.Buffer, sweeps int, _ bool, dots backend.Dots) backend.Buffer {
	return s.from(0, l, x, sweeps, dots)
}

// from is smooth from step k on.
func (s *polynomial) from(k int, l *level, x backend.Buffer, sweeps int, dots backend.Dots) backend.Buffer {
	for ; k < sweeps; k++ {
		var last backend.Dots
		if k == sweeps-1 {
			last = dots
		}
		x = l.jacobiStep(x, s.weight(k, sweeps), s.inverse, s.blockSize, last)
	}
	return x
}

// jacobiStep returns x + omega d (b − A x), in the level's other vector.
func (l *level) jacobiStep(x backend.Buffer, omega float64, d backend.Buffer, blockSize int, dots backend.Dots) backend.Buffer {
	y := l.other(x)
	if x.Present() {
		l.a.Apply(backend.Product{Y: l.owned(y), X: x, B: l.b, D: d, U: x, Alpha: -omega, Dots: dots})
	} else {
		l.ScaleRows(l.owned(y), omega, d, blockSize, l.b, dots)
	}
	return y
}

package solver

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/amgsrv/amgsrv/sparse"
)

// form is how the vectors of one call become real ones.
type form int

const (
	asReal    form = iota
	byColumn       // the matrix is real, so each part is a right-hand side of its own
	inPairs        // the real form
	conjugate      // that of the conjugates: Aᵀ x = b is Aᴴ x̄ = b̄, and the real form's transpose is that of Aᴴ
)

// formOf returns the form of a request's vectors. allReal reports that x is real although the solver is complex,
// as after an update with real values.
func (s *source) formOf(r Request, transposed bool) (f form, allReal bool) {
	matrix := s.complex() && !s.lent || s.lent && s.callers.Imag != nil
	switch allReal = !s.anywhere(matrix || r.B.Imag != nil || r.X0 != nil && r.X0.Imag != nil); {
	case s.complex() && transposed:
		return conjugate, allReal
	case s.complex():
		return inPairs, allReal
	case !allReal:
		return byColumn, false
	}
	return asReal, true
}

func (f form) sign() float64 {
	if f == conjugate {
		return -1
	}
	return 1
}

// inForm returns vectors, which may be nil, as real ones.
func (s *source) inForm(f form, v *sparse.Dense) *sparse.Dense {
	switch {
	case v == nil || f == asReal:
		return v
	case f == byColumn:
		return s.splitColumns(v)
	}
	return s.paired(v, f.sign())
}

// splitColumns puts each column's imaginary parts in a column after it.
func (s *source) splitColumns(v *sparse.Dense) *sparse.Dense {
	s.draw(denseBytes(v, v), "the parts of the vectors")
	both := sparse.NewDense(v.Rows, 2*v.Cols)
	for j := range v.Cols {
		if copy(both.Column(2*j), v.Column(j)); v.Imag != nil {
			copy(both.Column(2*j+1), v.Imag[j*v.Rows:])
		}
	}
	return both
}

// paired puts each entry's imaginary part, times sign, in a row after it.
func (s *source) paired(v *sparse.Dense, sign float64) *sparse.Dense {
	s.draw(denseBytes(v, v), "the real form of the vectors")
	both := sparse.NewDense(2*v.Rows, v.Cols)
	for k, x := range v.Data {
		if both.Data[2*k] = x; v.Imag != nil {
			both.Data[2*k+1] = sign * v.Imag[k]
		}
	}
	return both
}

// fromForm is the inverse of inForm. It may use up x.
func (f form) fromForm(x *sparse.Dense) *sparse.Dense {
	if f == asReal {
		return x
	}
	half := len(x.Data) / 2
	v := &sparse.Dense{Rows: x.Rows / 2, Cols: x.Cols, Data: x.Data[:half:half], Imag: make([]float64, half)}
	if f == byColumn {
		v.Rows, v.Cols = x.Rows, x.Cols/2
		for j := range v.Cols {
			copy(v.Imag[j*v.Rows:], x.Column(2*j+1))
			copy(v.Column(j), x.Column(2*j))
		}
		return v
	}
	for k := range half {
		v.Data[k], v.Imag[k] = x.Data[2*k], f.sign()*x.Data[2*k+1]
	}
	return v
}

// shareTolerance splits each column's tolerance equally between its real and imaginary parts, so that a part of
// negligible size needs no iterations. It returns the parts' norms.
func (s *source) shareTolerance(parts []*climb) (norms []float64) {
	for pair := range slices.Chunk(parts, 2) {
		re, im := s.norm(pair[0].task.B), s.norm(pair[1].task.B)
		norms = append(norms, re, im)
		for _, c := range pair {
			if c.column /= 2; c.task.Plain { // in any norm, the whole is at most the sum of its parts
				c.task.Rtol, c.task.Atol = c.task.Rtol/2, c.task.Atol/2
			} else {
				c.task.Rtol, c.task.Atol = c.task.Rtol/math.Sqrt2, max(c.task.Rtol*finite(math.Hypot(re, im)), c.task.Atol)/math.Sqrt2
			}
		}
	}
	return norms
}

// joinParts returns a climb for each pair of parts, with the outcome of their column.
func joinParts(parts []*climb, norms []float64) (columns []*climb) {
	for k := 0; k < len(parts); k += 2 {
		re, im, share := parts[k].outcome, parts[k+1].outcome, slices.Clone(norms[k:k+2])
		for j := range share {
			share[j] *= cmp.Or(parts[k+j].task.Reference, 1)
		}
		if whole := floats.Norm(share, 2); whole > 0 && !math.IsInf(whole, 0) {
			floats.Scale(1/whole, share)
		} else {
			share[0], share[1] = 1, 1
		}
		join := func(x, y float64) float64 { return finite(math.Hypot(share[0]*x, share[1]*y)) }
		c := parts[k]
		if im.status != Converged && re.status == Converged || im.status == re.status && im.iterations > re.iterations {
			c = parts[k+1]
		}
		c.iterations, c.residual, c.unreachable = max(re.iterations, im.iterations), join(re.residual, im.residual), join(re.unreachable, im.unreachable)
		c.scaled, c.unsolved = join(re.scaled, im.scaled), re.unsolved || im.unsolved
		c.history = make([]float64, max(len(re.history), len(im.history)))
		for n := range c.history {
			c.history[n] = join(re.history[min(n, len(re.history)-1)], im.history[min(n, len(im.history)-1)])
		}
		columns = append(columns, c)
	}
	return columns
}

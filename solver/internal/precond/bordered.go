package precond

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/amgsrv/amgsrv/amg"
	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/dist"
	"github.com/amgsrv/amgsrv/internal/method"
)

// bordered serves a matrix with a few constraints, whose rows and columns may be dense. With those last,
//
//	A = ⎡C  U⎤   and   M = ⎡N⁻¹ U⎤⁻¹
//	    ⎣Vᵀ D⎦             ⎣Vᵀ  D⎦
//
// for a preconditioner N of C: a constraint preconditioner (Keller, Gould and Wathen 2000). C may be
// singular. With the Schur complement S = D − Vᵀ N U,
//
//	y = (N r₁, r₂),   μ = S⁻¹ (−V, I)ᵀ y,   M r = (N r₁, 0) + (−N U, I) μ.
type bordered struct {
	ends
	plan   method.Node
	inner  Preconditioner
	border []int64        // the constraints' rows, counted from this rank's first
	inside backend.Buffer // 0 on those, else 1
	corner mat.Matrix     // D

	columns, rows []backend.Buffer // of (−U, I) and (−V, I)
	responses     []backend.Buffer // of (−N U, I)
	inverse       backend.Buffer   // S⁻¹, row by row
	y, scalars    backend.Buffer
}

func (m *bordered) Update(a *dist.Operand, known Known) {
	rows := a.Rows()
	m.Dev.Label("border")
	m.border, m.inside = rows.Border()
	for k := range m.border {
		m.border[k] -= rows.FirstRow()
	}
	transposed := dist.Transpose(rows)
	m.rows, _ = m.extract(transposed)
	transposed.Free()
	m.columns, m.corner = m.extract(rows)
	updateWithin(m.inner, a, m.inside, m.plan.BlockSize, known)
	m.ends = m.sized(backend.Float64, rows.Rows, rows.Cols)
	m.ready().factorise()
}

// at returns the element of v in the row of constraint k, which is empty on all ranks but one.
func (m *bordered) at(v backend.Buffer, k, rows int) backend.Buffer {
	if i := m.border[k]; i >= 0 && i < int64(rows) {
		return v.Slice(int(i), int(i)+1)
	}
	return v.Slice(0, 0)
}

// extract returns the columns of a's (−U, I), and its D.
func (m *bordered) extract(a dist.Matrix) (columns []backend.Buffer, corner *mat.Dense) {
	dev, count := m.Dev, len(m.border)
	packed, unit, own := a.Pack(backend.Float64), dev.Alloc(backend.Float64, a.Cols), backend.Zeros(dev, backend.Float64, count*count)
	for j := range count {
		column := dev.Alloc(backend.Float64, a.Rows)
		dev.Zero(unit)
		if one := m.at(unit, j, a.Rows); one.Len > 0 {
			dev.Upload(one, backend.AsBytes([]float64{1}))
		}
		packed.Times(column, unit, backend.Dots{})
		for i := range count {
			if entry := m.at(column, i, a.Rows); entry.Len > 0 {
				dev.Copy(own.Slice(i*count+j, i*count+j+1), entry)
			}
		}
		m.ScaleRows(column, -1, m.inside, 1, column, backend.Dots{})
		dev.Combine(backend.Sum(column, backend.Times(1, column), backend.Times(1, unit)))
		columns = append(columns, column)
	}
	corner = mat.NewDense(count, count, dist.SumHost(m.Rank, backend.Get[float64](dev, own)...))
	packed.Free()
	dev.Free(unit, own)
	return columns, corner
}

// ready allocates the work vectors, apart from the input and the result.
func (m *bordered) ready() *bordered {
	m.y, m.scalars = m.Dev.Alloc(backend.Float64, m.input.Len), m.Dev.Alloc(backend.Float64, 2*len(m.border))
	return m
}

// project sets z = (N r₁, 0) and y = (N r₁, r₂), and returns (−V, I)ᵀ y.
func (m *bordered) project(z, y, r backend.Buffer) backend.Buffer {
	var none backend.Dots
	m.ScaleRows(m.inner.Input(), 1, m.inside, 1, r, none)
	e := m.inner.Apply(none)
	m.Dev.Label("border")
	m.ScaleRows(z, 1, m.inside, 1, e, none)
	m.Dev.Copy(y, z)
	products := m.scalars.Slice(0, len(m.border))
	for k := range m.border {
		if entry := m.at(r, k, r.Len); entry.Len > 0 {
			m.Dev.Copy(m.at(y, k, r.Len), entry)
		}
	}
	for k := 0; k < products.Len; k += 2 {
		m.Dev.Combine(backend.Inner(y, backend.Dot(products.Slice(k, products.Len), m.rows[k:min(k+2, products.Len)]...)))
	}
	m.Sum(backend.Dots{Out: products})
	return products
}

// factorise computes the responses and S⁻¹.
func (m *bordered) factorise() *bordered {
	count := len(m.border)
	schur := mat.DenseCopyOf(m.corner)
	m.responses = make([]backend.Buffer, count)
	for j, column := range m.columns {
		// N may work in float32, and the constraints' units are arbitrary.
		m.ScaleRows(m.input, 1, m.inside, 1, column, backend.Dots{})
		_, exponent := math.Frexp(m.Length(m.input, m.scalars.Slice(0, 1)))
		size := math.Ldexp(1, exponent)
		m.Dev.Combine(backend.Sum(m.input, backend.Times(1/size, m.input)))
		response := m.Dev.Alloc(backend.Float64, m.input.Len)
		for i, v := range backend.Get[float64](m.Dev, m.project(response, m.y, m.input)) {
			schur.Set(i, j, schur.At(i, j)-size*v)
		}
		m.Dev.Combine(backend.Sum(response, backend.Times(size, response)))
		if one := m.at(response, j, response.Len); one.Len > 0 {
			m.Dev.Upload(one, backend.AsBytes([]float64{1}))
		}
		m.responses[j] = response
	}
	m.inverse = backend.Put(m.Dev, amg.PseudoInverse(schur, 0, dependent).RawMatrix().Data)
	return m
}

// dependent is the singular value of S, at a unit diagonal, below which constraints repeat each other.
const dependent = 1e-11

func (m *bordered) Apply(dots backend.Dots) backend.Buffer {
	z, count := m.owned(), len(m.border)
	m.Dev.Label("border")
	mu := m.scalars.Slice(count, 2*count)
	m.Dev.ScaleRows(mu, 1, m.inverse, count, m.project(z, m.y, m.input), backend.Dots{})
	for k := 0; k < count; k += 2 {
		c, last := backend.Sum(z, backend.Times(1, z)), backend.Dots{}
		for n, response := range m.responses[k:min(k+2, count)] {
			c.Terms[1+n] = backend.Times(1, response).Ratio(mu.Slice(k+n, k+n+1), backend.Buffer{})
		}
		if k+2 >= count {
			last = dots
		}
		m.Combine(c, last)
	}
	return m.result
}

func (m *bordered) Keep() []backend.Buffer { return m.inner.Keep() }

func (m *bordered) Transposed(at *dist.Operator) Preconditioner {
	t := *m
	t.ends, t.inner, t.columns, t.rows, t.corner = m.transposed(at), m.inner.Transposed(nil), m.rows, m.columns, m.corner.T()
	return t.ready().factorise()
}

func (m *bordered) Twin() Preconditioner {
	t := *m
	t.ends, t.inner = m.twin(), m.inner.Twin()
	return t.ready()
}

func (m *bordered) Describe() Description {
	return Description{Name: method.Bordered, Inner: []Description{m.inner.Describe()}}
}

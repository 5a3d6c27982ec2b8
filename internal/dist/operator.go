package dist

import "github.com/amgsrv/amgsrv/internal/backend"

// Operator is a distributed matrix packed for products.
type Operator struct {
	Rank      Rank
	local     *backend.Operator
	exchanger *Exchanger
	borrowed  bool // the pattern and the exchanger are another operator's
}

// Pack returns a as an operator with values of the given kind. If like is a packed copy of a,
// they share all but the values.
func (a Matrix) Pack(kind backend.Kind, like *Operator) *Operator {
	dev := a.Rank.Dev
	if like != nil {
		return &Operator{a.Rank, dev.Pack(a.Matrix, kind, a.Owned(), like.local), like.exchanger, true}
	}
	return &Operator{a.Rank, dev.Pack(a.Matrix, kind, a.Owned(), nil), a.Exchanger(a.BC), false}
}

// Free releases the operator.
func (a *Operator) Free() {
	if a.borrowed {
		a.Rank.Dev.Free(a.local.Val)
		return
	}
	a.local.Free(a.Rank.Dev)
	a.exchanger.Free()
}

// Kind returns the kind of the values.
func (a *Operator) Kind() backend.Kind { return a.local.Val.Kind }

// Rows returns the length of a product on this rank.
func (a *Operator) Rows() int { return a.local.Rows * a.local.BR }

// Columns returns the length of a vector to multiply, with its ghosts.
func (a *Operator) Columns() int { return a.local.Cols * a.local.BC }

// Apply computes p, and can be recorded. The interior rows run while p.X's ghosts arrive.
func (a *Operator) Apply(p backend.Product) {
	dev := a.Rank.Dev
	if a.exchanger.active() {
		a.exchanger.fillDuring(p.X, func() { dev.Product(a.local, p, backend.Interior) })
		dev.Product(a.local, p, backend.Boundary)
	} else {
		dev.Product(a.local, p, backend.AllRows)
	}
	a.Rank.Sum(p.Dots)
}

// Times sets y = a x.
func (a *Operator) Times(y, x backend.Buffer, dots backend.Dots) {
	a.Apply(backend.Product{Y: y, X: x, Alpha: 1, Dots: dots})
}

// Residual sets r = b − a x.
func (a *Operator) Residual(r, b, x backend.Buffer, dots backend.Dots) {
	a.Apply(backend.Product{Y: r, X: x, B: b, Alpha: -1, Dots: dots})
}

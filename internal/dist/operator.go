package dist

import "github.com/amgsrv/amgsrv/internal/backend"

// Operator is a distributed matrix packed for products.
type Operator struct {
	Rank      Rank
	local     *backend.Operator
	exchanger *Exchanger
	source    Matrix // its buffers may be gone
	overlaps  bool
	weights   backend.Buffer // the RowWeights, if Abridged has found them
}

// Pack returns a as an operator with values of the given kind.
func (a Matrix) Pack(kind backend.Kind) *Operator {
	owned := a.Owned()
	overlaps := a.Val.Len >= OverlapFrom
	if !overlaps { // its interior need not be found
		owned = a.Cols
	}
	return &Operator{Rank: a.Rank, local: a.Rank.Dev.Pack(a.Matrix, kind, owned), exchanger: a.Exchanger(a.BC), source: a, overlaps: overlaps}
}

// Unpack returns a copy of the matrix that was packed.
func (a *Operator) Unpack() Matrix { return a.source.With(a.Rank.Dev.Unpack(a.local)) }

// Overwrite gives the operator the values of a matrix with the pattern of the one that was packed.
func (a *Operator) Overwrite(m Matrix) {
	dev := a.Rank.Dev
	packed := dev.Pack(m.Matrix, a.Kind(), m.Cols)
	dev.Copy(a.local.Val, packed.Val)
	packed.Free(dev)
	if a.local.Reading != backend.Plain {
		dev.Abridge(a.local, a.local, backend.Abridging{})
	}
}

// Transposed returns the operator's transpose.
func (a *Operator) Transposed() *Operator {
	rows := a.Unpack()
	transposed := Transpose(rows)
	rows.Free()
	defer transposed.Free()
	return transposed.Pack(a.Kind())
}

// As returns the operator with values of the given kind. It shares all else with a.
func (a *Operator) As(kind backend.Kind) *Operator {
	if kind == a.Kind() {
		return a
	}
	twin, local := *a, *a.local
	twin.local, local.Val = &local, backend.Converted(a.Rank.Dev, local.Val, kind)
	return &twin
}

// AbridgeFrom is the values, over all ranks, from which a matrix outgrows the caches so far that Abridged pays.
// Only tests change it.
var AbridgeFrom int64 = 1 << 20

// Abridged is As for float32, with the reading backend.Rough. A float32 operator is itself changed.
// inverse, if present, receives that of a scalar matrix's l1 diagonal; see backend.Abridging.
func (a *Operator) Abridged(inverse backend.Buffer, floor float64) *Operator {
	short := a
	if a.Kind() != backend.Float32 {
		short = new(*a)
		short.local = new(*a.local)
		short.local.Val = a.Rank.Dev.Alloc(backend.Float32, a.local.Val.Len)
		if a.local.Scalar() {
			short.weights = a.Rank.Dev.Alloc(backend.Float64, a.local.Rows)
		}
	}
	a.Rank.Dev.Abridge(short.local, a.local, backend.Abridging{Weights: short.weights, Inverse: inverse, Floor: floor})
	short.local.Reading = backend.Rough
	return short
}

// Free releases an operator from Pack.
func (a *Operator) Free() {
	a.local.Free(a.Rank.Dev)
	a.exchanger.Free()
}

// RowWeights returns 1 over the largest magnitude of each row. The values must be float64, or abridged from that.
func (a *Operator) RowWeights() backend.Buffer {
	if a.weights.Present() {
		return a.weights
	}
	return a.Rank.Dev.RowWeights(a.local)
}

// Kind returns the kind of the values.
func (a *Operator) Kind() backend.Kind { return a.local.Val.Kind }

// Rows returns the length of a product on this rank.
func (a *Operator) Rows() int { return a.local.Rows * a.local.BR }

// Columns returns the length of a vector to multiply, with its ghosts.
func (a *Operator) Columns() int { return a.local.Cols * a.local.BC }

// OverlapFrom is the values from which a product outlasts the second launch that overlapping costs.
// Only tests change it.
var OverlapFrom = 1 << 23

// Apply computes p, and can be recorded. The interior rows run while p.X's ghosts arrive.
func (a *Operator) Apply(p backend.Product) {
	if stop := a.Rank.lockstep.atProduct; stop != nil {
		if !stop(waitingProduct{a, p}) {
			backend.Fail(ErrAborted)
		}
		return
	}
	dev := a.Rank.Dev
	if a.exchanger.active() && a.overlaps {
		a.exchanger.fillDuring(p.X, func() { dev.Product(a.local, p, backend.Interior) })
		dev.Product(a.local, p, backend.Boundary)
	} else {
		a.exchanger.Fill(p.X)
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

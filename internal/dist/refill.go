package dist

import (
	"cmp"
	"math"

	"github.com/amgsrv/amgsrv/internal/backend"
)

// follower is what Refill keeps up to date besides an operand's packed matrix, and what it compares with.
type follower struct {
	narrow, inverse     backend.Buffer
	abridged            *Operator      // in place of narrow
	sizes, firstInverse backend.Buffer // from the first Refill on
	first               backend.Drift
	gain                func() float64
}

// Attach makes Refill carry along a copy of the packed matrix from As, and the inverse of its diagonal blocks.
// gain is for Gain.
func (o *Operand) Attach(twin *Operator, inverse backend.Buffer, gain func() float64) {
	switch o.inverse, o.gain = inverse, gain; {
	case twin.local == o.packed.local:
	case twin.local.Reading == backend.Plain:
		o.narrow = twin.local.Val
	default:
		o.abridged = twin
	}
}

// Differences returns an attached copy of a scalar matrix with the reading of that name, or nil if there is none.
func (o *Operand) Differences() *Operator {
	if o.abridged == nil || !o.abridged.local.Scalar() {
		return nil
	}
	a := *o.abridged
	a.local = new(*a.local)
	a.local.Reading = backend.Differences
	return &a
}

// Gain estimates ‖A⁻¹ v‖ / ‖v‖ for noise v. The operand must have Differences.
func (o *Operand) Gain() float64 { return o.gain() }

// Change is how far a matrix has moved since it was packed or rebased. Ratios are at least 1.
type Change struct {
	Typical float64 // about the root mean square of the logarithms of the rows' ratios of size
	Largest float64 // of those ratios
	Defect  float64 // the ratio of how far the rows are from summing to zero
	// OtherKind says that the constants have joined or left the null space, or that many rows have changed sign.
	OtherKind bool
	Attached  bool // something has been carried along
}

// Refill gives the packed matrix, which must be Exact, the values of its scalar rows times scale, in
// place. It also sets weights, if present, to the RowWeights. Adopt or a new operand must follow.
func (o *Operand) Refill(values backend.Buffer, scale float64, weights backend.Buffer) Change {
	r, a := o.rows.Rank, o.packed.local
	if !o.sizes.Present() {
		o.sizes = r.Dev.Alloc(backend.Float64, a.Rows)
		if o.inverse.Present() {
			o.firstInverse = r.Dev.Alloc(o.inverse.Kind, o.inverse.Len)
		}
		o.Rebase()
	}
	if o.padded {
		blocks := o.exact.WithValues(values, 1, 1).Blocks(a.BR)
		defer blocks.Free()
		values = blocks.Val
	}
	how := backend.Refilling{Values: values, Expanded: !o.padded, Scale: scale, Sizes: o.sizes,
		Copy: o.narrow, Weights: weights, Inverse: o.inverse, FirstInverse: o.firstInverse}
	if short := o.abridged; short != nil { // its weights are the caller's, or may become so
		how.Short, how.Weights = short.local, cmp.Or(weights, short.weights)
	}
	now := r.merged(r.Dev.Refill(a, how))

	nodes := float64(o.rows.RowLayout.Total())
	rows := nodes * float64(a.BR)
	defect := (now[backend.DriftDefect] + 1e-10*rows) / (o.first[backend.DriftDefect] + 1e-10*rows)
	return Change{
		Typical: 2 * math.Sqrt(now[backend.DriftSquares]/nodes),
		Largest: max(now[backend.DriftGrowth], now[backend.DriftDecline]),
		Defect:  max(defect, 1/defect),
		OtherKind: (now[backend.DriftBalanced] == rows) != (o.first[backend.DriftBalanced] == rows) ||
			math.Abs(now[backend.DriftNegative]-o.first[backend.DriftNegative]) > rows/4,
		Attached: o.inverse.Present(),
	}
}

// Rebase makes the present values and inverse the ones that later Refills compare with. One must have come before.
func (o *Operand) Rebase() {
	r := o.rows.Rank
	if o.inverse.Present() {
		r.Dev.Copy(o.firstInverse, o.inverse)
	}
	o.first = r.merged(r.Dev.Refill(o.packed.local, backend.Refilling{Scale: 1, Sizes: o.sizes}))
}

// Adopt takes over the values of the last Refill.
func (o *Operand) Adopt(values backend.Buffer, scale float64) {
	dev := o.rows.Rank.Dev
	if o.exact != nil {
		dev.Combine(backend.Sum(o.exact.Val, backend.Times(scale, values)))
	}
	dev.Free(values)
}

func (r Rank) merged(own backend.Drift) (all backend.Drift) {
	for _, part := range AllGather(r, own[:]) {
		all.Merge(backend.Drift(part))
	}
	return all
}

// Skewed reports whether a square operator in float64 is far from symmetric: if uᵀ A v ≠ vᵀ A u for two vectors of noise.
func (a *Operator) Skewed() bool {
	dev, rows := a.Rank.Dev, a.Rows()
	u, v, y, dots := dev.Alloc(backend.Float64, a.Columns()), dev.Alloc(backend.Float64, a.Columns()), dev.Alloc(backend.Float64, rows), dev.Alloc(backend.Float64, 3)
	defer dev.Free(u, v, y, dots)
	first := a.source.FirstRow() * int64(a.local.BR)
	dev.Noise(u.Slice(0, rows), first)
	dev.Noise(v.Slice(0, rows), first+1<<31)
	a.Times(y, u, backend.Dot(dots, v, y))
	a.Times(y, v, backend.Dot(dots.Slice(2, 3), u))
	d := backend.Get[float64](dev, dots)
	return !(math.Abs(d[0]-d[2]) <= 1e-7*math.Sqrt(d[1]))
}

package backend

// SolveKernels are the closed set of operations in an iteration. They can be recorded.
type SolveKernels interface {
	// Pack copies a into the device's layout for products, with values of the given kind. The
	// columns from owned on are ghosts. The layout does not depend on the kind, and Val holds all values.
	Pack(a Matrix, kind Kind, owned int) *Operator
	// Unpack returns a copy of the matrix that was packed. If a has no Val, nor has that.
	Unpack(a *Operator) Matrix
	// Abridge prepares short for the other Readings, and gives it the values of a. That is a square operator, scalar
	// or of 3 × 3 blocks. short is a itself if that is in float32, and else has its pattern and a Val of float32.
	// Calling it again after new values allocates nothing.
	Abridge(short, a *Operator, also Abridging)
	// RowWeights returns 1 over the largest magnitude of each row of an operator in float64, or 1 for a row of zeros.
	RowWeights(a *Operator) Buffer
	// Refill gives an operator of square blocks in float64 new values, and waits for their drift.
	Refill(a *Operator, r Refilling) Drift
	// Norms waits for the sum and the largest of the magnitudes of v's items: real if width is 1, complex if 2.
	Norms(v Buffer, width int) (sum, largest float64)
	// Product computes some rows of p. Boundary follows Interior, and completes the dots.
	Product(a *Operator, p Product, part Part)
	// Products computes all rows of several products that differ only in their vectors, sharing
	// the passes over a. Each result is what Product gives.
	Products(a *Operator, ps []Product)
	// Relax sets x_i = u_i + d_k (b_i − t_k) for each i = rows[k], in blocks of the given size.
	// All are of one kind. u, b and t may be absent, and u may be x.
	Relax(x, u, d, b, t, rows Buffer, size int)
	// Combine computes a sum of vectors.
	Combine(c Combination)
	// ScaleRows sets y = alpha d x, for d block diagonal with blocks of the given size.
	// The vectors may be of any real kind, and the same one if size is 1.
	ScaleRows(y Buffer, alpha float64, d Buffer, size int, x Buffer, dots Dots)
	// Noise fills y with numbers in [−1, 1), hashed from first + i.
	Noise(y Buffer, first int64)
}

// Operator is a matrix in a layout that only its device knows.
type Operator struct {
	Matrix
	// Shift is log₂ of the threads that share a row, on devices that have such.
	Shift int
	// The rows [InteriorLo, InteriorHi) have no ghosts, on devices that overlap their exchange.
	InteriorLo, InteriorHi int
	// Reading is how products with float32 vectors take the values. All but Plain need Abridge, which fills Extras.
	Reading Reading
	Extras  [4]Buffer
}

// Abridging is what Abridge gives besides, for a scalar matrix. The buffers may be absent.
type Abridging struct {
	Weights Buffer // receives the RowWeights of a matrix in float64
	Inverse Buffer // receives InvertDiagonal with l1 and Floor, in float32
	Floor   float64
}

// Reading is a way to multiply by an operator in float32.
type Reading int

// The readings.
const (
	Plain Reading = iota
	// Differences takes row i as s_i x_i + Σ a_ij (x_j − x_i), for its sum s_i. Rounding errors are then in
	// proportion to x's differences, and leave small eigenvalues intact. It is for a scalar matrix abridged from float64.
	Differences
	// Rough lets the device save bytes by rounding the sums to 2⁻⁹, and the a_ij in that form to 2⁻¹⁰ of their row's largest.
	Rough
)

// Buffers returns the operator's memory.
func (a *Operator) Buffers() []Buffer { return append(a.Matrix.Buffers(), a.Extras[:]...) }

// Free releases the operator.
func (a *Operator) Free(q Queue) { q.Free(a.Buffers()...) }

// Part selects rows of a product, so that the exchange of ghosts can overlap it.
type Part int

// The parts of a product.
const (
	AllRows Part = iota
	Interior
	Boundary
)

// Product is a row product with its epilogue:
//
//	Y = Alpha D (A X − B) + U
//
// D is block diagonal. Absent operands drop out. Y may be B or U, but not X. All but X are of
// one kind: Float32 if both A and X are, else Float64.
type Product struct {
	Y, X, B, D, U Buffer
	Alpha         float64
	Dots          Dots
	Also          Scaling
}

// Scaling is a second result, Y = Alpha D times the first, for a diagonal D. All are float32. It saves ScaleRows a pass.
// Without a Y there is none.
type Scaling struct {
	Y, D  Buffer
	Alpha float64
}

// After computes s from x, for a kernel that has not.
func (s Scaling) After(d SolveKernels, x Buffer) {
	if s.Y.Present() {
		d.ScaleRows(s.Y, s.Alpha, s.D, 1, x, Dots{})
	}
}

// Dots asks a kernel for the inner products of its result Y: Out[k] = Y · With[k], in float64
// and over this device's rows. With[k] may be Y, or of any real kind.
type Dots struct {
	With [2]Buffer
	Out  Buffer // its length is the number of products
}

// Dot asks for the inner products with one or two vectors.
func Dot(out Buffer, with ...Buffer) Dots {
	d := Dots{Out: out.Slice(0, len(with))}
	copy(d.With[:], with)
	return d
}

// Combination is Y = Σ Terms over Y's length, in float64, with vectors of any real kind.
// Y may be among the terms. Copy, if present, receives the result too.
type Combination struct {
	Y, Copy Buffer
	Terms   [3]Term
	Dots    Dots
	Also    Scaling
	// Discard computes only the dots, and leaves Y as it is.
	Discard bool
}

// Term is a vector times Scale Num[0] Num[1] / (Den[0] Den[1]). The factors are float64 scalars
// on the device, which the host need not wait for; absent ones are 1. A zero divisor gives 0.
type Term struct {
	X        Buffer
	Scale    float64
	Num, Den [2]Buffer
}

// Times returns the term scale x.
func Times(scale float64, x Buffer) Term { return Term{X: x, Scale: scale} }

// Ratio returns the term times num / den.
func (t Term) Ratio(num, den Buffer) Term {
	k := 0
	if t.Num[0].Present() || t.Den[0].Present() {
		k = 1
	}
	t.Num[k], t.Den[k] = num, den
	return t
}

// Sum returns the combination y = Σ terms.
func Sum(y Buffer, terms ...Term) Combination {
	c := Combination{Y: y}
	copy(c.Terms[:], terms)
	return c
}

// Inner returns the combination that only takes inner products of x.
func Inner(x Buffer, dots Dots) Combination {
	return Combination{Y: x, Terms: [3]Term{Times(1, x)}, Dots: dots, Discard: true}
}

// Converted returns a copy of src in the given kind.
func Converted(d Device, src Buffer, kind Kind) Buffer {
	dst := d.Alloc(kind, src.Len)
	d.Combine(Sum(dst, Times(1, src)))
	return dst
}

// Repeated returns a buffer that holds an item of several values count times.
func Repeated(d Device, item []float64, count int) Buffer {
	one, zeros, all := Put(d, item), Zeros(d, Int32, count), d.Alloc(Float64, count*len(item))
	d.Gather(all, one, zeros, len(item))
	d.Free(one, zeros)
	return all
}

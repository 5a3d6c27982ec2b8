package precond

import (
	"reflect"
	"slices"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/dist"
	"github.com/amgsrv/amgsrv/internal/method"
)

// block is the preconditioner of a matrix that schur has made.
type block struct {
	Preconditioner // nil if there is none
	dev            backend.Device
	plan           method.Node
	kept           []backend.Buffer // from keep until setUp or drop
}

func (b *block) keep() []backend.Buffer {
	if b.Preconditioner != nil {
		b.kept = b.Keep()
	}
	return slices.Clip(b.kept)
}

func (b *block) drop() {
	if b.Preconditioner != nil {
		b.dev.Free(b.kept...)
	}
	*b = block{}
}

// setUp sets the preconditioner up for a, which it takes over, and returns a packed. It sets the plan's Symmetric
// from a.
func (b *block) setUp(a dist.Matrix, plan method.Node, modes backend.Buffer) *dist.Operator {
	survey := a.Survey()
	plan.Symmetric = survey.Symmetric()
	if b.Preconditioner == nil || !reflect.DeepEqual(plan, b.plan) {
		b.drop()
		b.Preconditioner, b.dev, b.plan = New(a.Rank, plan), a.Rank.Dev, plan
	}
	operand := dist.NewOperand(a.WholeNodes(plan.BlockSize), dist.Inner)
	b.kept = nil
	b.Update(operand, Known{Modes: modes, Floor: min(1e-12*survey[backend.MaxDiagonal], 1e-6/survey[backend.MaxInverse])})
	return operand.Pack(plan.Values)
}

// applyTo applies the preconditioner to its input, and copies the result to the start of y.
func (b *block) applyTo(y backend.Buffer) {
	n := b.Input().Len
	b.dev.Copy(y.Slice(0, n), b.Apply(backend.Dots{}).Slice(0, n))
	b.dev.Label("schur")
}

// augmentation is the γ of K − γ G W D, whose complement has the inverse S⁻¹ + γ W (Fortin and Glowinski 1983).
// It makes a constraint a few times as stiff as the elements beside it.
const augmentation = 3

func (m *schur) Update(operand *dist.Operand, known Known) {
	dev, a, s := m.Dev, operand.Rows(), &m.complement
	dev.Label("split")
	primal, dual := m.divide(a, known)
	k, g := dist.Submatrix(a, primal, primal), dist.Submatrix(a, primal, dual)
	d, c := dist.Submatrix(a, dual, primal), dist.Submatrix(a, dual, dual)
	dev.Free(primal.Position, dual.Position)
	values, kind := m.plan.Inner[0].Values, m.plan.Inner[0].Vectors
	operand.Pack(values)

	dev.Label("complement")
	q := inverseDiagonal(k)
	l := sparseComplement(g, d, c, q, m.plan.Saddle.LongRows)
	w, scales := inverseDiagonal(l), l.Scales()
	augmented := m.plan.Saddle.Constraints && worthAugmenting(k, d)
	if augmented != m.augmented {
		m.primal.drop()
	}
	if m.augmented = augmented; augmented {
		k = lessProduct(k, g, augmentation, w, d)
	}
	*s = complement{Rank: m.Rank, laplacian: s.laplacian, g: g.Pack(values), d: d.Pack(values),
		q: backend.Converted(dev, q, kind), w: backend.Converted(dev, w, kind)}
	dev.Free(slices.Concat(g.Buffers(), d.Buffers(), []backend.Buffer{q, w})...)

	modes := m.primalModes(known.Modes, a)
	s.k = m.primal.setUp(k, m.plan.Inner[0], modes)
	dev.Free(modes)
	if augmented {
		s.laplacian.drop()
		s.l = l.Pack(values)
		l.Free()
	} else {
		s.l = s.laplacian.setUp(l, m.plan.Inner[1], backend.Buffer{})
	}
	m.ready(m.sized(kind, a.Rows, a.Cols))
	dev.Label("complement")
	s.fit(&m.primal, scales, l.FirstRow())
	dev.Free(scales)
	m.weigh()
}

// weigh sets the final weights of the complement's terms, and that of the coupling G.
func (m *schur) weigh() {
	// A cycle only approximates K⁻¹, with eigenvalues of its product with K below 1. GMRES converges faster if the
	// complement's eigenvalues are scaled to lie among those.
	const shortfall = 0.4
	// The commutator is too large near walls on fine meshes, so it gets a small weight.
	const commutator = shortfall / 5
	s := &m.complement
	m.coupling = 1
	switch {
	case m.plan.Saddle.Definite:
		m.coupling, s.alpha, s.theta = 0, -s.alpha, -s.theta
	case m.augmented: // adding the constraints to the primal rows changes their right-hand side too
		m.coupling += augmentation / s.alpha
	case m.plan.Saddle.Commutator || !m.primal.plan.Symmetric:
		s.beta = commutator
		fallthrough
	default:
		s.alpha, s.theta = s.alpha*shortfall, s.theta*shortfall
	}
}

// divide returns the primal rows and the dual ones. If the split has changed, it drops the kept setups.
func (m *schur) divide(a dist.Matrix, known Known) (primal, dual dist.Subset) {
	defer backend.Draw(m.Dev, 12*int64(a.Rows), "the rows of the blocks").Close()
	split := known.Split
	if split == nil {
		split = FindSplit(a, known.Fields)
	}
	if m.split != nil && m.Any(!slices.Equal(split.Dual, m.split.Dual)) {
		m.primal.drop()
		m.complement.laplacian.drop()
	}
	places := make([]int32, a.Rows)
	for k, i := range split.Primal {
		places[i] = int32(k)
	}
	for k, i := range split.Dual {
		places[i] = int32(len(split.Primal) + k)
	}
	primal, dual = dist.NewSubset(m.Rank, a.Rows, split.Primal), dist.NewSubset(m.Rank, a.Rows, split.Dual)
	m.split, m.primalRows, m.dualRows, m.places = split, primal.Members, dual.Members, backend.Put(m.Dev, places)
	return primal, dual
}

// primalModes returns the primal rows of a near-nullspace, if there is one.
func (m *schur) primalModes(all backend.Buffer, a dist.Matrix) backend.Buffer {
	if !all.Present() {
		return all
	}
	width := int(dist.SumHost(m.Rank, int64(all.Len))[0] / a.RowLayout.Total())
	modes := m.Dev.Alloc(backend.Float64, width*m.primalRows.Len)
	m.Dev.Gather(modes, all, m.primalRows, width)
	return modes
}

// inverseDiagonal returns 1 / a_ii. Where that is zero, the row's largest magnitude stands in for it.
func inverseDiagonal(a dist.Matrix) backend.Buffer {
	dev := a.Rank.Dev
	signed := dev.Alloc(backend.Float64, a.Rows)
	dev.Equilibrate(signed, a.Matrix)
	root := backend.Converted(dev, signed, backend.Float64)
	dev.Magnitudes(root)
	dev.ScaleRows(signed, 1, root, 1, signed, backend.Dots{})
	dev.Free(root)
	return signed
}

// lessProduct returns a − factor left diag(middle) right, and frees a.
func lessProduct(a, left dist.Matrix, factor float64, middle backend.Buffer, right dist.Matrix) dist.Matrix {
	dev := a.Rank.Dev
	factors := backend.Repeated(dev, []float64{-factor}, right.Cols)
	scaled := right.WithValues(dev.ScaleMatrix(right.Matrix, middle, factors), 1, 1)
	product := dist.Multiply(left, scaled, backend.Multiplication{})
	dev.Free(factors, scaled.Val)
	sum := dist.Add(a, product)
	dev.Free(append(a.Buffers(), product.Buffers()...)...)
	return sum
}

// rowLengths calls visit for each of the rank's rows.
func rowLengths(a dist.Matrix, visit func(i, length int)) {
	defer backend.Draw(a.Rank.Dev, 4*int64(a.Rows), "the rows' lengths").Close()
	ptr := backend.Get[int32](a.Rank.Dev, a.Ptr)
	for i := range a.Rows {
		visit(i, int(ptr[i+1]-ptr[i]))
	}
}

// sparseComplement returns C − D diag(q) G, and frees c. With longRows it leaves out the rows of G that would make
// the result dense, and clears their q. Each such row costs an iteration or two.
func sparseComplement(g, d, c dist.Matrix, q backend.Buffer, longRows bool) dist.Matrix {
	if !longRows {
		return lessProduct(c, d, 1, q, g)
	}
	dev := g.Rank.Dev
	defer backend.Draw(dev, 24*int64(g.Rows), "the short rows").Close()
	rows, entries := g.Size()
	longest := max(method.LongRow, int(10*entries/rows))
	ptr, col, mask := make([]int32, g.Rows+1), make([]int32, 0, g.Rows), make([]float64, g.Rows)
	rowLengths(g, func(i, length int) {
		if length <= longest {
			col, mask[i] = append(col, int32(i)), 1
		}
		ptr[i+1] = int32(len(col))
	})
	pick := backend.Matrix{Rows: g.Rows, Cols: g.Rows, BR: 1, BC: 1, Longest: 1,
		Ptr: backend.Put(dev, ptr), Col: backend.Put(dev, col), Val: backend.Repeated(dev, []float64{1}, len(col))}
	short, kept := g.With(dev.Multiply(pick, g.Matrix, backend.Multiplication{})), backend.Put(dev, mask)
	defer dev.Free(slices.Concat(pick.Buffers(), short.Buffers(), []backend.Buffer{kept})...)
	dev.ScaleRows(q, 1, kept, 1, q, backend.Dots{})
	return lessProduct(c, d, 1, q, short)
}

// worthAugmenting reports whether the constraints reach a minority of K's rows, as on a boundary or
// an interface, and would add few entries.
func worthAugmenting(k, d dist.Matrix) bool {
	var added float64
	rowLengths(d, func(_, length int) { added += float64(length) * float64(length) })
	rows, entries := k.Size()
	if dist.SumHost(k.Rank, added)[0] > float64(entries) {
		return false
	}
	return 2*dist.SumHost(k.Rank, int64(backend.Count(k.Rank.Dev.Occurring(d.Matrix, 0))))[0] <= rows
}

package cpu_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/dist"
	"github.com/amgsrv/amgsrv/internal/testkit/model"
	"github.com/amgsrv/amgsrv/internal/testkit/ranktest"
)

// trial compares kernels with dense algebra, on one seeded input.
type trial struct {
	backend.Device
	*rand.Rand
	t    *testing.T
	rank dist.Rank
}

func trials(t *testing.T, program func(c trial)) {
	for seed := range 30 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			ranktest.Run(t, []string{"cpu"}, func(r dist.Rank) { program(trial{r.Dev, model.Random(seed), t, r}) })
		})
	}
}

func (c trial) side() int { return []int{1, 1, 2, 3, 6, 7}[c.IntN(6)] }

func (c trial) put(a *mat.Dense, br, bc int) backend.Matrix {
	height, width := a.Dims()
	return ranktest.Spread(c.rank, a, dist.Layout{0, int64(height / br)}, dist.Layout{0, int64(width / bc)}).Matrix
}

func (c trial) dense(a backend.Matrix) *mat.Dense {
	return ranktest.Gather(dist.NewMatrix(c.rank, a, dist.Layout{0, int64(a.Rows)}, dist.Layout{0, int64(a.Cols)}, nil))
}

func (c trial) matrix(rows, cols, br, bc int) (backend.Matrix, *mat.Dense) {
	a := model.RandomBlocks(c.Rand, rows, cols, br, bc, []float64{0.05, 0.2, 0.9}[c.IntN(3)])
	return c.put(a, br, bc), a
}

// square returns a matrix whose diagonal is large, and of both signs.
func (c trial) square(side int) (backend.Matrix, *mat.Dense) {
	nodes := 1 + c.IntN(30)
	a := model.RandomBlocks(c.Rand, nodes, nodes, side, side, 0.2)
	for i := range nodes * side {
		a.Set(i, i, float64(1-2*c.IntN(2))*(8+c.Float64())*float64(side))
	}
	return c.put(a, side, side), a
}

// vector returns n numbers that float32 holds exactly, on the device and as a column.
func (c trial) vector(kind backend.Kind, n int) (backend.Buffer, *mat.Dense) {
	v := model.Vector(n, func(int) float64 { return float64(float32(c.NormFloat64())) })
	return backend.Converted(c, backend.Put(c, v), kind), mat.NewDense(n, 1, v)
}

func (c trial) column(v backend.Buffer) *mat.Dense {
	return mat.NewDense(v.Len, 1, backend.Get[float64](c, backend.Converted(c, v, backend.Float64)))
}

func (c trial) kind() backend.Kind {
	return []backend.Kind{backend.Float32, backend.Float64}[c.IntN(2)]
}

// equal compares to the precision of the narrowest kind involved.
func (c trial) equal(what string, got, want mat.Matrix, kinds ...backend.Kind) {
	tolerance := 1e-12
	if slices.Contains(kinds, backend.Float32) {
		tolerance = 1e-5
	}
	if d := ranktest.Distance(got, want); !(d <= tolerance) {
		c.t.Errorf("%s is off by %g", what, d)
	}
}

// blockDiagonal returns the matrix of a list of square blocks.
func (c trial) blockDiagonal(blocks backend.Buffer, side int) *mat.Dense {
	d := mat.NewDense(blocks.Len/side, blocks.Len/side, nil)
	for k, v := range c.column(blocks).RawMatrix().Data {
		row := k / side
		d.Set(row, row-row%side+k%side, v)
	}
	return d
}

func mapped(a mat.Matrix, f func(i, j int, v float64) float64) *mat.Dense {
	var m mat.Dense
	m.Apply(f, a)
	return &m
}

func plus(a mat.Matrix, scale float64, b mat.Matrix) *mat.Dense {
	return mapped(a, func(i, j int, v float64) float64 { return v + scale*b.At(i, j) })
}

func withValues(a backend.Matrix, val backend.Buffer) backend.Matrix {
	a.Val = val
	return a
}

func TestProductAndItsEpilogue(t *testing.T) {
	trials(t, func(c trial) {
		br, values, input := c.side(), c.kind(), c.kind()
		a, dense := c.matrix(1+c.IntN(70), 1+c.IntN(70), br, []int{br, c.side()}[c.IntN(2)])
		n, width := dense.Dims()
		kind := max(values, input)
		op := c.Pack(a, values, a.Cols-c.IntN(min(3, a.Cols)))
		c.equal("the unpacked matrix", c.dense(c.Unpack(op)), dense, values)
		for operands := range 8 {
			x, denseX := c.vector(input, width)
			other, denseOther := c.vector(c.kind(), n)
			p, want := backend.Product{Y: c.Alloc(kind, n), X: x, Alpha: -0.75}, model.Chain(dense, denseX)
			var operand *mat.Dense
			if operands&1 != 0 {
				p.B, operand = c.vector(kind, n)
				want = plus(want, -1, operand)
			}
			if operands&2 != 0 {
				p.D, _ = c.vector(kind, n*br)
				want = model.Chain(c.blockDiagonal(p.D, br), want)
			}
			if want.Scale(p.Alpha, want); operands&4 != 0 {
				p.U, operand = c.vector(kind, n)
				p.Y, want = p.U, plus(want, 1, operand)
			}
			p.Dots = backend.Dot(c.Alloc(backend.Float64, 2), p.Y, other)
			for _, part := range [][]backend.Part{{backend.AllRows}, {backend.Interior, backend.Boundary}}[c.IntN(2)] {
				c.Product(op, p, part)
			}
			c.equal(fmt.Sprint("product ", operands), c.column(p.Y), want, values, input)
			c.equal("its dots", c.column(p.Dots.Out), dots(want, want, denseOther), values, input)
		}
	})
}

func dots(y, first, second *mat.Dense) *mat.Dense {
	return mat.NewDense(2, 1, []float64{model.Chain(y.T(), first).At(0, 0), model.Chain(y.T(), second).At(0, 0)})
}

func TestVectorKernels(t *testing.T) {
	trials(t, func(c trial) {
		// Long enough to be shared among threads.
		n, kind := 1+c.IntN([]int{10, 50000}[c.IntN(2)]), c.kind()
		x, denseX := c.vector(kind, n)
		y, denseY := c.vector(c.kind(), n)
		s := backend.Put(c, []float64{3, 4, 0})
		three, four, zero := s.Slice(0, 1), s.Slice(1, 2), s.Slice(2, 3)
		sum := backend.Sum(x, backend.Times(1, x), backend.Times(2, y).Ratio(three, four).Ratio(three, backend.Buffer{}), backend.Times(1, y).Ratio(three, zero))
		sum.Copy, sum.Dots = c.Alloc(backend.Float32, n), backend.Dot(c.Alloc(backend.Float64, 2), x, y)
		c.Combine(sum)
		want := plus(denseX, 4.5, denseY)
		c.equal("the sum", c.column(x), want, kind)
		c.equal("its copy", c.column(sum.Copy), want, backend.Float32)
		c.equal("its dots", c.column(sum.Dots.Out), dots(want, want, denseY), kind)

		side := c.side()
		n = side * (1 + c.IntN(30))
		d, _ := c.vector(c.kind(), n*side)
		x, denseX = c.vector(c.kind(), n)
		y = c.Alloc(kind, n)
		c.ScaleRows(y, 2, d, side, x, backend.Dots{})
		c.equal("the scaled rows", c.column(y), model.Chain(c.blockDiagonal(d, side), plus(denseX, 1, denseX)), kind)
	})
}

func TestWeightedAndTruncatedProducts(t *testing.T) {
	trials(t, func(c trial) {
		a, denseA := c.square(1)
		_, denseB := c.matrix(a.Rows, 1+c.IntN(30), 1, 1)
		scale, denseScale := c.vector(backend.Float64, a.Rows)
		self, denseSelf := c.vector(backend.Float64, a.Rows)
		weighted := mapped(denseA, func(i, j int, v float64) float64 {
			if i == j {
				return denseSelf.At(i, 0)
			}
			return denseScale.At(i, 0) * v
		})
		c.equal("the weighted product", c.dense(c.Multiply(a, c.put(denseB, 1, 1), backend.Multiplication{Scale: scale, Self: self})), model.Chain(weighted, denseB))

		// Weights of interpolation are positive.
		magnitude := func(_, _ int, v float64) float64 { return math.Abs(v) }
		denseA, denseB = mapped(denseA, magnitude), mapped(denseB, magnitude)
		how, want := backend.Multiplication{Keep: 1 + c.IntN(6), Drop: 0.2 * float64(c.IntN(2))}, model.Chain(denseA, denseB)
		for i := range a.Rows {
			row := want.RawRowView(i)
			sum, ranked := floats.Sum(row), slices.Sorted(slices.Values(row))
			for j, v := range row {
				if v < ranked[max(0, len(row)-how.Keep)] || v < how.Drop*ranked[len(row)-1] {
					row[j] = 0
				}
			}
			floats.Scale(sum/cmp.Or(floats.Sum(row), 1), row)
		}
		c.equal("the truncated product", c.dense(c.Multiply(c.put(denseA, 1, 1), c.put(denseB, 1, 1), how)), want)
	})
}

func TestDiagonalKernels(t *testing.T) {
	trials(t, func(c trial) {
		side := c.side()
		a, dense := c.square(side)
		n := a.Rows * side
		identity := mat.NewDiagDense(n, model.Ones(n))
		blocks := mapped(dense, func(i, j int, v float64) float64 {
			if i/side != j/side {
				return 0
			}
			return v
		})
		inverse := c.InvertDiagonal(a, false, 0)
		c.equal("D⁻¹ D", model.Chain(c.blockDiagonal(inverse, side), blocks), identity)
		c.equal("I − ω D⁻¹ A", c.dense(withValues(a, c.Jacobi(a, inverse, 0.6))), plus(identity, -0.6, model.Chain(c.blockDiagonal(inverse, side), dense)))

		rest := plus(dense, -1, blocks)
		for i := range n {
			blocks.Set(i, i, blocks.At(i, i)+math.Copysign(floats.Norm(rest.RawRowView(i), 1), blocks.At(i, i)))
		}
		c.equal("D⁻¹ D with l1", model.Chain(c.blockDiagonal(c.InvertDiagonal(a, true, 0), side), blocks), identity)

		left, _ := c.vector(backend.Float64, n)
		right, _ := c.vector(backend.Float64, n)
		c.equal("L A R", c.dense(withValues(a, c.ScaleMatrix(a, left, right))), model.Chain(c.blockDiagonal(left, 1), dense, c.blockDiagonal(right, 1)))

		nodes := withValues(a, c.Condense(a))
		nodes.BR, nodes.BC = 1, 1
		c.equal("the blocks' norms", c.dense(nodes), mapped(mat.NewDense(a.Rows, a.Rows, nil), func(i, j int, _ float64) float64 {
			norm := mat.Norm(dense.Slice(i*side, (i+1)*side, j*side, (j+1)*side), 2)
			if i != j {
				return -norm
			}
			return norm
		}))
	})
}

func TestDenseInverse(t *testing.T) {
	trials(t, func(c trial) {
		a, dense := c.square(c.side())
		var want mat.Dense
		inverse, ok := c.Invert(a, 0, 10)
		if err := want.Inverse(dense); err != nil || !ok {
			c.t.Errorf("accepted: %v, %v", ok, err)
		}
		c.equal("the inverse", c.dense(inverse), &want)
		for _, refused := range [][]float64{{1, -1, -1, 1}, {1, -1, -1, 1.01}, {0, 1, 1, 1}, {1, 2, 2, 1}} {
			if _, ok := c.Invert(c.put(mat.NewDense(2, 2, refused), 1, 1), 0, 10); ok {
				c.t.Errorf("%v was accepted", refused)
			}
		}
	})
}

func TestCholeskyOfBlocks(t *testing.T) {
	trials(t, func(c trial) {
		side := c.side()
		vectors, dependent := model.RandomBlocks(c.Rand, 1, 1, 3*side, side, 1), c.IntN(2*side)
		kept := mat.NewDiagDense(side, model.Ones(side))
		if dependent > 0 && dependent < side {
			vectors.SetCol(dependent, mat.Col(nil, 0, vectors))
			kept.SetDiag(dependent, 0)
		}
		gram := model.Chain(vectors.T(), vectors)
		factor, inverse := c.Cholesky(backend.Put(c, gram.RawMatrix().Data), side)
		r, q := c.blockDiagonal(factor, side), model.Chain(vectors, c.blockDiagonal(inverse, side))
		c.equal("Qᵀ Q", model.Chain(q.T(), q), kept)
		c.equal("Q R", model.Chain(q, r), vectors)
	})
}

func TestRigidModesAreInTheNullSpace(t *testing.T) {
	trials(t, func(c trial) {
		a, coordinates := model.Beam(false, []int{2 + c.IntN(3), 3, 2}[:2+c.IntN(2)]...)
		d := coordinates.Cols
		values := c.RigidModes(backend.Put(c, coordinates.Data), d, [3]float64{c.Float64(), 1, 2})
		modes := mat.NewDense(a.Rows, d*(d+1)/2, backend.Get[float64](c, values))
		if force := mat.Norm(model.Chain(model.Dense(a), modes), 2); force > 1e-11 || mat.Cond(modes, 2) > 100 {
			c.t.Errorf("the modes take a force of %g, and have the condition %g", force, mat.Cond(modes, 2))
		}
	})
}

func TestFilterKeepsStrongConnectionsAndRowSums(t *testing.T) {
	trials(t, func(c trial) {
		a, dense := c.square(1)
		threshold, dominance := c.Float64(), []float64{0.9, math.Inf(1)}[c.IntN(2)]
		want := mat.DenseCopyOf(dense)
		for i := range a.Rows {
			row := want.RawRowView(i)
			pull := model.Scaled(-math.Copysign(1, row[i]), row)
			dominant := -floats.Sum(pull) > dominance*math.Abs(row[i])
			for j, v := range pull {
				if j != i && (dominant || v <= 0 || v < threshold*slices.Max(pull)) {
					row[i], row[j] = row[i]+row[j], 0
				}
			}
		}
		c.equal("the filtered matrix", c.dense(c.Filter(a, threshold, dominance)), want)
	})
}

func TestSurveyCountsWhatItSays(t *testing.T) {
	trials(t, func(c trial) {
		a, dense := c.square(1)
		symmetric := c.IntN(2) == 0
		if symmetric {
			dense = plus(dense, 1, dense.T())
			a = c.put(dense, 1, 1)
		}
		var want backend.Survey
		scales := mat.NewDense(a.Rows, 1, nil)
		for i := range a.Rows {
			row, diagonal := dense.RawRowView(i), dense.At(i, i)
			size := math.Abs(diagonal)
			scales.Set(i, 0, math.Copysign(1/math.Sqrt(size), diagonal))
			want[backend.MaxDiagonal], want[backend.MaxInverse] = max(want[backend.MaxDiagonal], size), max(want[backend.MaxInverse], 1/size)
			for field, counts := range map[int]bool{backend.NegativeRows: diagonal < 0, backend.DecoupledRows: floats.Norm(row, 1) == size, backend.DominantRows: floats.Norm(row, 1) <= 2*size} {
				if counts {
					want[field]++
				}
			}
			for j, v := range row {
				if j != i && v != 0 {
					want[backend.OffDiagonal] += v * v / size / math.Abs(dense.At(j, j))
					want[backend.Skew] += v / math.Sqrt(size*math.Abs(dense.At(j, j))) * backend.SkewWeight(uint32(i), uint32(j))
					want[backend.WrongSign] += max(0, v*math.Copysign(1, diagonal)) / floats.Norm(row, 1)
				}
			}
		}
		s := c.Alloc(backend.Float64, a.Rows)
		c.Equilibrate(s, a)
		c.equal("the scales", c.column(s), scales)
		got := c.Survey(a, s, 0, c.Alloc(backend.Int32, 0))
		for _, field := range []int{backend.Skew, backend.OffDiagonal, backend.NegativeRows, backend.ZeroRows, backend.WrongSign,
			backend.DecoupledRows, backend.DominantRows, backend.MaxDiagonal, backend.MaxInverse} {
			if math.Abs(got[field]-want[field]) > 1e-12 {
				c.t.Errorf("field %d is %g, not %g", field, got[field], want[field])
			}
		}
		if symmetric && math.Abs(got[backend.Skew]) > 1e-14 {
			c.t.Errorf("a symmetric matrix has the skew %g", got[backend.Skew])
		}
	})
}

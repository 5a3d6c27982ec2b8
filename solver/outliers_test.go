package solver_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/amgsrv/amgsrv/internal/ranks"
	"github.com/amgsrv/amgsrv/internal/testkit/model"
	"github.com/amgsrv/amgsrv/solver"
	"github.com/amgsrv/amgsrv/sparse"
)

// holding returns a with unit rows in place of the held ones. Their columns stay.
func holding(a *sparse.CSR, held func(i int) bool) *sparse.CSR {
	return model.Map(a, func(i, j int, v float64) float64 { return choose(held(i), choose(i == j, 1, 0), v) })
}

// eliminating returns a with only the diagonal of the held rows and columns, and a b that is zero there.
func eliminating(a *sparse.CSR, held func(i int) bool) system {
	b := model.Noise(a.Rows, 1)
	return with(model.Map(a, func(i, j int, v float64) float64 { return choose(i != j && (held(i) || held(j)), 0, v) }),
		model.Vector(a.Rows, func(i int) float64 { return choose(held(i), 0, b[i]) }))
}

// aquifer returns the flow between cells in layers of very different conductance, with a negative
// diagonal. upwind is the share by which Newton's method raises the pull of the cell upstream.
func aquifer(m int, upwind float64) *sparse.CSR {
	const layers = 5
	noise := model.Noise(m*m*layers, 2)
	conductance := func(cell int) float64 { return []float64{1e4, 10, 3e3, 1, 1e3}[cell/(m*m)] * math.Exp(noise[cell]) }
	var b model.Builder
	model.Each(model.Diffusion(conductance, 0, m, m, layers), func(i, j int, v float64) {
		if b.Add(i, j, -v); i == j+1 {
			b.Add(i, j, -upwind*v)
			b.Add(j, j, upwind*v)
		}
	})
	return b.Matrix(m * m * layers)
}

// alone checks that the first multigrid did all the work.
func (a answer) alone(t *testing.T) answer {
	t.Helper()
	if len(a.Attempts) != 1 {
		t.Errorf("the first method failed: %v", a)
	}
	return a.byMultigrid(t)
}

func TestUnitRowsCostNoIterations(t *testing.T) {
	widely(t, func(t *testing.T, e backEnd) {
		m := e.size(24, 6)
		held := func(i int) bool { return i < m*m && (i%m == 0 || i%m == m-1) }
		for _, upwind := range []float64{0, 0.02} {
			free := aquifer(m, upwind)
			eliminated, a := eliminating(free, held), holding(free, held)
			want := solve(t, eliminated, e.deep())
			// The same error is left once the heads are set, so the same absolute residual is asked for.
			heads := model.Vector(a.Rows, func(i int) float64 { return choose(held(i), 100-float64(i%m), 0) })
			b := floats.AddTo(model.Product(a, heads), model.Product(a, heads), eliminated.b)
			o := e.deep()
			o.Rtol, o.Atol = new(0.0), new(1e-8*floats.Norm(eliminated.b, 2))
			got := solve(t, with(a, b), o).within(t, want.Iterations+2).right(t, floats.AddTo(heads, heads, want.x), 1e-7)
			if got.Options.Krylov != want.Options.Krylov {
				t.Errorf("got %v, want %v", got, want)
			}
			in, err := solver.Inspect(t.Context(), solver.Problem{Matrix: a}, solver.Options{})
			if err != nil || in.Symmetric || !strings.Contains(in.Findings[0], "fix a value") || strings.Contains(strings.Join(in.Findings, ""), "scaled") {
				t.Errorf("got %+v, %v", in, err)
			}
		}
	})
}

func TestScaledColumnsAreStillFound(t *testing.T) {
	a := model.Map(model.Poisson(40, 40), func(_, j int, v float64) float64 { return v * math.Pow10(j*j%7) })
	solve(t, noisy(a), native(1).defaults()).alone(t).within(t, 30)
}

func TestSolidsHeldInAnyWay(t *testing.T) {
	widely(t, func(t *testing.T, e backEnd) {
		free, c := model.Solid(1, cells(e.size(16, 6), 1), cells(e.size(5, 2), 1), cells(e.size(5, 2), 1))
		free = model.Times(2e11, free)
		// One end is clamped, and one side slides.
		held := func(i int) bool { return c.Column(0)[i/3] == 0 || i%3 == 2 && c.Column(2)[i/3] == 0 }
		sys := eliminating(free, held)
		sys.Coordinates = c
		want := solve(t, sys, e.deep())
		penalised := func(p float64) *sparse.CSR {
			return model.Map(free, func(i, j int, v float64) float64 { return v + choose(i == j && held(i), p, 0) })
		}
		for _, sys.Matrix = range []*sparse.CSR{holding(free, held), penalised(1e30), penalised(1e22), penalised(-1e30)}[:e.size(4, 2)] {
			solve(t, sys, e.deep()).within(t, about(want)).right(t, want.x, 1e-5)
		}
	})
}

// bordered returns [[a, columns], [rows, 0]].
func bordered(a *sparse.CSR, columns, rows [][]float64) *sparse.CSR {
	var b model.Builder
	b.Place(a, 0)
	for k := range columns {
		for i := range a.Rows {
			if v := columns[k][i]; v != 0 {
				b.Add(i, a.Rows+k, v)
			}
			if v := rows[k][i]; v != 0 {
				b.Add(a.Rows+k, i, v)
			}
		}
	}
	return b.Matrix(a.Rows + len(columns))
}

func TestAFewConstraintsAreABorder(t *testing.T) {
	widely(t, func(t *testing.T, e backEnd) {
		m, w := e.size(128, 14), e.size(20, 6)
		for _, grid := range []*sparse.CSR{model.Neumann(m, m), model.Neumann(w, w, w)}[:e.size(2, 1)] {
			n := grid.Rows
			want := solve(t, with(grid, model.Centred(model.Noise(n, 1))), e.deep())
			ones, weights := model.Ones(n), model.Vector(n, func(i int) float64 { return 1e-9 * float64(1+i%5) })
			point := model.Vector(n, func(i int) float64 { return choose(i == n/3, 1, 0) })
			three := [][]float64{weights, model.Noise(n, 2), model.Noise(n, 3)}
			for _, a := range []*sparse.CSR{
				bordered(grid, [][]float64{ones}, [][]float64{ones}),
				bordered(grid, three, three),
				bordered(model.Times(-1, grid), [][]float64{ones}, [][]float64{point}),
				model.Renumbered(bordered(grid, [][]float64{weights}, [][]float64{ones}), model.Random(1).Perm(n+1)),
			}[:e.size(4, 2)] {
				x := model.Noise(a.Rows, 4)
				solve(t, with(a, model.Product(a, x)), e.deep()).alone(t).within(t, about(want))
			}
		}
	})
}

// outlying returns a flow with unit rows, and a constraint on the others.
func outlying(m int, held func(i int) bool) *sparse.CSR {
	loose := [][]float64{model.Vector(m*m, func(i int) float64 { return choose(held(i), 0, float64(1+i%3)) })}
	return bordered(holding(model.Times(-50, model.Convection(0.3, m, m)), held), loose, [][]float64{model.Ones(m * m)})
}

func TestOutliersUnderTransposesAndUpdates(t *testing.T) {
	on(t, nativeBackEnds(), func(t *testing.T, e backEnd) {
		const m = 24
		rim, dots := func(i int) bool { return i < m }, func(i int) bool { return i%97 == 0 }
		for _, matrices := range [][2]*sparse.CSR{
			{outlying(m, rim), model.Times(2, outlying(m, rim))},
			{holding(model.Poisson(m, m), rim), holding(model.Poisson(m, m), dots)},
			{holding(model.Poisson(m, m), rim), model.Times(1.1, holding(model.Poisson(m, m), rim))},
		} {
			s := open(t, solver.Problem{Matrix: matrices[0]}, e.deep())
			for k, a := range matrices {
				if k > 0 {
					if err := s.Update(t.Context(), a); err != nil {
						t.Fatal(err)
					}
				}
				b := &sparse.Dense{Rows: a.Rows, Cols: 2, Data: model.Noise(2*a.Rows, 1)}
				plain := ask(t, s, a, solver.Request{B: b}).must(t, solver.Converged).within(t, 25)
				if k > 0 {
					ask(t, s, model.Transposed(a), solver.Request{B: b, Transpose: new(true)}).must(t, solver.Converged).within(t, about(plain))
				}
			}
		}
	})
}

func TestOutliersUnderEveryMethod(t *testing.T) {
	on(t, nativeBackEnds(), func(t *testing.T, e backEnd) {
		rim := func(i int) bool { return i < 16 || i%37 == 0 }
		for _, a := range []*sparse.CSR{outlying(16, rim), holding(model.Coupled(model.Poisson(10, 10), 2), rim)} {
			for _, settings := range []string{"coarsening=air", "coarsening=aggregation", "smoother=ilu", "smoother=gauss-seidel", "krylov=bicgstab", "max_levels=1 smoother=ilu"} {
				solve(t, noisy(a), changed(t, e.deep(), settings)).within(t, 60)
			}
		}
	})
}

func TestHubsTakeLinearMemory(t *testing.T) {
	star := func(n int) *sparse.CSR {
		m := int(math.Sqrt(float64(n / 2)))
		var b model.Builder
		b.Place(model.Poisson(m, m), 0)
		for i := range m * m {
			b.Connect(i, m*m, 1e-3)
		}
		return model.Coupled(b.Matrix(m*m+1), 2)
	}
	powerLaw := func(n int) *sparse.CSR {
		var b model.Builder
		for r, k := model.Random(1), 0; k < 4*n; k++ {
			if i, j := k/4, int(float64(n)*math.Pow(r.Float64(), 5)); i != j {
				b.Connect(i, j, 1)
			}
		}
		return model.Map(model.Shifted(b.Matrix(n), 0.01), func(_, _ int, v float64) float64 { return math.Abs(v) })
	}
	widely(t, func(t *testing.T, e backEnd) {
		for name, matrix := range map[string]func(int) *sparse.CSR{"star": star, "power law": powerLaw} {
			a := matrix(e.size(30000, 1000))
			got := solve(t, noisy(a), changed(t, e.deep(), "coarsening=smoothed-aggregation")).within(t, 40)
			each := float64(got.Memory.DevicePeakBytes) / float64(a.NNZ())
			most := 200.0
			if realGPU != "" { // each partition has its own tables for long rows
				most += 50 * float64(e.partitions-1)
			}
			if !e.emulated && each > most || slices.ContainsFunc(got.Levels[1:], func(l solver.Level) bool { return l.NNZ > 2*a.NNZ() }) {
				t.Errorf("%s: %.0f bytes an entry: %v", name, each, got)
			}
		}
	})
}

func tourOfOutliers(t *testing.T, e backEnd) {
	tour(t, e, noisy(outlying(9, func(i int) bool { return i < 9 })), ranks.Solving, "")
	tour(t, e, solid(1, cells(6, 1), cells(6, 0.1)), ranks.Solving, "")
}

func TestEntriesWhoseSumsOverflow(t *testing.T) {
	everywhere(t, func(t *testing.T, e backEnd) {
		m := e.size(8, 5)
		plain := model.Poisson(m, m, m)
		want := solve(t, with(plain, model.Ones(plain.Rows)), e.defaults())
		got := solve(t, with(model.Times(2.9e307, plain), model.Scaled(1e160, model.Ones(plain.Rows))), e.defaults())
		got.within(t, about(want)).right(t, model.Scaled(1e160/2.9e307, want.x), 1e-6)
	})
}

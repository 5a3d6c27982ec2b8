package solver_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/amgsrv/amgsrv/internal/testkit/model"
	"github.com/amgsrv/amgsrv/solver"
	"github.com/amgsrv/amgsrv/sparse"
)

func TestSingularAndConsistent(t *testing.T) {
	widely(t, func(t *testing.T, e backEnd) {
		m := e.size(64, 24)
		b := model.Centred(model.Noise(m*m, 1))
		for _, o := range []solver.Options{e.defaults(), e.deep()} {
			regular := solve(t, with(model.Poisson(m, m), b), o)
			got := solve(t, with(model.Neumann(m, m), b), o).within(t, about(regular))
			if !got.warns("singular") || regular.warns("singular") {
				t.Errorf("the warnings are %q when singular, and %q when not", got.Warnings, regular.Warnings)
			}
		}
	})
}

func TestSingularAndInconsistent(t *testing.T) {
	everywhere(t, func(t *testing.T, e backEnd) {
		m := e.size(64, 24)
		n, a := m*m, model.Neumann(m, m)
		for _, b := range [][]float64{model.Ones(n), model.Vector(n, func(i int) float64 { return 0.25 + math.Sin(float64(i)) })} {
			got := try(t, with(a, b), e.defaults()).must(t, solver.Inconsistent).within(t, 30)
			share := floats.Sum(b) / math.Sqrt(float64(n)) / floats.Norm(b, 2)
			if math.Abs(got.RelativeResidual-share) > 1e-6 || !strings.Contains(got.Advice, fmt.Sprintf("size %.3g", share)) {
				t.Errorf("no x reaches %.3g of b; the advice is %q: %v", share, got.Advice, got)
			}
		}
	})
}

func TestSingularComponents(t *testing.T) {
	widely(t, func(t *testing.T, e backEnd) {
		m := e.size(32, 12)
		n := m * m
		for name, other := range map[string]*sparse.CSR{"both singular": model.Neumann(m, m), "one singular": model.Poisson(m, m)} {
			t.Run(name, func(t *testing.T) {
				a := model.Joined(model.Neumann(m, m), other)
				b := slices.Concat(model.Centred(model.Noise(n, 1)), model.Centred(model.Noise(n, 2)))
				solve(t, with(a, b), e.deep()).within(t, 30)
				for _, second := range []float64{-0.1, 0.03} { // with the first, the whole of b still has zero mean
					spoilt, reached := slices.Clone(b), slices.Clone(b)
					floats.AddConst(0.1, spoilt[:n])
					if floats.AddConst(second, spoilt[n:]); name == "one singular" {
						copy(reached[n:], spoilt[n:])
					}
					got := try(t, with(a, spoilt), e.defaults()).must(t, solver.Inconsistent).within(t, 150)
					if model.Residual(a, got.x, reached) > 2e-8 || len(got.Attempts) > 2 || !strings.Contains(got.Advice, "x solves for the rest") {
						t.Errorf("the rest of b has the residual %.1e: %v", model.Residual(a, got.x, reached), got)
					}
				}
			})
		}
	})
}

func TestGivenNullspace(t *testing.T) {
	everywhere(t, func(t *testing.T, e backEnd) {
		a, coordinates := model.Beam(false, e.size(40, 16), 12)
		sys := system{solver.Problem{Matrix: a, Nullspace: model.RigidModes(coordinates)}, model.Product(a, model.Noise(a.Rows, 1))}
		solve(t, sys, e.deep()).within(t, 40)
		sys.b = model.Noise(a.Rows, 2)
		try(t, sys, e.defaults()).must(t, solver.Inconsistent).within(t, 40)
	})
}

func TestVariationsOnInconsistency(t *testing.T) {
	const m, n = 24, 24 * 24
	noise := model.Noise(n, 2)
	for name, a := range map[string]*sparse.CSR{
		"negative":         model.Times(-1e-9, model.Neumann(m, m)),
		"a row of zeros":   model.Joined(model.Poisson(m, m), model.Times(0, model.Identity(1))),
		"a floating piece": model.Joined(model.Poisson(m, m), model.Neumann(3)),
		"columns scaled":   model.Map(model.Neumann(m, m), func(_, j int, v float64) float64 { return (2 + noise[j]) * v }),
		"rows scaled":      model.Map(model.Neumann(m, m), func(i, _ int, v float64) float64 { return (2 + noise[i]) * v }),
	} {
		t.Run(name, func(t *testing.T) {
			on(t, nativeBackEnds()[:1], func(t *testing.T, e backEnd) {
				b := model.Vector(a.Rows, func(i int) float64 { return 1 + noise[i%n] })
				s := open(t, solver.Problem{Matrix: a}, e.defaults())
				if got := ask(t, s, a, request(b)); got.Status != solver.Inconsistent || got.Iterations > 150 {
					t.Errorf("want inconsistent, and early: %v", got)
				}
				// One bad right-hand side must not spoil the method for the next.
				ask(t, s, a, request(model.Product(a, b))).must(t, solver.Converged).byMultigrid(t)
			})
		})
	}
}

func TestZeroRightHandSideSaysHowToGetANullVector(t *testing.T) {
	everywhere(t, func(t *testing.T, e backEnd) {
		a, zero := model.Neumann(8, 8), sparse.NewDense(64, 1)
		s := open(t, solver.Problem{Matrix: a}, e.defaults())
		for guess, warned := range map[*sparse.Dense]bool{sparse.Vector(model.Noise(64, 1)): true, zero: false} {
			if got := ask(t, s, a, solver.Request{B: zero, X0: guess}).must(t, solver.Converged); got.warns("null vector") != warned || floats.Norm(got.x, 2) != 0 {
				t.Errorf("got %v", got)
			}
		}
	})
}

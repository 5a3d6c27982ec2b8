package solver_test

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/amgsrv/amgsrv/internal/dist"
	"github.com/amgsrv/amgsrv/internal/ranks"
	"github.com/amgsrv/amgsrv/internal/testkit/model"
	"github.com/amgsrv/amgsrv/solver"
	"github.com/amgsrv/amgsrv/sparse"
)

// abridging returns what f does when matrices are abridged from the given number of entries.
func abridging[T any](from int64, f func() T) T {
	defer func(usual int64) { dist.AbridgeFrom = usual }(dist.AbridgeFrom)
	dist.AbridgeFrom = from
	return f()
}

func TestShortValuesCostFewIterations(t *testing.T) {
	everywhere(t, func(t *testing.T, e backEnd) {
		n := e.size(24, 8)
		for name, sys := range map[string]system{
			"poisson":    noisy(model.Poisson(n, n, n)),
			"long line":  noisy(model.Poisson(n * n * n)),
			"jumps":      noisy(model.Diffusion(func(cell int) float64 { return math.Pow(10, 6*float64(cell/(n*n/2)%2)-3) }, 1, n, n, n)),
			"thin cells": noisy(model.Stretched(3*n, one, func(cell int) float64 { return math.Pow(1.1, -float64(cell)) })),
			"singular":   with(model.Neumann(3*n, 3*n), model.Centred(model.Noise(9*n*n, 1))),
			"convection": noisy(model.Convection(0.5, n, n, n)),
			"stokes":     flow(model.Flow{Elements: 4, Viscosity: 1}),
			"stokes 3D":  flow(model.Flow{Elements: e.size(4, 3), Viscosity: 1, Cube: true}),
			"oseen 3D":   flow(model.Flow{Elements: e.size(4, 3), Viscosity: 0.1, Wind: 1, Cube: true, Open: true}),
			"beam":       beam(n, 4, 4),
		} {
			t.Run(name, func(t *testing.T) {
				with := func(from int64) answer {
					return abridging(from, func() answer { return solve(t, sys, e.deep()) })
				}
				plain := with(math.MaxInt64)
				if short := with(0).within(t, about(plain)); len(short.Attempts) > len(plain.Attempts) {
					t.Errorf("abridged: %v\nplain: %v", short, plain)
				}
			})
		}
	})
}

// float32 vectors hold seven digits, so these tolerances need the residual to be replaced twice.
func TestNarrowIterationReachesFloat64Tolerances(t *testing.T) {
	widely(t, func(t *testing.T, e backEnd) {
		n := e.size(20, 8)
		for _, a := range []*sparse.CSR{model.Poisson(n, n, n), model.Convection(0.5, n, n, n)} {
			for _, scale := range []float64{1e-30, 1, 1e30} {
				sys := with(a, model.Scaled(scale, model.Noise(a.Rows, 1)))
				wide := solve(t, sys, changed(t, e.deep(), "rtol=1e-13 precision=double"))
				abridging(0, func() answer { return solve(t, sys, changed(t, e.deep(), "rtol=1e-13")) }).within(t, about(wide))
			}
		}
	})
}

// Rounding a residual to float32 gives a conducting island a net source, which shifts it without raising the residual.
func TestNarrowIterationLeavesNoHiddenError(t *testing.T) {
	widely(t, func(t *testing.T, e backEnd) {
		m := e.size(64, 24)
		island := func(cell int) bool { return cell%m*8/m%2 == 1 && cell/m*8/m%2 == 1 }
		// Only the faces around the islands are weak, so that no diagonal shows them.
		faults := model.Build(m*m, func(add func(i, j int, v float64)) {
			model.Each(model.Poisson(m, m), func(i, j int, v float64) {
				if island(i) != island(j) {
					add(i, i, v-1e-6*v)
					v *= 1e-6
				}
				add(i, j, v)
			})
		})
		jump := func(by float64) *sparse.CSR {
			return model.Diffusion(func(cell int) float64 { return choose(island(cell), by, 1) }, 1, m, m)
		}
		x := model.Noise(m*m, 1)
		for name, a := range map[string]*sparse.CSR{"jump of 1e3": jump(1e3), "jump of 1e6": jump(1e6), "faults": faults} {
			for _, krylov := range []string{"cg", "bicgstab"} {
				with := func(from int64) (answer, float64) {
					got := abridging(from, func() answer {
						return solve(t, with(a, model.Product(a, x)), changed(t, e.deep(), "rtol=1e-5 krylov="+krylov))
					})
					return got, floats.Distance(got.x, x, 2) / floats.Norm(x, 2)
				}
				wide, usual := with(math.MaxInt64)
				if narrow, err := with(0); err > 10*usual || narrow.Iterations > about(wide) {
					t.Errorf("%s, %s: an error of %.1e after %d iterations, against %.1e after %d in float64", name, krylov, err, narrow.Iterations, usual, wide.Iterations)
				}
			}
		}
	})
}

func TestAbridgedMatricesFollowNewValues(t *testing.T) {
	widely(t, func(t *testing.T, e backEnd) {
		n := e.size(20, 8)
		a, b := model.Poisson(n, n, n), request(model.Noise(n*n*n, 1))
		abridging(0, func() (last answer) {
			s := open(t, solver.Problem{Matrix: a}, e.deep())
			first := ask(t, s, a, b).must(t, solver.Converged)
			for _, next := range []*sparse.CSR{model.Shifted(a, 0.01), model.Times(3, a), model.Times(1e6, model.Shifted(a, 1))} {
				if err := s.Update(t.Context(), next); err != nil {
					t.Fatal(err)
				}
				last = ask(t, s, next, b).must(t, solver.Converged).within(t, about(first))
			}
			return last
		})
	})
}

func tourOfAbridged(t *testing.T, e backEnd) {
	abridging(0, func() bool {
		tour(t, e, small(), ranks.Solving, "")
		tour(t, e, small(), ranks.Solving, "krylov=bicgstab")
		tour(t, e, small(), ranks.Solving, "krylov=minres")
		tour(t, e, beam(12, 3, 3), ranks.Solving, "")
		return true
	})
}

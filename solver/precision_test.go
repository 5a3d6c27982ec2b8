package solver_test

import (
	"math"
	"testing"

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

package solver_test

import (
	"testing"

	"github.com/amgsrv/amgsrv/internal/testkit/model"
	"github.com/amgsrv/amgsrv/solver"
	"github.com/amgsrv/amgsrv/sparse"
)

func (a answer) coarsest() int { return int(a.Levels[len(a.Levels)-1].Rows) }

// A GPU inverts a level of more than 100 rows, unless that is near singular.
func TestAGPUInvertsALargerLevel(t *testing.T) {
	e := native(1)
	if realGPU == "" {
		e = emulated(1)
		emulate(t, 1)
	}
	o := solver.Options{Devices: e.devices(), Fallback: new(false), AggressiveLevels: new(1)}
	const n = 10 // gives a second level of a little over 100 rows
	for name, c := range map[string]struct {
		a        *sparse.CSR
		inverted bool
	}{
		"definite":        {model.Poisson(n, n, n), true},
		"negative":        {model.Times(-1, model.Poisson(n, n, n)), true},
		"singular":        {model.Neumann(n, n, n), false},
		"nearly singular": {model.Shifted(model.Neumann(n, n, n), 1e-7), false},
		"floating piece":  {model.Joined(model.Neumann(n, n, n/2), model.Poisson(n, n, n/2)), false},
	} {
		t.Run(name, func(t *testing.T) {
			sys := with(c.a, model.Product(c.a, model.Noise(c.a.Rows, 1)))
			got, want := solve(t, sys, o), solve(t, sys, changed(t, o, "devices=cpu"))
			if got.coarsest() > 100 != c.inverted || want.coarsest() > 100 || got.Iterations > want.Iterations+1 {
				t.Errorf("%d iterations on %v, and on the CPU %d on %v", got.Iterations, got.Levels, want.Iterations, want.Levels)
			}
			reported := got.Options
			if reported.Devices = o.Devices; reported.Coarsening == "" {
				t.Errorf("the report's options do not name the method: %+v", reported)
			}
			same(t, solve(t, sys, reported), got)
		})
	}

	// New values may leave the level to the host.
	a, next := model.Shifted(model.Neumann(n, n, n), 1e-2), model.Shifted(model.Neumann(n, n, n), 1e-7)
	s := open(t, solver.Problem{Matrix: a}, o)
	defer shut(t, s)
	for _, values := range []*sparse.CSR{model.Times(3, a), next} {
		if err := s.Update(t.Context(), values); err != nil {
			t.Fatal(err)
		}
		if got := ask(t, s, values, request(model.Product(values, model.Noise(a.Rows, 2)))).must(t, solver.Converged); got.Iterations > 25 {
			t.Errorf("after an update: %v", got)
		}
	}
}

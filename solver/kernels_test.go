package solver_test

import (
	"math"
	"regexp"
	"testing"

	"github.com/amgsrv/amgsrv/internal/backend/profile"
	"github.com/amgsrv/amgsrv/internal/gpucode"
	"github.com/amgsrv/amgsrv/internal/ranks"
	"github.com/amgsrv/amgsrv/internal/testkit/model"
	"github.com/amgsrv/amgsrv/solver"
	"github.com/amgsrv/amgsrv/sparse"
)

// hub returns a line whose points all hang on one more, so that some rows of the sparse products
// outgrow a GPU's shared memory.
func hub(n int) system {
	var b model.Builder
	b.Place(model.Poisson(n-1), 0)
	for i := range n - 1 {
		b.Connect(i, n-1, 1e-3)
	}
	return noisy(b.Matrix(n))
}

// tour solves for four right-hand sides, updates the values, and solves for one.
func tour(t *testing.T, e backEnd, sys system, use ranks.Use, settings string) {
	const columns = 4
	a := sys.Matrix
	b := &sparse.Dense{Rows: a.Rows, Cols: columns, Data: model.Product(model.Joined(a, a, a, a), model.Noise(columns*a.Rows, 1))}
	s, err := solver.NewPart(t.Context(), sys.Problem, changed(t, e.deep(), "rtol=0.01 "+settings), ranks.Job{Share: ranks.NewShare(ranks.New(nil, 0, 1), a.Rows), Use: use})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	solve := func(a *sparse.CSR, b *sparse.Dense) {
		x, report, err := s.Solve(t.Context(), solver.Request{B: b})
		if err != nil {
			t.Fatalf("%s: %v", settings, err)
		}
		audit(t, a, b, answer{report, x.Data}, err)
	}
	solve(a, b)
	var next *sparse.CSR
	for _, factor := range []float64{1.1, 3} { // the finest level alone, and all matrices
		next = model.Times(factor, a)
		if err := s.Update(t.Context(), next); err != nil {
			t.Fatal(err)
		}
	}
	solve(next, sparse.Vector(b.Column(0)))
}

// TestTourOfTheKernels launches every kernel of the module, in few launches.
func TestTourOfTheKernels(t *testing.T) {
	e := native(1)
	if realGPU == "" {
		long(t)
		e = emulated(1)
		emulate(t, 1)
	}
	profile.Start()
	defer profile.Stop()

	// Each block shape has its products in three precisions, and for a narrow vector.
	coupled := func(size int) system { return noisy(model.Coupled(model.Poisson(6, 6), size)) }
	for _, sys := range []system{small(), noisy(model.Bricks(5, one, one, one)), beam(12, 5), beam(12, 3, 3), coupled(4), coupled(5), coupled(6), coupled(7)} {
		tour(t, e, sys, ranks.Solving, "krylov=bicgstab")
		tour(t, e, sys, ranks.Linear, "")
	}
	scaled := noisy(model.Map(model.Poisson(14, 14), func(i, j int, v float64) float64 { return v * float64((1+i%7*9)*(1+j%7*9)) }))
	tour(t, e, scaled, ranks.Solving, "smoother=ilu")
	tourOfMaxwell(t, e)
	tour(t, e, small(), ranks.Solving, "rtol=1e-3 norm=1")
	penalised := model.Map(model.Poisson(8, 8), func(i, j int, v float64) float64 { return choose(i == 0 && j == 0, 1e30, v) })
	tour(t, e, noisy(penalised), ranks.Solving, "krylov=fgmres")
	tour(t, e, noisy(model.Reservoir(2, 8, 7)), ranks.Solving, "block_size=2 preconditioner=cpr")
	tourOfAIR(t, e)
	tour(t, e, beam(12, 3, 3), ranks.Solving, "precision=double smoother=gauss-seidel")
	tour(t, e, beam(12, 5), ranks.Solving, "precision=double")
	tourOfOutliers(t, e)
	tourOfAbridged(t, e)
	tour(t, e, hub(700), ranks.Solving, "aggressive_levels=0 rtol=0.5")
	tour(t, e, flow(model.Flow{Elements: 4, Viscosity: 1}), ranks.Solving, "")
	complexTour(t, e)
	tourOfBlocks(t)
	tour(t, backEnd{device: "gpu0", partitions: 2}, small(), ranks.Solving, "aggressive_levels=0 precision=double krylov=fgmres")
	try(t, with(model.Joined(model.Neumann(6, 6), model.Poisson(9)), model.Ones(45)), e.deep()).must(t, solver.Inconsistent)

	// A caller's arrays, on one rank with fields to interleave, and on two.
	plane := beam(12, 6).Matrix
	to := make([]int, plane.Rows)
	for i := range to {
		to[i] = i%2*(len(to)/2) + i/2
	}
	for count, a := range []*sparse.CSR{model.Renumbered(plane, to), coupled(2).Matrix} {
		callers(t, count+1, true, unassembled(a), 2, func(c *caller) {
			_ = c.ok(c.take()) && c.setUp(solver.Problem{}, "") && c.ok(c.UpdateValues(t.Context(), c.values(model.Times(3, c.a))))
		})
	}

	// These need more rows than the emulator can take here; the conformance suite runs them there.
	large := regexp.MustCompile(`_far$|^product4_long|^lists_|^(pack_long|scan_blocks)$`)
	if realGPU != "" {
		abridging(math.MaxInt64, func() bool {
			tour(t, e, noisy(model.Bricks(70, one, one, one)), ranks.Solving, "krylov=bicgstab")
			return true
		})
		tour(t, e, noisy(model.Bricks(70, one, one, one)), ranks.Linear, "")
		tour(t, e, noisy(model.Poisson(90, 90, 90)), ranks.Solving, "")
		tour(t, e, noisy(model.Poisson(900, 900)), ranks.Solving, "aggressive_levels=0")
		tour(t, e, hub(300000), ranks.Solving, "aggressive_levels=0 max_levels=2 rtol=0.9")
		tour(t, e, hub(30000), ranks.Solving, "aggressive_levels=0 max_levels=2 rtol=0.9")
		tour(t, e, hub(30000), ranks.Solving, "coarsening=aggregation block_size=2 max_levels=2 rtol=0.9")
	}
	launched := map[string]bool{"carry": true, "pull": true, "add_shares": true} // only in a link's graphs, which a profile cannot see
	for _, entry := range profile.Stop() {
		launched[entry.Kernel] = true
	}
	kernels, err := gpucode.Kernels()
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range kernels {
		if !launched[name] && (realGPU != "" || !large.MatchString(name)) {
			t.Errorf("%s was never launched", name)
		}
	}
}

func one(int) float64 { return 1 }

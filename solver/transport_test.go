package solver_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/amgsrv/amgsrv/internal/dist"
	"github.com/amgsrv/amgsrv/internal/testkit/emu"
	"github.com/amgsrv/amgsrv/internal/testkit/model"
	"github.com/amgsrv/amgsrv/solver"
	"github.com/amgsrv/amgsrv/sparse"
)

func (a answer) by(t *testing.T, route, why string) answer {
	t.Helper()
	if a.Transport == nil || a.Transport.Route != route || !strings.Contains(a.Transport.Why, why) {
		t.Errorf("want the route %s because of %q, got %+v", route, why, a.Transport)
	}
	return a
}

// overlapping makes every product run its interior rows beside its exchange.
func overlapping(t *testing.T) {
	before := dist.OverlapFrom
	dist.OverlapFrom = 0
	t.Cleanup(func() { dist.OverlapFrom = before })
}

// session solves for one right-hand side, for three together, and after an update.
func session(t *testing.T, sys system, o solver.Options) (all []answer, sent dist.Traffic) {
	t.Helper()
	s, a := open(t, sys.Problem, o), sys.Matrix
	defer shut(t, s)
	all = append(all, ask(t, s, a, request(sys.b)), ask(t, s, a, solver.Request{B: &sparse.Dense{Rows: a.Rows, Cols: 3, Data: model.Noise(3*a.Rows, 2)}}))
	sent, a = solver.Sent(s), model.Times(3, a)
	if err := s.Update(t.Context(), a); err != nil {
		t.Fatal(err)
	}
	return append(all, ask(t, s, a, request(sys.b))), sent
}

func TestOneGraphGivesTheHostsBits(t *testing.T) {
	backEnds := []backEnd{emulated(3)}
	if realGPU != "" {
		backEnds = []backEnd{native(2), native(8), {device: realGPU, partitions: 3, ownContext: true}}
	}
	overlapping(t)
	for seed, c := range []struct {
		system
		settings string
	}{
		{small(), ""},
		{small(), "krylov=bicgstab cycle=k replicate_rows=60"},
		{beam(12, 4), "krylov=fgmres smoother=gauss-seidel"},
		{noisy(model.Poisson(2)), "krylov=minres"}, // a partition without rows
		{small(), "krylov=minres norm=1"},
		{small(), "krylov=fgmres restart=2"},
	} {
		on(t, backEnds, func(t *testing.T, e backEnd) {
			if e.emulated {
				emulate(t, e.partitions).Shuffle(int64(seed))
			}
			o := changed(t, e.deep(), "rtol=0.01 "+c.settings)
			t.Setenv(dist.TransportVariable, "host")
			want, wantSent := session(t, c.system, o)
			t.Setenv(dist.TransportVariable, "device")
			got, sent := session(t, c.system, o)
			for k := range got {
				same(t, got[k].must(t, solver.Converged).by(t, "graph", "one process"), want[k].by(t, "host", dist.TransportVariable))
			}
			if sent != wantSent && o.Krylov != "minres" { // which looks one step ahead
				t.Errorf("the traffic is %v, and %v by the host", sent, wantSent)
			}
		})
	}
}

// With eight distinct eigenvalues CG ends abruptly, when the next iteration is already queued.
func TestAnIterationQueuedInVainChangesNothing(t *testing.T) {
	driver := emulate(t, 2)
	sys := noisy(model.Joined(slices.Repeat([]*sparse.CSR{model.Poisson(8)}, 5)...))
	o := changed(t, emulated(2).deep(), "krylov=cg preconditioner=none")
	t.Setenv(dist.TransportVariable, "host")
	want := solve(t, sys, o)
	t.Setenv(dist.TransportVariable, "device")
	solve(t, sys, o) // tries the link
	before := driver.Counters().GraphLaunches
	got := solve(t, sys, o)
	if same(t, got, want); driver.Counters().GraphLaunches-before <= int64(got.Iterations) {
		t.Errorf("no launch was in vain: %d for %v", driver.Counters().GraphLaunches-before, got)
	}
}

// further returns what five more iterations cost the driver.
func further(driver *emu.Driver, solve func(iterations int)) (launches, waits int64) {
	var seen [3]emu.Counters
	for k, iterations := range []int{2, 2, 7} {
		solve(iterations)
		seen[k] = driver.Counters()
	}
	return seen[2].GraphLaunches - 2*seen[1].GraphLaunches + seen[0].GraphLaunches, seen[2].Waits - 2*seen[1].Waits + seen[0].Waits
}

func TestAnIterationHasNoCutAndOneStatus(t *testing.T) {
	t.Setenv(dist.TransportVariable, "device")
	driver, a := emulate(t, 2), small().Matrix
	for _, c := range []struct {
		krylov string
		a      *sparse.CSR
		graphs int64
	}{{"cg", a, 1}, {"fgmres", a, 2}, {"minres", a, 2}, {"fgmres", model.ComplexShifted(a, 0.01i), 2}} {
		s := open(t, solver.Problem{Matrix: c.a}, changed(t, emulated(2).deep(), "rtol=1e-12 krylov="+c.krylov))
		solve := func(iterations int) {
			_, report, err := s.Solve(t.Context(), solver.Request{B: sparse.Vector(small().b), MaxIterations: iterations})
			if !errors.Is(err, solver.ErrNotConverged) || report.Iterations != iterations || report.Transport.Route != "graph" {
				t.Fatalf("%s: got %+v, %v", c.krylov, report, err)
			}
		}
		solve(7) // FGMRES records each step when it first takes it
		if launches, waits := further(driver, solve); launches != 5*c.graphs || waits != 2*5 {
			t.Errorf("%s: five iterations on two GPUs took %d launches and %d waits", c.krylov, launches, waits)
		}
	}
}

func TestOneGraphOnAnyMachine(t *testing.T) {
	overlapping(t)
	sys, o := small(), changed(t, emulated(3).deep(), "rtol=0.01 replicate_rows=60")
	t.Setenv(dist.TransportVariable, "host")
	emulate(t, 3)
	want := solve(t, sys, o)
	t.Setenv(dist.TransportVariable, "device")
	for seed, c := range []struct {
		name, route, why string
		stores           bool
		prepare          func(t *testing.T, d *emu.Driver)
	}{
		{"peers", "graph", "", true, func(*testing.T, *emu.Driver) {}},
		{"early starts", "graph", "", true, func(_ *testing.T, d *emu.Driver) {
			d.SetCapability(0, 9, 0)
			d.SetCapability(1, 9, 0)
		}},
		{"no peers", "graph", "pinned memory", false, func(_ *testing.T, d *emu.Driver) { d.SetPeers(emu.PeersMissing) }},
		{"bad copies", "graph", "pinned memory", false, func(_ *testing.T, d *emu.Driver) { d.SetPeers(emu.PeersCorrupting) }},
		{"bad stores", "host", "changed on the way", true, func(_ *testing.T, d *emu.Driver) { d.SetPeers(emu.PeersCorruptingStores) }},
		{"no graphs", "host", "cuGraphInstantiate", false, func(_ *testing.T, d *emu.Driver) { d.FailGraphs(0, emu.Forever) }},
		{"one graph", "host", "cuGraphInstantiate", true, func(_ *testing.T, d *emu.Driver) { d.FailGraphs(1, emu.Forever) }},
		{"no pinning", "host", "pinned memory", false, func(_ *testing.T, d *emu.Driver) { d.FailPinnedAllocs(0, emu.Forever) }},
		{"spilling", "graph", "", true, func(t *testing.T, _ *emu.Driver) { limit(t, solver.Resources{DeviceMemoryMax: 20 << 10}) }},
	} {
		t.Run(c.name, func(t *testing.T) {
			driver := emulate(t, 3)
			driver.Shuffle(int64(seed))
			c.prepare(t, driver)
			same(t, solve(t, sys, o).by(t, c.route, c.why), want)
			if n := driver.Counters().PeerKernels; (n > 0) != c.stores {
				t.Errorf("%d kernels stored into a peer's memory", n)
			}
			returned(t, driver)
		})
	}
}

func TestRouteOfOtherSolves(t *testing.T) {
	t.Setenv(dist.TransportVariable, "device")
	emulate(t, 2)
	on := func(settings string) answer {
		return solve(t, small(), changed(t, solver.Options{}, "rtol=0.1 "+settings))
	}
	on("devices=gpu0,gpu1,gpu0").by(t, "graph", "")
	on("devices=gpu0,cpu").by(t, "host", "partition 1 is not on a GPU")
	if got := on("devices=gpu0"); got.Transport != nil {
		t.Errorf("one partition has the transport %v", got.Transport)
	}
	t.Setenv(dist.TransportVariable, "gpu")
	if _, err := solver.New(t.Context(), small().Problem, emulated(2).deep()); err == nil || !strings.Contains(err.Error(), "must be host or device") {
		t.Errorf("a misspelt transport gave %v", err)
	}
}

func TestFailingGPUEndsOneGraph(t *testing.T) {
	t.Setenv(dist.TransportVariable, "device")
	for seed, kernels := range []int{3, 9, 20, 31, 44, 70} {
		t.Run(fmt.Sprint(kernels), func(t *testing.T) {
			driver, sys, victim := emulate(t, 3), small(), seed%3
			driver.Shuffle(int64(seed))
			s, err := solver.New(t.Context(), sys.Problem, emulated(3).deep())
			if err != nil {
				t.Fatal(err)
			}
			driver.Crash(victim, kernels)
			_, _, err = s.Solve(t.Context(), request(sys.b))
			if !errors.Is(err, solver.ErrDeviceLost) || !strings.Contains(err.Error(), fmt.Sprint("gpu", victim)) {
				t.Errorf("want the loss of gpu%d, got %v", victim, err)
			}
			_ = s.Close() // it may repeat the failure
			if returned(t, driver); slices.Min(driver.Counters().Launches) == 0 {
				t.Error("a GPU never ran")
			}
		})
	}
}

func TestCancellingOneGraph(t *testing.T) {
	t.Setenv(dist.TransportVariable, "device")
	emulate(t, 2)
	sys := small()
	s, r := open(t, sys.Problem, emulated(2).deep()), request(sys.b)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.Progress = func(p solver.Progress) {
		if p.Iteration == 2 {
			cancel()
		}
	}
	if _, _, err := s.Solve(ctx, r); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	ask(t, s, sys.Matrix, request(sys.b)).must(t, solver.Converged).by(t, "graph", "")
}

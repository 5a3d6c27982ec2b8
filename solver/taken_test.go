package solver_test

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/amgsrv/amgsrv/gpu"
	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/dist"
	"github.com/amgsrv/amgsrv/internal/gpurt"
	"github.com/amgsrv/amgsrv/internal/ranks"
	"github.com/amgsrv/amgsrv/internal/testkit/emu"
	"github.com/amgsrv/amgsrv/internal/testkit/model"
	"github.com/amgsrv/amgsrv/internal/testkit/ranktest"
	"github.com/amgsrv/amgsrv/solver"
	"github.com/amgsrv/amgsrv/sparse"
)

// caller is one rank of a program that has its arrays on a GPU, or on the host.
type caller struct {
	solver.Part
	*ranks.Network
	t      *testing.T
	dev    backend.Device // nil for the host
	lo, hi int
	a      *sparse.CSR // the whole matrix, as given
}

// callers runs a program on some ranks, with even shares of a's nodes.
func callers(t *testing.T, count int, onGPU bool, a *sparse.CSR, width int, program func(c *caller)) {
	ranktest.Processes(t, count, func(n *ranks.Network) {
		nodes := a.Rows / width
		c := &caller{Network: n, t: t, a: a, lo: nodes * n.Rank() / count * width, hi: nodes * (n.Rank() + 1) / count * width}
		if onGPU {
			var err error
			if c.dev, err = gpu.Open(0, gpurt.Config{}); err != nil {
				t.Error(err)
				return
			}
			defer c.dev.Close()
		}
		program(c)
		c.ok(c.Close())
	})
}

func (c *caller) ok(err error) bool {
	c.t.Helper()
	if err != nil {
		c.t.Error(err)
	}
	return err == nil
}

func lend[T backend.Element](c *caller, s []T) (f gpurt.Foreign) {
	c.ok(c.dev.Run(func() {
		f = c.dev.(interface {
			Foreign(backend.Buffer) gpurt.Foreign
		}).Foreign(backend.Put(c.dev, s))
	}))
	return f
}

func (c *caller) vector(v []float64) ranks.Vector {
	if c.dev == nil {
		return ranks.Vector{Len: len(v), Host: slices.Clone(v)}
	}
	return ranks.Vector{Len: len(v), Device: lend(c, v)}
}

func (c *caller) values(a *sparse.CSR) ranks.Vector {
	return c.vector(a.Val[a.RowPtr[c.lo]:a.RowPtr[c.hi]])
}

// rows returns the rank's rows, with 64-bit indices if there are several ranks.
func (c *caller) rows() ranks.Rows {
	if c.dev == nil {
		share, a, err := ranktest.Cut(c.Network, c.a, c.lo, c.hi)
		c.ok(err)
		return ranks.Rows{Share: share, Host: a}
	}
	share, first := ranks.NewShare(c.Network, c.hi-c.lo), c.a.RowPtr[c.lo]
	col := c.a.Col[first:c.a.RowPtr[c.hi]]
	var offsets, wide []int64
	var narrow []int32
	for _, start := range c.a.RowPtr[c.lo : c.hi+1] {
		offsets, narrow = append(offsets, start-first), append(narrow, int32(start-first))
	}
	for _, j := range col {
		wide = append(wide, int64(j))
	}
	rows := ranks.Rows{Share: share, GPU: "gpu0", Entries: len(col), Indexing: share.GlobalIndexing(), Values: c.values(c.a).Device}
	if rows.Indices, rows.Offsets, rows.Columns = backend.Int32, lend(c, narrow), lend(c, col); c.Size() > 1 {
		rows.Indices, rows.Offsets, rows.Columns = backend.Int64, lend(c, offsets), lend(c, wide)
	}
	return rows
}

func (c *caller) take() error {
	rows := c.rows()
	return c.Do(func() error { return c.Take(rows) })
}

func (c *caller) setUp(p solver.Problem, settings string) bool {
	o := changed(c.t, solver.Options{CoarsestRows: 12, ReplicateRows: 1}, settings)
	if c.dev == nil {
		o.Devices = cmp.Or(o.Devices, "cpu")
	}
	return c.ok(c.Setup(c.t.Context(), p, o, ranks.Solving))
}

// solve returns the whole x, which must solve a's system unless the status is another.
func (c *caller) solve(a *sparse.CSR, b []float64, status solver.Status) []float64 {
	c.t.Helper()
	x := c.vector(make([]float64, c.hi-c.lo))
	err := c.SolveInPlace(x, c.vector(b[c.lo:c.hi]), false, solver.Options{})
	own, _ := x.OnHost()
	whole := slices.Concat(dist.AllGather(c.Host(), own)...)
	if r := c.Report(); r.Status != status || status == solver.Converged && !(model.Residual(a, whole, b) <= 1e-8) {
		c.t.Errorf("want %s, got %v: %+v", status, err, r)
	}
	return whole
}

// wherever runs a test for arrays on the host and on a GPU, on one rank and on two. On the GPU those
// keep their rows apart, and then gather them.
func wherever(t *testing.T, test func(t *testing.T, count int, onGPU bool)) {
	for _, c := range []struct {
		count  int
		onGPU  bool
		gather string
	}{{1, false, ""}, {2, false, ""}, {1, true, ""}, {2, true, "0"}, {2, true, "1"}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			if t.Setenv("AMGSRV_GATHER", c.gather); c.onGPU && realGPU == "" {
				emulate(t, 1)
			}
			test(t, c.count, c.onGPU)
		})
	}
}

// unassembled returns a with each row reversed and its first entry given again, in two parts that sum exactly.
func unassembled(a *sparse.CSR) *sparse.CSR {
	b := &sparse.CSR{Rows: a.Rows, Cols: a.Cols, RowPtr: []int64{0}}
	for i := range a.Rows {
		col, val := a.Row(i)
		b.Col, b.Val = append(b.Col, col[0]), append(b.Val, 2*val[0])
		for k, j := range slices.Backward(col) {
			b.Col, b.Val = append(b.Col, j), append(b.Val, choose(k == 0, -val[k], val[k]))
		}
		b.RowPtr = append(b.RowPtr, b.NNZ())
	}
	return b
}

func TestTakenRowsSolveLikeLentOnes(t *testing.T) {
	for name, c := range map[string]struct {
		a     *sparse.CSR
		width int
	}{
		"flow":          {model.Times(1e40, model.Convection(1, 12, 12)), 1},
		"whole blocks":  {model.Coupled(model.Poisson(8, 8), 3), 3},
		"padded blocks": {beam(12, 6).Matrix, 2},
	} {
		t.Run(name, func(t *testing.T) {
			wherever(t, func(t *testing.T, count int, onGPU bool) {
				b, next := model.Noise(c.a.Rows, 1), model.Times(1.5, c.a)
				want := solve(t, with(c.a, b), backEnd{device: "cpu", partitions: 1}.deep())
				callers(t, count, onGPU, unassembled(c.a), c.width, func(p *caller) {
					if !p.ok(p.take()) || !p.setUp(solver.Problem{}, "") {
						return
					}
					x, r := p.solve(c.a, b, solver.Converged), p.Report()
					if r.NNZ != c.a.NNZ() || r.Options.BlockSize != c.width || r.Iterations > about(want) || count == 1 && !onGPU && !slices.Equal(x, want.x) {
						t.Errorf("got %+v, want %v", r, want)
					}
					p.ok(p.UpdateValues(t.Context(), p.values(unassembled(next))))
					p.solve(next, b, solver.Converged)

					// The rows follow a new setup to other devices, and still take values in the caller's order.
					if p.setUp(solver.Problem{}, "devices=cpu,cpu") && p.ok(p.UpdateValues(t.Context(), p.values(p.a))) {
						p.solve(c.a, b, solver.Converged)
					}
				})
			})
		})
	}
}

func TestTakenRowsClimbTheLadder(t *testing.T) {
	a, b := model.Shifted(model.Poisson(10, 10), -2.1), model.Noise(100, 1)
	wherever(t, func(t *testing.T, count int, onGPU bool) {
		callers(t, count, onGPU, unassembled(a), 1, func(c *caller) {
			if !c.ok(c.take()) || !c.setUp(solver.Problem{}, map[int]string{1: "preconditioner=lu"}[count]) {
				return
			}
			c.solve(a, b, solver.Converged)
			singular := model.Neumann(10, 10)
			if c.ok(c.UpdateValues(t.Context(), c.values(unassembled(singular)))) && c.setUp(solver.Problem{}, "") {
				c.solve(singular, model.Centred(b), solver.Converged)
				c.solve(singular, model.Ones(100), solver.Inconsistent)
			}
		})
	})
}

func TestTakenFieldsAreInterleaved(t *testing.T) {
	sys := beam(16, 6)
	n := sys.Matrix.Rows
	to, modes := make([]int, n), model.RigidModes(sys.Coordinates)
	for i := range to {
		to[i] = i%2*(n/2) + i/2
	}
	for k, v := range slices.Clone(modes.Data) {
		modes.Column(k / n)[to[k%n]] = v
	}
	a, known := model.Renumbered(sys.Matrix, to), solve(t, sys, native(1).deep())
	wherever(t, func(t *testing.T, count int, onGPU bool) {
		if count > 1 { // fields are looked for on one rank only
			return
		}
		callers(t, 1, onGPU, a, 1, func(c *caller) {
			c.ok(c.take())
			for _, p := range []solver.Problem{{Coordinates: sys.Coordinates}, {NearNullspace: modes}} {
				if c.setUp(p, "") && c.solve(a, sys.b, solver.Converged) != nil && c.Report().Iterations > about(known) {
					t.Errorf("got %+v, want %v", c.Report(), known)
				}
			}
		})
	})
}

func TestFaultsOnTheDeviceAreNamed(t *testing.T) {
	if realGPU == "" {
		emulate(t, 1)
	}
	sound := unassembled(model.Poisson(8, 8))
	spoilt := func(change func(a *sparse.CSR, last int64)) *sparse.CSR {
		a := &sparse.CSR{Rows: 64, Cols: 64, RowPtr: slices.Clone(sound.RowPtr), Col: slices.Clone(sound.Col), Val: slices.Clone(sound.Val)}
		change(a, a.RowPtr[63])
		return a
	}
	infinite := spoilt(func(a *sparse.CSR, k int64) { a.Val[k+2] = math.Inf(-1) })
	refused := func(err error, words string) {
		t.Helper()
		if !errors.Is(err, solver.ErrInvalid) && !errors.Is(err, dist.ErrMalformed) || !strings.Contains(err.Error(), words) {
			t.Errorf("want %q, got %v", words, err)
		}
	}
	for count := 1; count <= 2; count++ {
		for words, a := range map[string]*sparse.CSR{
			"row 63 has the column index 64, outside 0 to 63": spoilt(func(a *sparse.CSR, k int64) { a.Col[k] = 64 }),
			"row 63 has the column index -1":                  spoilt(func(a *sparse.CSR, k int64) { a.Col[k+1] = -1 }),
			"row 63, column 62 (counted from 0) is -Inf":      infinite,
			"to 1 at the rank's row 4":                        spoilt(func(a *sparse.CSR, _ int64) { a.RowPtr[5] = 1 }),
		} {
			callers(t, count, true, a, 1, func(c *caller) { refused(c.take(), words) })
		}
		callers(t, count, true, sound, 1, func(c *caller) {
			if c.ok(c.take()) && c.setUp(solver.Problem{}, "") {
				refused(c.UpdateValues(t.Context(), c.values(infinite)), "row 63, column 62")
				refused(c.UpdateValues(t.Context(), c.values(spoilt(func(a *sparse.CSR, _ int64) { clear(a.Val) }))), "all its entries are zero")
				c.solve(sound, model.Ones(64), solver.Converged)
			}
		})
	}
}

func TestDeviceRowsStayOffTheBus(t *testing.T) {
	t.Setenv("AMGSRV_GATHER", "0")
	driver := emulate(t, 1)
	limit(t, solver.Resources{PinnedMax: new(int64(0))}) // so that the driver counts every transfer
	a := unassembled(model.Bricks(16, one, one, one))
	for count := 1; count <= 2; count++ {
		callers(t, count, true, a, 1, func(c *caller) {
			rows, values, b, x := c.rows(), c.values(a), c.vector(model.Ones(c.hi-c.lo)), c.vector(model.Ones(c.hi-c.lo))
			c.AllGather(nil)
			before := driver.Counters().PageableBytes
			if !c.ok(c.Do(func() error { return c.Take(rows) })) || !c.setUp(solver.Problem{}, "block_size=1") {
				return
			}
			c.ok(c.UpdateValues(t.Context(), values))
			c.ok(c.SolveInPlace(x, b, false, solver.Options{Rtol: new(0.1)}))
			// Between ranks, the halos' rows and values pass through the host.
			if moved := driver.Counters().PageableBytes - before; moved > 12*a.NNZ()/int64(choose(count == 1, 50, 1)) {
				t.Errorf("%d bytes crossed the bus on %d ranks, for a matrix of %d", moved, count, 12*a.NNZ())
			}
		})
	}
}

func TestDeviceRowsRetreatToTheCPU(t *testing.T) {
	driver, a, b := emulate(t, 1), model.Poisson(24, 24), model.Noise(576, 1)
	callers(t, 1, true, unassembled(a), 1, func(c *caller) {
		if !c.ok(c.take()) {
			return
		}
		driver.FailPinnedAllocs(0, emu.Forever)
		driver.FailDeviceAllocs(0, emu.Forever)
		// The dense inverse needs more memory than the solver has so far.
		if c.setUp(solver.Problem{}, "coarsest_rows=576") && c.solve(a, b, solver.Converged) != nil && c.Report().Options.Devices != "cpu" {
			t.Errorf("got %+v", c.Report())
		}
	})
}

func TestTakenCoordinatesStayOnTheGPU(t *testing.T) {
	if realGPU == "" {
		emulate(t, 1)
	}
	sys := beam(12, 3, 3)
	want := solve(t, sys, changed(t, native(1).defaults(), "coarsest_rows=20")).Iterations
	callers(t, 1, true, sys.Matrix, 3, func(c *caller) {
		if !c.ok(c.take()) {
			return
		}
		if c.KeepCoordinates(c.vector(slices.Repeat([]float64{math.NaN()}, sys.Matrix.Rows)), 3) || !c.KeepCoordinates(c.vector(sys.Coordinates.Data), 3) {
			t.Error("coordinates are kept if they are finite, and only then")
		}
		for _, settings := range []string{"", "devices=cpu", "devices=gpu0"} {
			if !c.setUp(solver.Problem{}, "coarsest_rows=20 "+settings) {
				return
			}
			if c.solve(c.a, sys.b, solver.Converged); c.Report().Iterations > want+1 || c.Report().Levels[1].Rows%6 != 0 {
				t.Errorf("%s: %d iterations on %v, want %d", settings, c.Report().Iterations, c.Report().Levels, want)
			}
		}
	})
}

// A caller may overwrite its values as soon as the call has returned, whatever became of them.
func TestTakenValuesAreNotReadAfterTheCall(t *testing.T) {
	a, b := model.Poisson(12, 12), model.Noise(144, 1)
	wherever(t, func(t *testing.T, count int, onGPU bool) {
		callers(t, count, onGPU, a, 1, func(c *caller) {
			update := func(next *sparse.CSR) {
				values := c.values(next)
				c.ok(c.UpdateValues(t.Context(), values))
				c.ok(values.Store(make([]float64, values.Len)))
			}
			if !c.ok(c.take()) || !c.setUp(solver.Problem{}, "") {
				return
			}
			for _, factor := range []float64{1.01, 3, -1} { // each goes deeper
				update(model.Times(factor, a))
				c.solve(model.Times(factor, a), b, solver.Converged)
			}
			if c.Setup(t.Context(), solver.Problem{}, solver.Options{BlockSize: 7}, ranks.Solving) == nil {
				t.Error("the rows were split into nodes of seven")
			}
			if update(a); c.setUp(solver.Problem{}, "") {
				c.solve(a, b, solver.Converged)
			}
		})
	})
}

package bench

import (
	"math"
	"strings"
	"testing"

	"github.com/amgsrv/amgsrv/solver"
	"github.com/amgsrv/amgsrv/sparse"
)

// BenchmarkReuse reports what a time loop pays on the CPU: a value update as a share of a fresh
// setup, and eight right-hand sides as a multiple of one. Each figure is from the best runs.
func BenchmarkReuse(b *testing.B) {
	for spec := range strings.FieldsSeq(suites["cpu"]) {
		name, n := splitName("gallery:" + spec)
		b.Run(name, func(b *testing.B) {
			must := func(err error) {
				if err != nil {
					b.Fatal(err)
				}
			}
			system, err := sparse.Gallery(name, n)
			must(err)
			eight := sparse.NewDense(system.RHS.Rows, 8)
			for j := range eight.Cols {
				for i, v := range system.RHS.Data {
					eight.Column(j)[(i+j)%eight.Rows] = v
				}
			}
			setup, update, one, all := math.Inf(1), math.Inf(1), math.Inf(1), math.Inf(1)
			for b.Loop() {
				s, err := solver.New(b.Context(), solver.Problem{Matrix: system.Matrix, Coordinates: system.Coordinates},
					solver.Options{Devices: "cpu", BlockSize: system.BlockSize})
				must(err)
				_, first, err := s.Solve(b.Context(), solver.Request{B: system.RHS})
				must(err)
				must(s.Update(b.Context(), system.Matrix))
				_, second, err := s.Solve(b.Context(), solver.Request{B: eight})
				must(err)
				must(s.Close())
				setup, update = min(setup, first.Seconds.Setup), min(update, second.Seconds.Setup)
				one, all = min(one, first.Seconds.Solve), min(all, second.Seconds.Solve)
			}
			b.ReportMetric(update/setup, "update/setup")
			b.ReportMetric(all/one, "eight/one")
		})
	}
}

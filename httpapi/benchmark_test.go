package httpapi

import (
	"testing"
	"time"

	"github.com/amgsrv/amgsrv/solver"
	"github.com/amgsrv/amgsrv/sparse"
)

// BenchmarkUpload sends a 175 MB matrix from the Go client over loopback. Its rate is that of the
// report's seconds.read: from the request's headers to a checked matrix in the server's memory.
func BenchmarkUpload(b *testing.B) {
	c := start(b, Config{Memory: 8 << 30}).client()
	a, _ := poisson(126)
	upload := func() float64 {
		_, report, err := c.Solve(b.Context(), solver.Problem{Matrix: a}, solver.Options{Preconditioner: "none", Rtol: new(2.0)}, solver.Request{})
		must(b, err)
		return report.Seconds.Read
	}
	upload() // the first also waits for the system to supply the process with memory
	var seconds float64
	for b.Loop() {
		seconds += upload()
	}
	b.ReportMetric(float64(b.N)*float64(12*a.NNZ()+4*int64(a.Rows))/seconds/1e6, "MB/s")
}

// BenchmarkUpdate times whole requests that replace 111 MB of values, in memory and on disk.
func BenchmarkUpdate(b *testing.B) {
	c := start(b, Config{Memory: 8 << 30}).client()
	a, _ := poisson(126)
	for _, where := range []string{"memory", "disk"} {
		b.Run(where, func(b *testing.B) {
			m, err := c.Store(b.Context(), solver.Problem{Matrix: a}, solver.Options{Preconditioner: "none"}, where == "disk")
			must(b, err)
			b.SetBytes(8 * a.NNZ())
			for b.Loop() {
				must(b, m.Update(b.Context(), a.Val))
			}
			must(b, m.Delete(b.Context()))
		})
	}
}

// BenchmarkStoredSolve alternates the library's solve of 1,000 rows with the same through the Go client.
func BenchmarkStoredSolve(b *testing.B) {
	a, rhs := poisson(10)
	problem, request := solver.Problem{Matrix: a}, solver.Request{B: sparse.Vector(rhs)}
	local, err := solver.New(b.Context(), problem, solver.Options{Devices: testDevices()})
	must(b, err)
	defer local.Close()
	remote, err := start(b, Config{Devices: testDevices()}).client().Store(b.Context(), problem, solver.Options{}, true)
	must(b, err)
	var library, served time.Duration
	for b.Loop() {
		began := time.Now()
		_, _, err := local.Solve(b.Context(), request)
		must(b, err)
		between := time.Now()
		_, _, err = remote.Solve(b.Context(), request)
		must(b, err)
		library, served = library+between.Sub(began), served+time.Since(between)
	}
	b.ReportMetric(library.Seconds()*1e3/float64(b.N), "library-ms")
	b.ReportMetric((served-library).Seconds()*1e3/float64(b.N), "added-ms")
}

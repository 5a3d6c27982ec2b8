package client_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"
	"os"

	"github.com/amgsrv/amgsrv/client"
	"github.com/amgsrv/amgsrv/httpapi"
	"github.com/amgsrv/amgsrv/solver"
	"github.com/amgsrv/amgsrv/sparse"
)

// A time loop stores its matrix once, and then sends only values and right-hand sides.
func Example() {
	url, stop := startServer()
	defer stop()

	ctx := context.Background()
	a := &sparse.CSR{Rows: 2, Cols: 2, RowPtr: []int64{0, 2, 4}, Col: []int32{0, 1, 0, 1}, Val: []float64{2, -1, -1, 2}}
	m, err := client.New(url, "").Store(ctx, solver.Problem{Matrix: a}, solver.Options{}, false)
	if err != nil {
		log.Fatal(err)
	}
	for _, diagonal := range []float64{3, 5} {
		if err := m.Update(ctx, []float64{diagonal, -1, -1, diagonal}); err != nil {
			log.Fatal(err)
		}
		x, report, err := m.Solve(ctx, solver.Request{B: sparse.Vector([]float64{4, 4})})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s: x = %.3f\n", report.Status, x.Data)
	}
	if err := m.Delete(ctx); err != nil {
		log.Fatal(err)
	}
	// Output:
	// converged: x = [2.000 2.000]
	// converged: x = [1.000 1.000]
}

// startServer stands in for amgsrv serve.
func startServer() (url string, stop func()) {
	dir, err := os.MkdirTemp("", "amgsrv")
	if err != nil {
		log.Fatal(err)
	}
	service, err := httpapi.New(httpapi.Config{DataDir: dir})
	if err != nil {
		log.Fatal(err)
	}
	server := httptest.NewServer(service)
	return server.URL, func() {
		server.Close()
		service.Close()
		os.RemoveAll(dir)
	}
}

package solver_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/amgsrv/amgsrv/solver"
	"github.com/amgsrv/amgsrv/sparse"
)

func Example() {
	ctx := context.Background()
	a := &sparse.CSR{
		Rows: 3, Cols: 3,
		RowPtr: []int64{0, 2, 5, 7},
		Col:    []int32{0, 1, 0, 1, 2, 1, 2},
		Val:    []float64{2, -1, -1, 2, -1, -1, 2},
	}
	s, err := solver.New(ctx, solver.Problem{Matrix: a}, solver.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()

	x, report, err := s.Solve(ctx, solver.Request{B: sparse.Vector([]float64{0, 0, 4})})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s: x = %.3f\n", report.Status, x.Data)
	// Output: converged: x = [1.000 2.000 3.000]
}

// Coordinates give the multigrid an elastic body's rigid motions.
func ExampleNew_elasticity() {
	ctx := context.Background()
	cube, err := sparse.Gallery("elasticity3d", 8)
	if err != nil {
		log.Fatal(err)
	}
	s, err := solver.New(ctx, solver.Problem{Matrix: cube.Matrix, Coordinates: cube.Coordinates}, solver.Options{Rtol: new(1e-10)})
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()

	_, report, err := s.Solve(ctx, solver.Request{B: cube.RHS})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Status, "by", report.Options.Coarsening, "in blocks of", report.Options.BlockSize)
	// Output: converged by smoothed-aggregation in blocks of 3
}

// Each time step has new values on the same pattern, and starts from the last solution.
func ExampleSolver_Update() {
	ctx := context.Background()
	matrix := func(conductivity float64) *sparse.CSR {
		k := conductivity
		return &sparse.CSR{Rows: 2, Cols: 2, RowPtr: []int64{0, 2, 4}, Col: []int32{0, 1, 0, 1}, Val: []float64{1 + k, -k, -k, 1 + k}}
	}
	s, err := solver.New(ctx, solver.Problem{Matrix: matrix(1)}, solver.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()

	heat := sparse.Vector([]float64{1, 0})
	for _, conductivity := range []float64{0.5, 2} {
		if err := s.Update(ctx, matrix(conductivity)); err != nil {
			log.Fatal(err)
		}
		if heat, _, err = s.Solve(ctx, solver.Request{B: heat, X0: heat}); err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%.2f\n", heat.Data)
	}
	// Output:
	// [0.75 0.25]
	// [0.55 0.45]
}

// A solve that misses the tolerance still returns its best x and a report that says why.
func ExampleSolver_Solve_notConverged() {
	ctx := context.Background()
	floating := &sparse.CSR{Rows: 2, Cols: 2, RowPtr: []int64{0, 2, 4}, Col: []int32{0, 1, 0, 1}, Val: []float64{1, -1, -1, 1}}
	s, err := solver.New(ctx, solver.Problem{Matrix: floating}, solver.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()

	_, report, err := s.Solve(ctx, solver.Request{B: sparse.Vector([]float64{1, 0})})
	if errors.Is(err, solver.ErrNotConverged) {
		fmt.Printf("%s, at a relative residual of %.2f\n", report.Status, report.RelativeResidual)
	}
	// Output: inconsistent, at a relative residual of 0.71
}

func ExampleInspect() {
	flow, err := sparse.Gallery("convdiff3d", 8)
	if err != nil {
		log.Fatal(err)
	}
	found, err := solver.Inspect(context.Background(), solver.Problem{Matrix: flow.Matrix}, solver.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(found.Rows, "rows:", found.Why)
	// Output: 512 rows: not symmetric, positive diagonal
}

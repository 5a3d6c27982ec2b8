package sparse_test

import (
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/amgsrv/amgsrv/sparse"
)

// Entries that fall on one place are summed, as in finite-element assembly.
func ExampleFromTriplets() {
	a, err := sparse.FromTriplets(2, 2, []int32{1, 0, 0, 1}, []int32{1, 0, 1, 1}, []float64{1, 4, -1, 2})
	if err != nil {
		log.Fatal(err)
	}
	y := make([]float64, a.Rows)
	a.MulVec(y, []float64{1, 2})
	fmt.Println(a.RowPtr, a.Col, a.Val, y)
	// Output: [0 2 3] [0 1 1] [4 -1 3] [2 6]
}

// The content tells the format. The other triangle of a symmetric file is filled in.
func ExampleRead() {
	file := `%%MatrixMarket matrix coordinate real symmetric
2 2 3
1 1 2
2 1 -1
2 2 2
`
	system, err := sparse.Read(strings.NewReader(file), sparse.ReadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(system.Matrix.Row(0))
	// Output: [0 1] [2 -1]
}

func ExampleWriteDense() {
	if err := sparse.WriteDense(os.Stdout, sparse.MatrixMarket, sparse.Vector([]float64{0.1, 1.0 / 3})); err != nil {
		log.Fatal(err)
	}
	// Output:
	// %%MatrixMarket matrix array real general
	// 2 1
	// 0.1
	// 0.3333333333333333
}

func ExampleGallery() {
	system, err := sparse.Gallery("poisson7", 10)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(system.Matrix.Rows, "rows,", system.Matrix.NNZ(), "entries")
	// Output: 1000 rows, 6400 entries
}

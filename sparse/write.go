package sparse

import (
	"bufio"
	"fmt"
	"io"
	"path/filepath"
)

// Format is a file format that Write or WriteDense produces.
type Format int

// The formats that can be written.
const (
	MatrixMarket Format = iota + 1
	NPZ
	NPY
	PETSc
	Text
)

// FormatOf returns the format that a file name's extension stands for.
func FormatOf(path string) (Format, error) {
	if f, ok := map[string]Format{".mtx": MatrixMarket, ".npz": NPZ, ".npy": NPY, ".petsc": PETSc, ".bin": PETSc, ".txt": Text}[filepath.Ext(path)]; ok {
		return f, nil
	}
	return 0, fmt.Errorf("%s: unknown extension", path)
}

// Write writes a matrix.
func Write(w io.Writer, f Format, a *CSR) error {
	if f != MatrixMarket {
		return fmt.Errorf("format %d cannot be written yet", f)
	}
	b := bufio.NewWriter(w)
	fmt.Fprintf(b, "%%%%MatrixMarket matrix coordinate real general\n%d %d %d\n", a.Rows, a.Cols, a.NNZ())
	for i := range a.Rows {
		col, val := a.Row(i)
		for k, j := range col {
			fmt.Fprintln(b, i+1, j+1, val[k])
		}
	}
	return b.Flush()
}

// WriteDense writes a block of vectors.
func WriteDense(w io.Writer, f Format, d *Dense) error {
	if f != MatrixMarket {
		return fmt.Errorf("format %d cannot be written yet", f)
	}
	b := bufio.NewWriter(w)
	fmt.Fprintf(b, "%%%%MatrixMarket matrix array real general\n%d %d\n", d.Rows, d.Cols)
	for _, v := range d.Data {
		fmt.Fprintln(b, v)
	}
	return b.Flush()
}

package order

import (
	"math"

	"github.com/amgsrv/amgsrv/sparse"
)

// RealForm returns the real matrix that has the block [x −y; y x] for each entry x + iy of a.
func RealForm(a *sparse.CSR) *sparse.CSR {
	b := &sparse.CSR{Rows: 2 * a.Rows, Cols: 2 * a.Cols, RowPtr: make([]int64, 2*a.Rows+1), Col: make([]int32, 4*a.NNZ()), Val: make([]float64, 4*a.NNZ())}
	Parallel(a.Rows, Chunks(a.Rows, 4096), func(_, lo, hi int) {
		for i := lo; i < hi; i++ {
			first, end := a.RowPtr[i], a.RowPtr[i+1]
			b.RowPtr[2*i+1], b.RowPtr[2*i+2] = 2*(first+end), 4*end
			for k := first; k < end; k++ {
				top, bottom, j, x, y := 2*(first+k), 2*(end+k), 2*a.Col[k], a.Val[k], 0.0
				if a.Imag != nil {
					y = a.Imag[k]
				}
				b.Col[top], b.Col[top+1], b.Col[bottom], b.Col[bottom+1] = j, j+1, j, j+1
				b.Val[top], b.Val[top+1], b.Val[bottom], b.Val[bottom+1] = x, -y, y, x
			}
		}
	})
	return b
}

// ComplexPattern returns the pattern, without values, of the matrix of which a is the real form.
func ComplexPattern(a *sparse.CSR) *sparse.CSR {
	b := &sparse.CSR{Rows: a.Rows / 2, Cols: a.Cols / 2, RowPtr: make([]int64, a.Rows/2+1), Col: make([]int32, 0, a.NNZ()/4)}
	for i := range b.Rows {
		col, _ := a.Row(2 * i)
		for k := 0; k < len(col); k += 2 {
			b.Col = append(b.Col, col[k]/2)
		}
		b.RowPtr[i+1] = b.NNZ()
	}
	return b
}

// ComplexValues returns the values that go with ComplexPattern, each real part before its imaginary one.
func ComplexValues(a *sparse.CSR) []float64 {
	pairs := make([]float64, 0, a.NNZ()/2)
	for i := 0; i < a.Rows; i += 2 {
		_, val := a.Row(i)
		for k := 0; k < len(val); k += 2 {
			pairs = append(pairs, val[k], -val[k+1])
		}
	}
	return pairs
}

// Unpaired returns the real and the imaginary parts of numbers that come in pairs.
func Unpaired(pairs []float64) (re, im []float64) {
	re, im = make([]float64, len(pairs)/2), make([]float64, len(pairs)/2)
	for k := range re {
		re[k], im[k] = pairs[2*k], pairs[2*k+1]
	}
	return re, im
}

// Turned reads the complex matrix of which a is the real form. It gives the real parts of each row
// once that is turned to a positive diagonal, which show the structure whatever the phases are.
func (a Rows) Turned() Rows {
	return Rows{Count: a.Count / 2, Diagonal: a.Diagonal / 2, Select: func(rows []int32) *sparse.CSR {
		upper := make([]int32, len(rows))
		for k, i := range rows {
			upper[k] = 2 * i
		}
		form := a.Select(upper).Canonical()
		b := &sparse.CSR{Rows: form.Rows, Cols: form.Cols / 2, RowPtr: make([]int64, form.Rows+1)}
		for k, i := range upper {
			col, val := form.Row(k)
			cos, sin := 1.0, 0.0
			for e := 0; e < len(col); e += 2 {
				if int(col[e]) == int(i)+a.Diagonal {
					sin, cos = math.Sincos(math.Atan2(val[e+1], val[e]))
				}
			}
			for e := 0; e < len(col); e += 2 {
				b.Col, b.Val = append(b.Col, col[e]/2), append(b.Val, cos*val[e]+sin*val[e+1])
			}
			b.RowPtr[k+1] = b.NNZ()
		}
		return b
	}}
}

package sparse

import "fmt"

// FromTriplets returns the canonical matrix that has val[k] at (row[k], col[k]), counted from 0.
// The triplets may come in any order, and duplicates are summed. The arguments are not kept.
func FromTriplets(rows, cols int, row, col []int32, val []float64) (*CSR, error) {
	if err := checkShape(int64(rows), int64(cols)); err != nil {
		return nil, err
	}
	if len(row) != len(val) || len(col) != len(val) {
		return nil, fmt.Errorf("there are %d row indices, %d column indices and %d values: the counts must agree",
			len(row), len(col), len(val))
	}
	if err := checkIndices(row, rows, "row"); err != nil {
		return nil, err
	}
	if err := checkIndices(col, cols, "column"); err != nil {
		return nil, err
	}
	a := assemble(rows, cols, []triplets{{row, col, val}}, general)
	if err := a.checkValues(); err != nil {
		return nil, err
	}
	return a, nil
}

func checkIndices(index []int32, n int, what string) error {
	return checkRanges(len(index), func(lo, hi int) error {
		for k, i := range index[lo:hi] {
			if uint32(i) >= uint32(n) {
				return fmt.Errorf("entry %d has the %s index %d, outside 0 to %d%s", lo+k, what, i, n-1, oneBasedHint(index, n))
			}
		}
		return nil
	})
}

// symmetry is the factor by which a stored entry gives its mirror image.
type symmetry float64

const (
	general   symmetry = 0
	symmetric symmetry = 1
	skew      symmetry = -1
)

type triplets struct {
	row, col []int32
	val      []float64
}

func assemble(rows, cols int, parts []triplets, sym symmetry) *CSR {
	ptr := alloc[int64](int64(rows) + 2)
	for _, p := range parts {
		for k, i := range p.row {
			ptr[int(i)+2]++
			if j := p.col[k]; sym != general && j != i {
				ptr[int(j)+2]++
			}
		}
	}
	nnz := accumulate(ptr)
	a := &CSR{Rows: rows, Cols: cols, RowPtr: ptr[:rows+1], Col: alloc[int32](nnz), Val: alloc[float64](nnz)}
	next := ptr[1:]
	for _, p := range parts {
		for k, i := range p.row {
			j, v := p.col[k], p.val[k]
			a.Col[next[i]], a.Val[next[i]] = j, v
			next[i]++
			if sym != general && j != i {
				a.Col[next[j]], a.Val[next[j]] = i, v*float64(sym)
				next[j]++
			}
		}
	}
	a.canonicalize()
	return a
}

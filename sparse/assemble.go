package sparse

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"github.com/amgsrv/amgsrv/internal/formats/array"
	"github.com/amgsrv/amgsrv/internal/formats/text"
)

// symmetry is the factor by which a stored entry gives its mirror image.
type symmetry float64

const (
	general   symmetry = 0
	symmetric symmetry = 1
	skew      symmetry = -1
)

// A slab is a run of triplets: the unit in which they are allocated and given back.
type slab struct {
	row, col []int32
	val      []float64
}

const (
	slabSize  = 1 << 21
	stripSize = 1 << 11
)

// A tripletList holds entries in the order of their arrival. It grows without copying.
type tripletList struct {
	slabs []slab
	count int64
}

func tripletsOf(row, col []int32, val []float64) *tripletList {
	t := &tripletList{count: int64(len(val))}
	for lo := 0; lo < len(val); lo += slabSize {
		hi := min(lo+slabSize, len(val))
		t.slabs = append(t.slabs, slab{row[lo:hi:hi], col[lo:hi:hi], val[lo:hi:hi]})
	}
	return t
}

// open returns the last slab, with room for at least one entry.
func (t *tripletList) open() *slab {
	if n := len(t.slabs); n == 0 || len(t.slabs[n-1].val) == cap(t.slabs[n-1].val) {
		size := min(max(4*t.count, 64), slabSize)
		t.slabs = append(t.slabs, slab{array.Make[int32](size)[:0], array.Make[int32](size)[:0], array.Make[float64](size)[:0]})
	}
	return &t.slabs[len(t.slabs)-1]
}

func (t *tripletList) add(i, j int, v float64) {
	s := t.open()
	s.row, s.col, s.val = append(s.row, int32(i)), append(s.col, int32(j)), append(s.val, v)
	t.count++
}

// addBatch appends parsed lines. Without a column index it is 0, and without a value 1.
func (t *tripletList) addBatch(b *text.Batch) error {
	for lo := 0; lo < len(b.Index[0]); {
		s := t.open()
		at := len(s.val)
		hi := min(len(b.Index[0]), lo+cap(s.val)-at)
		s.row = append(s.row, b.Index[0][lo:hi]...)
		s.col, s.val = s.col[:len(s.row)], s.val[:len(s.row)]
		if len(b.Index[1]) > 0 {
			copy(s.col[at:], b.Index[1][lo:])
		}
		if len(b.Values) > 0 {
			copy(s.val[at:], b.Values[lo:])
		} else {
			fill(s.val[at:], 1)
		}
		t.count, lo = t.count+int64(hi-lo), hi
	}
	return nil
}

func fill[T any](s []T, v T) {
	for k := range s {
		s[k] = v
	}
}

// A census tells where a list's entries lie.
type census struct {
	minRow, maxRow, minCol, maxCol int
	lower, upper                   bool // any lie strictly below, or above, the diagonal
	diagonal                       bool // a nonzero lies on it
}

func (t *tripletList) census() census {
	none := census{minRow: math.MaxInt32, minCol: math.MaxInt32, maxRow: -1, maxCol: -1}
	parts := slices.Repeat([]census{none}, workersFor(t.count))
	_ = each(len(parts), func(w int) error {
		c := none
		for _, s := range t.slabs {
			for k := len(s.row) * w / len(parts); k < len(s.row)*(w+1)/len(parts); k++ {
				i, j := int(s.row[k]), int(s.col[k])
				c = c.merge(census{i, i, j, j, i > j, i < j, i == j && s.val[k] != 0})
			}
		}
		parts[w] = c
		return nil
	})
	for _, c := range parts {
		none = none.merge(c)
	}
	return none
}

func (c census) merge(d census) census {
	return census{min(c.minRow, d.minRow), max(c.maxRow, d.maxRow), min(c.minCol, d.minCol), max(c.maxCol, d.maxCol),
		c.lower || d.lower, c.upper || d.upper, c.diagonal || d.diagonal}
}

// rebase subtracts the bases from the indices.
func (t *tripletList) rebase(rowBase, colBase int32) {
	for _, s := range t.slabs {
		forRanges(len(s.row), func(lo, hi int) {
			for k := lo; k < hi; k++ {
				s.row[k] -= rowBase
				s.col[k] -= colBase
			}
		})
	}
}

// A span is a range of rows, both ends included.
type span struct{ lo, hi int32 }

// spans returns the rows that each strip of a slab adds to.
func (s slab) spans(sym symmetry) []span {
	spans := make([]span, (len(s.row)+stripSize-1)/stripSize)
	forRanges(len(s.row), func(lo, hi int) {
		for k := (lo + stripSize - 1) / stripSize; k*stripSize < hi; k++ {
			strip := s.strip(k)
			spans[k] = span{math.MaxInt32, 0}.cover(strip.row)
			if sym != general {
				spans[k] = spans[k].cover(strip.col)
			}
		}
	})
	return spans
}

func (s span) cover(index []int32) span {
	for _, i := range index {
		s.lo, s.hi = min(s.lo, i), max(s.hi, i)
	}
	return s
}

func (s span) has(i int32) bool { return uint32(i-s.lo) <= uint32(s.hi-s.lo) }

func (s slab) strip(k int) slab {
	lo, hi := k*stripSize, min((k+1)*stripSize, len(s.row))
	return slab{s.row[lo:hi], s.col[lo:hi], s.val[lo:hi]}
}

// visit divides the slab's rows among the threads, and shows each one the entries and mirror images
// in its rows, in order and at most stripSize at a time. No two threads write to one row, and the
// result does not depend on their number.
func (s slab) visit(spans []span, sym symmetry, f func(own slab)) {
	all := spans[0]
	for _, r := range spans {
		all = span{min(all.lo, r.lo), max(all.hi, r.hi)}
	}
	rows := int(all.hi-all.lo) + 1
	workers := min(workersFor(int64(len(s.row))), rows)
	_ = each(workers, func(w int) error {
		own := span{all.lo + int32(rows*w/workers), all.lo + int32(rows*(w+1)/workers) - 1}
		var scratch slab
		for k, r := range spans {
			if r.lo > own.hi || r.hi < own.lo {
				continue
			}
			strip := s.strip(k)
			if own.has(r.lo) && own.has(r.hi) {
				f(strip)
			} else {
				f(scratch.filter(strip, own, general))
			}
			if sym != general {
				f(scratch.filter(slab{strip.col, strip.row, strip.val}, own, sym))
			}
		}
		return nil
	})
}

// filter returns the entries of from that lie in the rows own; if they are mirror images, only
// those off the diagonal. It has no branch to mispredict on shuffled input.
func (s *slab) filter(from slab, own span, mirror symmetry) slab {
	size := len(from.row)
	if len(s.row) < size {
		*s = slab{make([]int32, size), make([]int32, size), make([]float64, size)}
	}
	factor, diagonal := float64(mirror), 0
	if mirror == general {
		factor, diagonal = 1, 1
	}
	row, col, val, n := s.row[:size], s.col[:size], s.val[:size], 0
	for k, i := range from.row {
		j := from.col[k]
		row[n], col[n], val[n] = i, j, factor*from.val[k]
		n += oneIf(own.has(i)) & (oneIf(i != j) | diagonal)
	}
	return slab{row[:n], col[:n], val[:n]}
}

func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}

// scatter appends the entries to their rows. next[i] moves from the start of row i to its end.
// Separate loops let the cache misses of shuffled input overlap.
func (s slab) scatter(next []int64, col []int32, val []float64) {
	var buffer [stripSize]int64
	places := buffer[:len(s.row)]
	for k, i := range s.row {
		places[k] = next[i]
		next[i]++
	}
	for k, at := range places {
		col[at] = s.col[k]
	}
	for k, at := range places {
		val[at] = s.val[k]
	}
}

// What assemble does with the list's memory.
const (
	keep    = false
	consume = true
)

// assemble builds the canonical matrix by a stable counting sort. The indices must be in range.
func (t *tripletList) assemble(rows, cols int, sym symmetry, release bool) *CSR {
	ptr := array.Make[int64](int64(rows) + 2)
	spans := make([][]span, len(t.slabs))
	for n, s := range t.slabs {
		spans[n] = s.spans(sym)
		s.visit(spans[n], sym, func(own slab) {
			length := ptr[2:]
			for _, i := range own.row {
				length[i]++
			}
		})
	}
	nnz := accumulate(ptr)
	a := &CSR{Rows: rows, Cols: cols, RowPtr: ptr[:rows+1], Col: array.Make[int32](nnz), Val: array.Make[float64](nnz)}
	for n, s := range t.slabs {
		s.visit(spans[n], sym, func(own slab) { own.scatter(ptr[1:], a.Col, a.Val) })
		if release {
			array.Release(s.row)
			array.Release(s.col)
			array.Release(s.val)
			t.slabs[n] = slab{}
		}
	}
	a.canonicalize()
	return a
}

// matrixOf assembles a file's entries. A symmetric file should hold one triangle. If it holds
// both, mirroring would double them, so they are taken as they stand, provided that they agree.
func (r *reader) matrixOf(t *tripletList, rows, cols int64, sym symmetry) (*CSR, error) {
	if err := r.checkFilled(rows, cols, t.count); err != nil {
		return nil, err
	}
	if sym != general {
		c := t.census()
		switch {
		case rows != cols:
			return nil, fmt.Errorf("the matrix is declared symmetric, but %d x %d is not square", rows, cols)
		case sym == skew && c.diagonal:
			return nil, errors.New("the matrix is declared skew-symmetric, but its diagonal is not zero")
		case c.lower && c.upper:
			a := t.assemble(int(rows), int(cols), general, keep)
			if paired, broken := a.mirrorImages(sym); paired && broken {
				return nil, errors.New("the matrix is declared symmetric, but both triangles are stored and they differ: " +
					"store one triangle, or declare it general")
			} else if paired {
				r.note("the file is declared symmetric but stores both triangles; they were read as they stand")
				r.keepTripletOrder(t, general)
				return a, nil
			}
		}
	}
	r.keepTripletOrder(t, sym)
	return t.assemble(int(rows), int(cols), sym, consume), nil
}

// mirrorImages tells whether any entry off the diagonal has its image stored too, and whether any
// has none or one that differs by more than rounding.
func (a *CSR) mirrorImages(sym symmetry) (paired, broken bool) {
	var anyPaired, anyBroken atomic.Bool
	forRows(a.RowPtr, func(lo, hi int) {
		paired, broken := false, false
		for i := lo; i < hi; i++ {
			col, val := a.Row(i)
			for k, j := range col {
				image := 0.0
				otherCol, otherVal := a.Row(int(j))
				if at, found := slices.BinarySearch(otherCol, int32(i)); found {
					paired, image = paired || int(j) != i, otherVal[at]*float64(sym)
				}
				broken = broken || math.Abs(image-val[k]) > 1e-6*math.Abs(val[k])
			}
		}
		anyPaired.CompareAndSwap(false, paired)
		anyBroken.CompareAndSwap(false, broken)
	})
	return anyPaired.Load(), anyBroken.Load()
}

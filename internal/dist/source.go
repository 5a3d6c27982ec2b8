package dist

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/sparse"
)

// ErrMalformed is wrapped by the failures that name a fault in a caller's arrays.
var ErrMalformed = errors.New("malformed matrix")

type malformed string

func (e malformed) Error() string { return string(e) }
func (malformed) Unwrap() error   { return ErrMalformed }

// BadOffsets is the error for the offsets of a rank's row.
func BadOffsets(row, from, to int64) error {
	return malformed(fmt.Sprintf("row_start goes from %d to %d at the rank's row %d", from, to, row))
}

// BadColumn is the error for an index that is not one of count columns.
func BadColumn(row, col, count int64) error {
	return malformed(fmt.Sprintf("row %d has the column index %d, outside 0 to %d", row, col, count-1))
}

// BadValue is the error for a value that is not finite.
func BadValue(row, col int64, value float64) error {
	return malformed(fmt.Sprintf("the matrix's entry at row %d, column %d (counted from 0) is %v: every value must be finite", row, col, value))
}

// Given is a rank's rows of a square matrix as a caller gave them, on the device and unchecked but
// for the first and the last offset. Offsets and Columns are Int32 or Int64.
type Given struct {
	Offsets, Columns, Values backend.Buffer
	Indexing
	// Complex says that Values has a pair for each entry, or a real part alone.
	Complex bool
}

// Indexing says what a caller's column indices mean.
type Indexing struct {
	Count    int64 // they range from 0 to Count − 1
	Diagonal int64 // that of the rank's first row
	// Global returns the global number of a column that is not owned.
	Global func(index int64) int64
}

// Source is how a Matrix came from a caller's arrays.
type Source struct {
	origin  backend.Origin // absent if the rows were sorted
	Entries int            // as given, or four for each complex one
	// complexRows has the offsets of the caller's rows, if the matrix is their real form.
	complexRows backend.Matrix
	// Triangular says that the rank's entries lie on one side of the diagonal only, if it is alone.
	Triangular bool
}

// Buffers returns the source's device memory.
func (s Source) Buffers() []backend.Buffer {
	return []backend.Buffer{s.origin.Starts, s.origin.Index, s.complexRows.Ptr}
}

// Accept takes over a caller's rows, checks them, sorts them and sums their duplicates. The rank's
// place in the layout is given, so it does not communicate. Complex rows give their real form.
func Accept(r Rank, layout Layout, g Given) (Matrix, Source) {
	dev := r.Dev
	lo, hi := r.Range(layout)
	a := backend.Matrix{Rows: int(hi - lo), BR: 1, BC: 1, Ptr: g.Offsets, Col: g.Columns, Val: g.Values}
	if g.Offsets.Kind == backend.Int64 {
		a.Ptr = dev.Alloc(backend.Int32, g.Offsets.Len)
		dev.Localise(a.Ptr, g.Offsets, 0, int64(g.Columns.Len)+1, 0, backend.Buffer{}, backend.Buffer{})
	}
	offsets := dev.ExamineOffsets(a.Ptr)
	if i := offsets.Fault; i >= 0 {
		backend.Fail(BadOffsets(int64(i), index(dev, g.Offsets, i), index(dev, g.Offsets, i+1)))
	}
	a.Longest = offsets.Longest

	order := g.localise(dev, &a, lo, hi)
	columns := dev.ExamineColumns(a)
	if k := columns.Fault; k >= 0 {
		backend.Fail(BadColumn(lo+rowOf(dev, a, k), index(dev, g.Columns, k), g.Count))
	}
	if a.Ptr != g.Offsets {
		dev.Free(g.Offsets)
	}
	if a.Col != g.Columns {
		dev.Free(g.Columns)
	}
	source := Source{Triangular: columns.Below != columns.Above}
	if g.Complex {
		source.complexRows = backend.Matrix{Rows: a.Rows, Ptr: a.Ptr, Longest: a.Longest}
		a, order, layout = expandComplex(dev, a), order.realForm(), layout.times(2)
	}
	source.Entries = a.NNZ()
	if columns.Unsorted {
		a, source.origin = sorted(dev, a)
	}
	m := NewMatrix(r, order.ownedFirst(dev, a), layout, layout, order.ghosts)
	if k := dev.ExamineValues(m.Val).Fault; k >= 0 {
		backend.Fail(source.badValue(m, m.Val, k))
	}
	return m, source
}

// localise gives a its columns in their global order, and −1 for those that are out of range.
func (g Given) localise(dev backend.Device, a *backend.Matrix, lo, hi int64) globalOrder {
	var outside []int64
	end := g.Diagonal + hi - lo
	if g.Count > hi-lo {
		outside = dev.Outside(g.Columns, g.Diagonal, end)
		valid, _ := slices.BinarySearch(outside, g.Count)
		outside = outside[:valid]
	}
	ids := make([]int64, len(outside))
	for k, c := range outside {
		ids[k] = g.Global(c)
	}
	order := newGlobalOrder(lo, hi, ids)
	if a.Cols = order.count(); a.Cols > math.MaxInt32 {
		backend.Failf("%d rows and ghosts are %w: use more ranks", a.Cols, backend.ErrTooLarge)
	}
	if g.Count > hi-lo || g.Columns.Kind == backend.Int64 {
		from, to := backend.Put(dev, outside), backend.Put(dev, order.columns(ids))
		a.Col = dev.Alloc(backend.Int32, g.Columns.Len)
		dev.Localise(a.Col, g.Columns, g.Diagonal, end, int64(order.diagonal)-g.Diagonal, from, to)
		dev.Free(from, to)
	}
	return order
}

// sorted takes over a scalar matrix, and returns it with sorted rows and its duplicates summed.
func sorted(dev backend.Device, a backend.Matrix) (backend.Matrix, backend.Origin) {
	s, origin := dev.Sort(a)
	s.Val = dev.Alloc(backend.Float64, s.NNZ())
	dev.SumEntries(s.Val, a.Val, origin)
	a.Free(dev)
	return s, origin
}

func index(dev backend.Device, indices backend.Buffer, k int) int64 {
	if indices.Kind == backend.Int64 {
		return backend.Get[int64](dev, indices.Slice(k, k+1))[0]
	}
	return int64(backend.Get[int32](dev, indices.Slice(k, k+1))[0])
}

// rowOf returns the row that holds entry k.
func rowOf(dev backend.Device, a backend.Matrix, k int) int64 {
	return int64(sort.Search(a.Rows, func(i int) bool { return index(dev, a.Ptr, i+1) > int64(k) }))
}

func (s Source) badValue(a Matrix, val backend.Buffer, k int) error {
	dev := a.Rank.Dev
	col := a.global(int32(index(dev, a.Col, k)))
	row, value := a.FirstRow()+rowOf(dev, a.Matrix, k), backend.Get[float64](dev, val.Slice(k, k+1))[0]
	if s.complexRows.Ptr.Present() { // the first fault is in a block's upper row, x −y
		return BadValue(row/2, col/2, value*float64(1-col%2*2))
	}
	return BadValue(row, col, value)
}

// Values takes over new values in the caller's order, and returns them checked and in that of the
// matrix. It also reports whether any is not zero. It does not communicate.
func (s Source) Values(a *Operand, given backend.Buffer) (val backend.Buffer, nonzero bool) {
	dev := a.rows.Rank.Dev
	if rows := s.complexRows; rows.Ptr.Present() {
		rows.Cols, rows.Col, rows.Val = 1, backend.Zeros(dev, backend.Int32, s.Entries/4), given
		form := expandComplex(dev, rows)
		dev.Free(form.Ptr, form.Col)
		given = form.Val
	}
	if val = given; s.origin.Index.Present() {
		entries := s.Entries
		if s.origin.Starts.Present() {
			entries = s.origin.Starts.Len - 1
		}
		val = dev.Alloc(backend.Float64, entries)
		dev.SumEntries(val, given, s.origin)
		dev.Free(given)
	}
	findings := dev.ExamineValues(val)
	if findings.Fault >= 0 {
		backend.Fail(s.badValue(a.Scalar(false), val, findings.Fault))
	}
	return val, findings.Nonzero
}

// Fetch returns the matrix on the host, with its entries in the caller's order and its columns in
// their global one. Where several entries were summed, the first has the sum.
func (s Source) Fetch(a Matrix) Piece {
	dev, owned := a.Rank.Dev, int32(a.Owned())
	h := a.download(a.Matrix)
	low, _ := slices.BinarySearch(a.Ghosts, a.FirstRow())
	for k, j := range h.Col {
		if j < owned {
			h.Col[k] += int32(low)
		} else if j < owned+int32(low) {
			h.Col[k] -= owned
		}
	}
	piece := Piece{Matrix: h, Hi: h.Rows, Diagonal: low, Outside: a.Ghosts}
	if !s.origin.Index.Present() {
		return piece
	}
	index, starts := backend.Get[int32](dev, s.origin.Index), consecutive(0, len(h.Col)+1)
	if s.origin.Starts.Present() {
		dev.Download(backend.AsBytes(starts), s.origin.Starts)
	}
	col, val := make([]int32, s.Entries), make([]float64, s.Entries)
	for e, j := range h.Col {
		val[index[starts[e]]] = h.Val[e]
		for _, k := range index[starts[e]:starts[e+1]] {
			col[k] = j
		}
	}
	for i, e := range h.RowPtr {
		h.RowPtr[i] = int64(starts[e])
	}
	h.Col, h.Val = col, val
	return piece
}

// Sample returns some rows of a scalar matrix on the host, with their local columns.
func (a Matrix) Sample(rows []int32) *sparse.CSR {
	dev := a.Rank.Dev
	list := backend.Put(dev, rows)
	selection := dev.SelectRows(a.Matrix, list)
	defer dev.Free(append(selection.Buffers(), list)...)
	return a.download(selection)
}

func (a Matrix) download(rows backend.Matrix) *sparse.CSR {
	dev := a.Rank.Dev
	h := &sparse.CSR{Rows: rows.Rows, Cols: rows.Cols, RowPtr: make([]int64, rows.Rows+1), Col: backend.Get[int32](dev, rows.Col), Val: backend.Get[float64](dev, rows.Val)}
	for i, start := range backend.Get[int32](dev, rows.Ptr) {
		h.RowPtr[i] = int64(start)
	}
	return h
}

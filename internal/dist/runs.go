package dist

import (
	"iter"
	"slices"

	"github.com/amgsrv/amgsrv/internal/backend"
)

// run is count consecutive columns from col on, whose global numbers are consecutive from id on.
// The GPU idles while the host numbers ghosts, and in a banded order there are far fewer runs than columns.
type run struct {
	id         int64
	col, count int32
}

func (r run) end() int64 { return r.id + int64(r.count) }

// appendRuns appends the runs of the columns from col on, which have the given global numbers.
func appendRuns(runs []run, col int, ids []int64) []run {
	for k := 0; k < len(ids); {
		first := k
		for k++; k < len(ids) && ids[k] == ids[k-1]+1; {
			k++
		}
		runs = append(runs, run{ids[first], int32(col + first), int32(k - first)})
	}
	return runs
}

// globalRuns gives some of a's columns their global numbers.
func (a Matrix) globalRuns(cols []backend.Run) []run {
	first, _ := a.Rank.Range(a.ColLayout)
	owned, runs := int32(a.Owned()), make([]run, 0, len(cols)+1)
	for _, c := range cols {
		if c.First < owned {
			runs = append(runs, run{first + int64(c.First), c.First, min(c.End, owned) - c.First})
		}
		if start := max(c.First, owned); start < c.End {
			runs = appendRuns(runs, int(start), a.Ghosts[start-owned:c.End-owned])
		}
	}
	return runs
}

// global returns the global number of a column.
func (a Matrix) global(col int32) int64 {
	if ghost := int(col) - a.Owned(); ghost >= 0 {
		return a.Ghosts[ghost]
	}
	return a.ColLayout[a.Rank.Comm.Rank()] + int64(col)
}

// numbers lists the global numbers of some runs.
func numbers(runs []run) []int64 {
	count := 0
	for _, r := range runs {
		count += int(r.count)
	}
	if count == 0 {
		return nil
	}
	ids := make([]int64, count)
	rest := ids
	for _, r := range runs {
		for k := range rest[:r.count] {
			rest[k] = r.id + int64(k)
		}
		rest = rest[r.count:]
	}
	return ids
}

// cutAt yields runs in pieces that lie inside or outside the global numbers [lo, hi), and says which.
func cutAt(runs []run, lo, hi int64) iter.Seq2[run, bool] {
	return func(yield func(piece run, inside bool) bool) {
		for _, r := range runs {
			for r.count > 0 {
				piece := r
				if r.id < lo {
					piece.count = int32(min(r.end(), lo) - r.id)
				} else if r.id < hi {
					piece.count = int32(min(r.end(), hi) - r.id)
				}
				if !yield(piece, r.id >= lo && r.id < hi) {
					return
				}
				r = run{piece.end(), r.col + piece.count, r.count - piece.count}
			}
		}
	}
}

// union returns the global numbers of some runs, as ascending runs that do not touch. It overwrites its argument.
// A few ascending lists, one after the other, take linear time.
func union(runs []run) []run {
	ascending := 1
	for ascending < len(runs) && runs[ascending-1].id <= runs[ascending].id {
		ascending++
	}
	joined, a, b := runs[:0], runs, []run(nil)
	if ascending < len(runs) {
		half := max(ascending, len(runs)/2)
		a, b = union(runs[:half]), union(runs[half:])
		joined = make([]run, 0, len(a)+len(b))
	}
	for len(a)+len(b) > 0 {
		if len(a) == 0 || len(b) > 0 && b[0].id < a[0].id {
			a, b = b, a
		}
		if n := len(joined) - 1; n >= 0 && a[0].id <= joined[n].end() {
			joined[n].count = max(joined[n].count, int32(a[0].end()-joined[n].id))
		} else {
			joined = append(joined, a[0])
		}
		a = a[1:]
	}
	return joined
}

// moves is a table for the kernel Renumber: the run that starts at from[k] goes to to[k].
type moves struct{ from, to []int32 }

func newMoves(room int) moves { return moves{make([]int32, 0, room), make([]int32, 0, room)} }

func (m *moves) add(from, to int32) {
	if n := len(m.from) - 1; n < 0 || to-from != m.to[n]-m.from[n] {
		m.from, m.to = append(m.from, from), append(m.to, to)
	}
}

// renumber moves the columns in [lo, hi) by shift, and the others by a table.
func renumber(dev backend.Device, col backend.Buffer, lo, hi, shift int, m moves) {
	if shift == 0 && slices.Equal(m.from, m.to) {
		return
	}
	table := backend.Put(dev, slices.Concat(m.from, m.to))
	dev.Renumber(col, lo, hi, shift, table.Slice(0, len(m.from)), table.Slice(len(m.from), table.Len))
	dev.Free(table)
}

// ownedFirst renumbers, in place, columns that ascend with their global numbers: the owned ones
// from diagonal on come first, and then the others that occur.
func ownedFirst(dev backend.Device, a backend.Matrix, diagonal, owned int, others []run) backend.Matrix {
	m := newMoves(len(others))
	a.Cols = owned
	for _, r := range others {
		m.add(r.col, int32(a.Cols))
		a.Cols += int(r.count)
	}
	renumber(dev, a.Col, diagonal, diagonal+owned, -diagonal, m)
	return a
}

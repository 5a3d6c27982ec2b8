package dist

import (
	"slices"
	"sort"

	"github.com/amgsrv/amgsrv/internal/backend"
)

// numbering gives local columns to global numbers: the owned range [lo, hi) first, then the
// others that occur, ascending.
type numbering struct {
	lo, hi int64
	runs   []run // of the ghosts
	ghosts []int64
}

func newNumbering(lo, hi int64, occurring ...[]run) *numbering {
	room := 0
	for _, list := range occurring {
		room += len(list) + 1
	}
	runs := make([]run, 0, room)
	for _, list := range occurring {
		for r, owned := range cutAt(list, lo, hi) {
			if !owned {
				runs = append(runs, r)
			}
		}
	}
	runs = union(runs)
	col := int32(hi - lo)
	for k := range runs {
		runs[k].col, col = col, col+runs[k].count
	}
	return &numbering{lo, hi, runs, numbers(runs)}
}

// columns returns the number of local columns.
func (n *numbering) columns() int { return int(n.hi-n.lo) + len(n.ghosts) }

// moves takes runs of another numbering, which ascend there, to this one. They must be owned or ghosts.
func (n *numbering) moves(runs []run) moves {
	m, at := newMoves(len(runs)+2), 0
	for r, owned := range cutAt(runs, n.lo, n.hi) {
		if owned {
			m.add(r.col, int32(r.id-n.lo))
			continue
		}
		if r.id >= n.runs[at].end() { // most often it is the next
			at++
		}
		if r.id < n.runs[at].id || r.id >= n.runs[at].end() {
			at = sort.Search(len(n.runs), func(k int) bool { return r.id < n.runs[k].end() })
		}
		m.add(r.col, n.runs[at].col+int32(r.id-n.runs[at].id))
	}
	return m
}

// globalOrder numbers the owned range and the ghosts together, so that columns ascend with their
// global numbers. Rows are sorted in this numbering.
type globalOrder struct {
	*numbering
	diagonal int // the first owned column
}

// newGlobalOrder takes the global numbers of the columns that occur. Negative ones stand for none.
func newGlobalOrder(lo, hi int64, ids []int64) globalOrder {
	n := newNumbering(lo, hi, appendRuns(nil, 0, slices.DeleteFunc(slices.Clone(ids), func(id int64) bool { return id < 0 })))
	diagonal, _ := slices.BinarySearch(n.ghosts, lo)
	return globalOrder{n, diagonal}
}

func (o globalOrder) count() int { return o.numbering.columns() }

// columns returns the columns of global numbers, and −1 for the negative ones.
func (o globalOrder) columns(ids []int64) []int32 {
	cols := make([]int32, len(ids))
	for k, id := range ids {
		at, _ := slices.BinarySearch(o.ghosts, id)
		if cols[k] = int32(int64(at) + min(max(id, o.lo), o.hi) - o.lo); id < 0 {
			cols[k] = -1
		}
	}
	return cols
}

// ownedFirst brings rows in this numbering into that of a Matrix, in place.
func (o globalOrder) ownedFirst(dev backend.Device, a backend.Matrix) backend.Matrix {
	owned, others := int32(o.hi-o.lo), slices.Clone(o.runs)
	for k, r := range others {
		if r.id < o.lo {
			others[k].col -= owned
		}
	}
	return ownedFirst(dev, a, o.diagonal, int(owned), others)
}

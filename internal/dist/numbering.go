package dist

import (
	"math"
	"math/bits"
	"slices"

	"github.com/amgsrv/amgsrv/internal/backend"
)

// numbering gives local columns to global numbers: the owned range [lo, hi) first, then the
// others that occur, ascending.
type numbering struct {
	lo, hi int64
	ghosts []int64
	// Where the ghosts lie close together, a bitmap with running counts finds them without sorting.
	base   int64
	bitmap []uint64
	before []int32
}

// gap numbers the ids outside the owned range without a hole.
func (n *numbering) gap(id int64) int64 {
	if id >= n.hi {
		return id - (n.hi - n.lo)
	}
	return id
}

func newNumbering(lo, hi int64, lists ...[]int64) *numbering {
	n := &numbering{lo: lo, hi: hi}
	count, least, most := int64(0), int64(math.MaxInt64), int64(0)
	for _, list := range lists {
		for _, id := range list {
			if id < lo || id >= hi {
				count, least, most = count+1, min(least, n.gap(id)), max(most, n.gap(id))
			}
		}
	}
	if count == 0 {
		return n
	}
	words := (most-least)/64 + 1
	if words > 8*count {
		n.ghosts = slices.DeleteFunc(slices.Concat(lists...), func(id int64) bool { return id >= lo && id < hi })
		slices.Sort(n.ghosts)
		n.ghosts = slices.Clip(slices.Compact(n.ghosts))
		return n
	}
	n.base, n.bitmap, n.before = least, make([]uint64, words), make([]int32, words)
	for _, list := range lists {
		for _, id := range list {
			if at := uint64(n.gap(id) - least); id < lo || id >= hi {
				n.bitmap[at/64] |= 1 << (at % 64)
			}
		}
	}
	distinct := 0
	for _, word := range n.bitmap {
		distinct += bits.OnesCount64(word)
	}
	n.ghosts = make([]int64, 0, distinct)
	for w, word := range n.bitmap {
		n.before[w] = int32(len(n.ghosts))
		for ; word != 0; word &= word - 1 {
			id := least + int64(w)*64 + int64(bits.TrailingZeros64(word))
			if id >= lo {
				id += hi - lo
			}
			n.ghosts = append(n.ghosts, id)
		}
	}
	return n
}

// columns returns the number of local columns.
func (n *numbering) columns() int { return int(n.hi-n.lo) + len(n.ghosts) }

// local returns the columns of ids, which must be owned or ghosts.
func (n *numbering) local(ids []int64) []int32 {
	cols, owned := make([]int32, len(ids)), int32(n.hi-n.lo)
	for k, id := range ids {
		switch {
		case id >= n.lo && id < n.hi:
			cols[k] = int32(id - n.lo)
		case n.bitmap != nil:
			at := uint64(n.gap(id) - n.base)
			cols[k] = owned + n.before[at/64] + int32(bits.OnesCount64(n.bitmap[at/64]&(1<<(at%64)-1)))
		default:
			at, _ := slices.BinarySearch(n.ghosts, id)
			cols[k] = owned + int32(at)
		}
	}
	return cols
}

// globalOrder numbers the owned range and the ghosts together, so that columns ascend with their
// global numbers. Rows are sorted in this numbering.
type globalOrder struct {
	*numbering
	diagonal int // the first owned column
}

// newGlobalOrder takes the global numbers of the columns that occur. Negative ones stand for none.
func newGlobalOrder(lo, hi int64, ids []int64) globalOrder {
	n := newNumbering(lo, hi, slices.DeleteFunc(slices.Clone(ids), func(id int64) bool { return id < 0 }))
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
	return ownedFirst(dev, a, o.diagonal, int(o.hi-o.lo), o.columns(o.ghosts))
}

package order

import (
	"math"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/amgsrv/amgsrv/sparse"
)

// cuthillMcKee returns the nodes breadth first (Cuthill and McKee 1969), each component from the
// far end that a first sweep finds. Siblings keep the order of their columns: sorting them by
// degree would not change the levels, and those are what make the halos.
func cuthillMcKee(a *sparse.CSR, blockSize int) []int32 {
	nodes := a.Rows / blockSize
	s := sweep{
		patterns: []*sparse.CSR{a}, blockSize: blockSize,
		hub:    int64(blockSize*blockSize) * int64(max(64, 10*math.Sqrt(float64(nodes)))),
		parent: make([]uint32, nodes), order: make([]int32, 0, nodes),
		found: make([][]claim, runtime.GOMAXPROCS(0)),
	}
	if !looksSymmetric(a) {
		s.patterns = append(s.patterns, transposedPattern(a))
	}
	var ends []int32
	for range 2 {
		for i := range s.parent {
			s.parent[i] = unreached
		}
		s.order = s.order[:0]
		for _, root := range ends {
			s.visit(root)
		}
		for root := range int32(nodes) {
			if s.visit(root) {
				ends = append(ends, s.order[len(s.order)-1])
			}
		}
	}
	return s.order
}

const unreached = math.MaxUint32

// sweep is a breadth-first search whose levels are expanded in parallel. A node goes to the earliest
// of its neighbours, so the order is the serial one on any number of threads.
type sweep struct {
	patterns  []*sparse.CSR
	blockSize int
	hub       int64    // nodes with more entries are not expanded: they would put everything in one level
	parent    []uint32 // the parent's place in order
	order     []int32
	found     [][]claim // by thread
}

type claim struct {
	node   int32
	parent uint32
}

// visit appends all that root reaches, and reports whether root was new.
func (s *sweep) visit(root int32) bool {
	if s.parent[root] != unreached {
		return false
	}
	s.parent[root] = 0
	first := len(s.order)
	s.order = append(s.order, root)
	for first < len(s.order) {
		width := len(s.order) - first
		found := s.found[:max(1, min(len(s.found), width/512))]
		if len(found) == 1 {
			found[0] = s.expand(found[0][:0], first, first+width)
		} else {
			base := first
			Parallel(width, len(found), func(p, lo, hi int) { found[p] = s.expand(found[p][:0], base+lo, base+hi) })
		}
		for _, claims := range found {
			for _, c := range claims {
				if s.parent[c.node] == c.parent {
					s.order = append(s.order, c.node)
				}
			}
		}
		first += width
	}
	return true
}

// expand claims the neighbours of order[lo:hi]. An earlier node may still take them over.
func (s *sweep) expand(claims []claim, lo, hi int) []claim {
	for at := uint32(lo); at < uint32(hi); at++ {
		row := int(s.order[at]) * s.blockSize
		for _, a := range s.patterns {
			cols := a.Col[a.RowPtr[row]:a.RowPtr[row+s.blockSize]]
			if int64(len(cols)) > s.hub {
				continue
			}
			for _, j := range cols {
				if s.blockSize > 1 {
					j /= int32(s.blockSize)
				}
				for old := atomic.LoadUint32(&s.parent[j]); old > at; old = atomic.LoadUint32(&s.parent[j]) {
					if atomic.CompareAndSwapUint32(&s.parent[j], old, at) {
						claims = append(claims, claim{j, at})
					}
				}
			}
		}
	}
	return claims
}

// looksSymmetric reports whether a sample of rows has no entry without its mirror image.
func looksSymmetric(a *sparse.CSR) bool {
	for i := range sample(a.Rows, 2048) {
		cols, _ := a.Row(i)
		for _, j := range cols {
			mirror, _ := a.Row(int(j))
			if _, ok := slices.BinarySearch(mirror, int32(i)); !ok {
				return false
			}
		}
	}
	return true
}

// transposedPattern returns the transpose without values.
func transposedPattern(a *sparse.CSR) *sparse.CSR {
	ptr, rows := make([]int64, a.Cols+2), make([]int32, a.NNZ())
	for _, j := range a.Col {
		ptr[int(j)+2]++
	}
	for j := range a.Cols {
		ptr[j+2] += ptr[j+1]
	}
	for i := range a.Rows {
		for _, j := range a.Col[a.RowPtr[i]:a.RowPtr[i+1]] {
			rows[ptr[j+1]] = int32(i)
			ptr[j+1]++
		}
	}
	return &sparse.CSR{Rows: a.Cols, Cols: a.Rows, RowPtr: ptr[:a.Cols+1], Col: rows}
}

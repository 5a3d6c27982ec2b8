package order

import (
	"sync/atomic"

	"github.com/amgsrv/amgsrv/sparse"
)

// Components labels the rows that are joined, in either direction, by entries other than zero.
// The labels count from 0 in the order of each component's first row.
func Components(a *sparse.CSR) (label []int32, count int) {
	f := make(forest, a.Rows)
	for i := range f {
		f[i] = int32(i)
	}
	parallel(a.Rows, chunks(a.Rows, 1<<14), func(_, lo, hi int) {
		for i := lo; i < hi; i++ {
			root := f.find(int32(i))
			cols, vals := a.Row(i)
			for k, j := range cols {
				if atomic.LoadInt32(&f[j]) != root && vals[k] != 0 {
					root = f.union(root, j)
				}
			}
		}
	})
	// Each parent comes before its child, and so is labelled already.
	for i, parent := range f {
		if int(parent) == i {
			f[i] = int32(count)
			count++
		} else {
			f[i] = f[parent]
		}
	}
	return f, count
}

// forest is a lock-free union-find structure. A parent is never higher than its child.
type forest []int32

func (f forest) find(i int32) int32 {
	for {
		parent := atomic.LoadInt32(&f[i])
		above := atomic.LoadInt32(&f[parent])
		if above == parent {
			return parent
		}
		atomic.CompareAndSwapInt32(&f[i], parent, above)
		i = above
	}
}

func (f forest) union(i, j int32) (root int32) {
	for {
		i, j = f.find(i), f.find(j)
		if i == j || atomic.CompareAndSwapInt32(&f[max(i, j)], max(i, j), min(i, j)) {
			return min(i, j)
		}
	}
}

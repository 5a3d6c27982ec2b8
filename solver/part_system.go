package solver

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/amgsrv/amgsrv/internal/dist"
	"github.com/amgsrv/amgsrv/internal/order"
	"github.com/amgsrv/amgsrv/internal/ranks"
	"github.com/amgsrv/amgsrv/sparse"
)

// newSharedSystem is newSystem for one of several ranks.
func newSharedSystem(p Problem, o Options, share *ranks.Share) (*system, error) {
	if err := checkMatrix(p.Matrix); err != nil {
		return nil, err
	}
	if share.Layout.Total() == 0 {
		return nil, invalidf("the matrix is empty: it has no rows")
	}
	if factorises(o.Preconditioner) {
		return nil, invalidf("preconditioner %s factorises the whole matrix on one host, and cannot run on several ranks", o.Preconditioner)
	}
	o.Devices = "" // each rank may name its own
	if err := sameOnAll(share.Comm, "the options", o); err != nil {
		return nil, err
	}
	s := &system{Problem: p, share: share}
	for k, v := range []**sparse.Dense{&s.Coordinates, &s.NearNullspace, &s.Nullspace} {
		if err := s.matchColumns([]string{"the coordinates", "the near-nullspace", "the nullspace"}[k], v); err != nil {
			return nil, err
		}
	}
	return s, s.complete(o)
}

// matchColumns checks that all ranks have the same vectors. One with no rows may leave them out.
func (s *system) matchColumns(name string, v **sparse.Dense) error {
	own := int64(0)
	if *v != nil {
		own = int64((*v).Cols)
	}
	most := slices.Max(slices.Concat(dist.AllGather(s.share.Comm.Host(), []int64{own})...))
	switch {
	case own == most:
	case s.Matrix.Rows == 0:
		*v = sparse.NewDense(0, int(most))
	default:
		return invalidf("%s: there are %d columns here, and %d on another rank", name, own, most)
	}
	return nil
}

// detectBlockSize reads the matrix or, on several ranks, the first rows of the one that has most.
func (s *system) detectBlockSize() int {
	if s.share == nil {
		return order.BlockSize(s.Matrix)
	}
	layout, largest := s.share.Layout, 0
	for k := range len(layout) - 1 {
		if layout[k+1]-layout[k] > layout[largest+1]-layout[largest] {
			largest = k
		}
	}
	size := 0
	if largest == s.share.Comm.Rank() {
		const sample = 20160 // a multiple of the usual sizes
		size = order.BlockSize(s.leadingBlock(min(s.Matrix.Rows, sample)))
	}
	size = s.total(size)
	if slices.ContainsFunc(layout, func(start int64) bool { return start%int64(size) != 0 }) {
		return 1
	}
	return size
}

// leadingBlock returns the entries that join the rank's first n rows.
func (s *system) leadingBlock(n int) *sparse.CSR {
	block := &sparse.CSR{Rows: n, Cols: n, RowPtr: make([]int64, n+1)}
	for i := range n {
		col, val := s.Matrix.Row(i)
		for k, j := range col {
			if j -= int32(s.share.Diagonal); j >= 0 && int(j) < n {
				block.Col, block.Val = append(block.Col, j), append(block.Val, val[k])
			}
		}
		block.RowPtr[i+1] = block.NNZ()
	}
	return block
}

// The methods below are collective if the system is shared, and otherwise trivial.

func (s *system) agree(err error) error {
	if s.share == nil {
		return err
	}
	return s.share.Comm.Agree(err)
}

func (s *system) anywhere(condition bool) bool {
	if s.share == nil {
		return condition
	}
	return s.share.Comm.Host().Any(condition)
}

func (s *system) total(count int) int { return int(s.sum(float64(count))[0]) }

func (s *system) sum(values ...float64) []float64 {
	if s.share == nil {
		return values
	}
	return dist.SumHost(s.share.Comm.Host(), values...)
}

func (s *system) dot(x, y []float64) float64 { return s.sum(floats.Dot(x, y))[0] }

func (s *system) norm(x []float64) float64 { return s.hypot(floats.Norm(x, 2)) }

// hypot returns the norm of a vector from those of its parts.
func (s *system) hypot(own float64) (norm float64) {
	if s.share == nil {
		return own
	}
	for _, part := range dist.AllGather(s.share.Comm.Host(), []float64{own}) {
		norm = math.Hypot(norm, part[0])
	}
	return norm
}

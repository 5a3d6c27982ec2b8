package solver

import (
	"github.com/amgsrv/amgsrv/internal/order"
	"github.com/amgsrv/amgsrv/solver/internal/devices"
	"github.com/amgsrv/amgsrv/sparse"
)

// partition splits the rows, after renumbering the nodes if their order would make large halos.
func (s *system) partition(place devices.Choice) {
	if s.starts = []int{0, s.Rows()}; len(place.Names) <= 1 {
		return
	}
	s.draw(40*int64(s.Rows())+4*s.entries, "the search for a better numbering")
	var perm []int32
	if perm, s.starts = order.Partition(s.matrix(), len(place.Names), s.blockSize, place.Weights, s.labels); perm != nil {
		s.Coordinates = permuted(s.Coordinates, perm)
		s.renumber(perm)
	}
}

// split is partition for rows that must keep their order.
func (s *system) split(place devices.Choice) {
	if s.starts = []int{0, s.Rows()}; len(place.Names) > 1 {
		s.starts = order.Split(s.matrix(), len(place.Names), s.blockSize, place.Weights)
	}
}

// renumber makes the present row perm[i] row i. It takes over perm.
func (s *system) renumber(perm []int32) {
	s.draw(matrixBytes(s.matrix())+8*int64(len(perm))+denseBytes(s.Coordinates, s.NearNullspace, s.Nullspace), "the renumbered matrix")
	if s.sorted = order.Permute(s.matrix(), perm); s.lent {
		s.given = s.sorted // no values will come in the caller's order alone
	}
	s.NearNullspace, s.Nullspace = permuted(s.NearNullspace, perm), permuted(s.Nullspace, perm)
	s.labels = order.Gather(s.labels, perm)
	for i := 0; s.perm != nil && i < len(perm); i++ {
		perm[i] = s.perm[perm[i]]
	}
	s.perm = perm
}

// permuted returns vectors, with a row for each unknown or each node, in the order of perm.
func permuted(v *sparse.Dense, perm []int32) *sparse.Dense {
	if v == nil || perm == nil {
		return v
	}
	width, moved := len(perm)/v.Rows, sparse.NewDense(v.Rows, v.Cols)
	for j := range v.Cols {
		from, to := v.Column(j), moved.Column(j)
		for i := range to {
			to[i] = from[int(perm[i*width])/width]
		}
	}
	return moved
}

// inward returns the user's vectors in the system's order.
func (s *system) inward(v *sparse.Dense) *sparse.Dense { return permuted(v, s.perm) }

// outward returns vectors in the user's order.
func (s *system) outward(v *sparse.Dense) *sparse.Dense {
	if s.perm == nil {
		return v
	}
	moved := sparse.NewDense(v.Rows, v.Cols)
	for j := range v.Cols {
		for i, x := range v.Column(j) {
			moved.Column(j)[s.perm[i]] = x
		}
	}
	return moved
}

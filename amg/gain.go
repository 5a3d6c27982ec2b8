package amg

import (
	"math"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/dist"
)

// gain estimates the order of ‖A⁻¹ v‖ / ‖v‖ for a vector of noise, such as rounding errors.
// It is for a scalar matrix whose P interpolates constants, and whose smoothers hold only a diagonal.
//
// A point of a level stands for m rows. It gathers noise of size √m, which its inverse diagonal scales and P spreads
// over those rows again. A piece that is only weakly tied to the rest shows on the level where it is one point.
func (h *Hierarchy) gain() float64 {
	if h.gained > 0 {
		return h.gained
	}
	top := h.levels[0]
	dev := top.Dev
	squares := backend.Zeros(dev, backend.Float64, len(h.levels))
	defer dev.Free(squares)
	for k, l := range h.levels {
		var dense dist.Matrix
		inverse := l.diagonal
		if l.inverse != nil {
			dense = l.inverse.Unpack()
			inverse = dense.Val
		}
		l.Alone().Dot(inverse, backend.Dot(squares.Slice(k, k+1), inverse))
		dense.Matrix.Free(dev)
	}
	sum := 0.0
	for k, square := range backend.Get[float64](dev, squares) {
		if l := h.levels[k]; l.Distributed() || top.Comm.Rank() == 0 {
			m := float64(top.rows) / float64(max(1, l.rows))
			sum += m * m * square
		}
	}
	h.gained = math.Sqrt(dist.SumHost(top.Rank, sum)[0] / float64(top.rows))
	return h.gained
}

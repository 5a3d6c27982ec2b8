package cpu

import (
	"math"

	"github.com/amgsrv/amgsrv/internal/backend"
)

func (d *Device) Equilibrate(scales backend.Buffer, m backend.Matrix) {
	a, s := d.csr(m), view[float64](d, scales)
	d.team.rows(m.Rows, func(i int) {
		pivot := a.diagonal(i)
		if pivot == 0 {
			_, val := a.row(i)
			for _, v := range val {
				pivot = max(pivot, math.Abs(v))
			}
		}
		if pivot == 0 {
			pivot = 1
		}
		s[i] = math.Copysign(1/math.Sqrt(math.Abs(pivot)), pivot)
	})
}

func (d *Device) Survey(m backend.Matrix, scales backend.Buffer, first int64, ghostIDs backend.Buffer) backend.Survey {
	v := surveyor{d.csr(m), view[float64](d, scales), view[int32](d, ghostIDs), m.Rows, uint32(first)}
	parts := make([]backend.Survey, chunks(m.Rows, rowGrain))
	d.team.each(m.Rows, rowGrain, func(lo, hi, _ int) {
		var t backend.Survey
		for i := lo; i < hi; i++ {
			v.addRow(&t, i)
		}
		parts[lo/rowGrain] = t
	})
	var total backend.Survey
	for _, part := range parts {
		total.Merge(part)
	}
	return total
}

type surveyor struct {
	a      csr
	s      []float64
	ghosts []int32
	rows   int
	first  uint32
}

// skew returns Σ w_ij h_ij and Σ w_ij² over the row's entries off the diagonal, and Σ w_ij and
// Σ |w_ij| over all.
func (v *surveyor) skew(i int) (skew, squares, sum, size float64) {
	col, val := v.a.row(i)
	val, s, own := val[:len(col)], v.s, v.first+uint32(i)
	left := math.Abs(s[i])
	for k, j := range col {
		w := left * val[k] * math.Abs(s[j])
		sum, size = sum+w, size+math.Abs(w)
		id := v.first + uint32(j)
		if int(j) >= v.rows {
			id = uint32(v.ghosts[int(j)-v.rows])
		}
		if int(j) != i {
			skew, squares = skew+w*backend.SkewWeight(own, id), squares+w*w
		}
	}
	return skew, squares, sum, size
}

// rowSums describes the entries of a row off the diagonal.
type rowSums struct {
	diagonal, sum, size float64
	smallest, largest   uint64 // the bits of magnitudes, which order as those do
}

func sumRow(col []int32, val []float64, i int32) rowSums {
	var diagonal, sum, size float64
	smallest, largest := uint64(math.MaxUint64), uint64(0)
	for k, v := range val[:len(col)] {
		if col[k] == i {
			diagonal = v
			continue
		}
		bits := math.Float64bits(math.Abs(v))
		sum, size, smallest, largest = sum+v, size+math.Abs(v), min(smallest, bits), max(largest, bits)
	}
	return rowSums{diagonal, sum, size, smallest, largest}
}

func (v *surveyor) addRow(t *backend.Survey, i int) {
	col, val := v.a.row(i)
	r := sumRow(col, val, int32(i))
	sum, size, largest := r.diagonal+r.sum, math.Abs(r.diagonal)+r.size, math.Float64frombits(r.largest)
	skew, squares, scaledSum, scaledSize := v.skew(i)
	t[backend.Skew] += skew
	t[backend.OffDiagonal] += squares
	if weak := math.Float64bits(0.1 * largest); r.smallest < weak {
		n := 0
		for k, j := range col {
			bits := math.Float64bits(math.Abs(val[k]))
			n += one(int(j) != i) & one(bits != 0) & one(bits < weak)
		}
		t[backend.WeakEntries] += float64(n)
	}
	count := func(field int, condition bool) {
		if condition {
			t[field]++
		}
	}
	count(backend.NegativeRows, r.diagonal < 0)
	count(backend.ZeroRows, r.diagonal == 0)
	count(backend.BalancedRows, math.Abs(sum) <= backend.BalancedWithin*size)
	count(backend.DecoupledRows, largest == 0)
	count(backend.DominantRows, 2*math.Abs(r.diagonal) >= size*(1-backend.BalancedWithin))
	if largest > 0 {
		t[backend.Defect] += math.Sqrt(math.Abs(sum) / size)
		t[backend.ScaledDefect] += math.Sqrt(math.Abs(scaledSum) / scaledSize)
		// The entries of the other sign cancel.
		t[backend.WrongSign] += (r.size/2 + math.Copysign(0.5, v.s[i])*r.sum) / size
	}
	raise := func(field int, to float64) {
		if to > t[field] {
			t[field] = to
		}
	}
	if square := v.s[i] * v.s[i]; size > 0 {
		raise(backend.MaxDiagonal, 1/square)
		raise(backend.MaxInverse, square)
	}
	raise(backend.MaxRowEntries, float64(len(col)))
}

// one returns 1 for true, and compiles to no branch.
func one(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

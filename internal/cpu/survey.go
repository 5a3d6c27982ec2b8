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
	a, s, ghosts := d.csr(m), view[float64](d, scales), view[int32](d, ghostIDs)
	id := func(j int) uint32 {
		if j < m.Rows {
			return uint32(first + int64(j))
		}
		return uint32(ghosts[j-m.Rows])
	}
	parts := make([]backend.Survey, chunks(m.Rows, rowGrain))
	d.team.each(m.Rows, rowGrain, func(lo, hi, _ int) {
		var t backend.Survey
		for i := lo; i < hi; i++ {
			surveyRow(&t, &a, s, i, id)
		}
		parts[lo/rowGrain] = t
	})
	var total backend.Survey
	for _, part := range parts {
		total.Merge(part)
	}
	return total
}

func surveyRow(t *backend.Survey, a *csr, s []float64, i int, id func(int) uint32) {
	var diagonal, sum, size, scaledSum, scaledSize, wrong, largest float64
	col, val := a.row(i)
	for k, j := range col {
		v := val[k]
		w := math.Abs(s[i]) * v * math.Abs(s[j])
		sum, size = sum+v, size+math.Abs(v)
		scaledSum, scaledSize = scaledSum+w, scaledSize+math.Abs(w)
		if int(j) == i {
			diagonal = v
			continue
		}
		t[backend.Skew] += w * backend.SkewWeight(id(i), id(int(j)))
		t[backend.OffDiagonal] += w * w
		if math.Abs(v) > largest {
			largest = math.Abs(v)
		}
		if (v > 0) == (s[i] > 0) {
			wrong += math.Abs(v)
		}
	}
	count := func(field int, condition bool) {
		if condition {
			t[field]++
		}
	}
	for k, j := range col {
		count(backend.WeakEntries, int(j) != i && val[k] != 0 && math.Abs(val[k]) < 0.1*largest)
	}
	count(backend.NegativeRows, diagonal < 0)
	count(backend.ZeroRows, diagonal == 0)
	count(backend.BalancedRows, math.Abs(sum) <= backend.BalancedWithin*size)
	count(backend.DecoupledRows, largest == 0)
	count(backend.DominantRows, 2*math.Abs(diagonal) >= size*(1-backend.BalancedWithin))
	if largest > 0 {
		t[backend.Defect] += math.Sqrt(math.Abs(sum) / size)
		t[backend.ScaledDefect] += math.Sqrt(math.Abs(scaledSum) / scaledSize)
		t[backend.WrongSign] += wrong / size
	}
	if size > 0 {
		t[backend.MaxDiagonal] = max(t[backend.MaxDiagonal], 1/(s[i]*s[i]))
		t[backend.MaxInverse] = max(t[backend.MaxInverse], s[i]*s[i])
	}
	t[backend.MaxRowEntries] = max(t[backend.MaxRowEntries], float64(len(col)))
}

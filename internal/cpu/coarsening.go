package cpu

import (
	"math"
	"sync/atomic"

	"github.com/amgsrv/amgsrv/internal/backend"
)

func (d *Device) Filter(m backend.Matrix, threshold, dominance float64) backend.Matrix {
	a := d.csr(m)
	// A connection is strong if a_ij / cut[i] ≥ 1; cut has the sign opposite to the diagonal's.
	cut := make([]float64, m.Rows)
	strong := func(i int, v float64) bool {
		if cut[i] < 0 {
			return v <= cut[i]
		}
		return v >= cut[i]
	}
	ptr := d.offsets(m.Rows, func(i int) int {
		col, val := a.row(i)
		var diagonal, sum, lowest, highest float64
		for k, v := range val {
			sum += v
			switch {
			case int(col[k]) == i:
				diagonal = v
			case v < lowest:
				lowest = v
			case v > highest:
				highest = v
			}
		}
		largest := -lowest
		if diagonal < 0 {
			largest, sum = highest, -sum
		}
		cut[i] = math.Inf(1)
		if diagonal != 0 && largest > 0 && sum <= dominance*math.Abs(diagonal) {
			cut[i] = math.Copysign(max(threshold*largest, math.SmallestNonzeroFloat64), -diagonal)
		}
		n := 0
		for k, v := range val {
			if int(col[k]) == i || strong(i, v) {
				n++
			}
		}
		return n
	})
	if int(view[int32](d, ptr)[m.Rows]) == m.NNZ() {
		d.Free(ptr)
		return m
	}
	m.Ptr = ptr
	result, s := d.entries(m)
	d.team.rows(m.Rows, func(i int) {
		col, val := a.row(i)
		at, self, weak := s.ptr[i], int32(-1), 0.0
		for k, j := range col {
			if int(j) == i {
				self = at
			} else if !strong(i, val[k]) {
				weak += val[k]
				continue
			}
			s.col[at], s.val[at] = j, val[k]
			at++
		}
		if self >= 0 {
			s.val[self] += weak
		}
	})
	return result
}

func (d *Device) CountDependents(counts backend.Buffer, m backend.Matrix) {
	s, count := d.csr(m), view[int32](d, counts)
	for i := range m.Rows { // one thread outruns several that add atomically
		for _, j := range s.col[s.ptr[i]:s.ptr[i+1]] {
			if int(j) != i {
				count[j]++
			}
		}
	}
}

func (d *Device) Prioritise(keys backend.Buffer, m backend.Matrix, counts backend.Buffer, first int64, dropIdle bool) {
	s, key, count := d.csr(m), view[int32](d, keys), view[int32](d, counts)
	d.team.rows(m.Rows, func(i int) {
		dependents := int32(0)
		if count != nil {
			dependents = count[i]
		}
		switch {
		case s.ptr[i+1]-s.ptr[i] <= 1:
			key[i] = backend.Isolated
		case dropIdle && dependents == 0:
			key[i] = backend.Fine
		default:
			key[i] = int32(backend.Priority(dependents, first+int64(i)))
		}
	})
}

// largestKey returns the largest key of row i and its connections.
func (a *csr) largestKey(keys []int32, i int) uint32 {
	largest := uint32(keys[i])
	for _, j := range a.col[a.ptr[i]:a.ptr[i+1]] {
		largest = max(largest, uint32(keys[j]))
	}
	return largest
}

func (d *Device) Spread(seenKeys, keys backend.Buffer, m backend.Matrix, fresh bool) {
	s, seen, key := d.csr(m), view[int32](d, seenKeys), view[int32](d, keys)
	d.team.each(m.Rows, rowGrain, func(lo, hi, _ int) {
		for i := lo; i < hi; i++ {
			if fresh || backend.Undecided(uint32(seen[i])) {
				seen[i] = int32(s.largestKey(key, i))
			}
		}
	})
}

func (d *Device) Decide(nextKeys, keys, seenKeys backend.Buffer, m backend.Matrix, pending backend.Buffer, round int) {
	s, next, key, seen := d.csr(m), view[int32](d, nextKeys), view[int32](d, keys), view[int32](d, seenKeys)
	flag := view[int32](d, pending)
	d.team.each(m.Rows, rowGrain, func(lo, hi, _ int) {
		waiting := false
		for i := lo; i < hi; i++ {
			own := uint32(key[i])
			if backend.Undecided(own) {
				switch largest := s.largestKey(seen, i); {
				case largest >= backend.Coarse:
					own = backend.Fine
				case largest <= own:
					own |= backend.Coarse
				default:
					waiting = true
				}
			}
			next[i] = int32(own)
		}
		if waiting {
			atomic.StoreInt32(&flag[0], int32(round))
		}
	})
}

func (d *Device) Inject(keys backend.Buffer, rows int) backend.Matrix {
	key := view[int32](d, keys)
	result, p := d.shape(backend.Matrix{Rows: rows, BR: 1, BC: 1}, func(i int) int { return int(uint32(key[i]) >> 31) })
	result.Cols = result.NNZ()
	for k := range p.col {
		p.col[k], p.val[k] = int32(k), 1
	}
	return result
}

func (d *Device) Weigh(w backend.Weighing, m backend.Matrix) (scales, selves backend.Buffer) {
	s, key := d.csr(m), view[int32](d, w.Keys)
	shares, next := view[float32](d, w.Share), view[float32](d, w.NextShare)
	share := func(j int32) float64 {
		if shares != nil {
			return float64(shares[j])
		}
		if key[j] < 0 || key[j] == backend.Isolated && w.Rule != backend.Join {
			return 1
		}
		return 0
	}
	scales, scale := fresh[float64](d, m.Rows)
	selves, self := fresh[float64](d, m.Rows)
	d.team.rows(m.Rows, func(i int) {
		own := share(int32(i))
		if key[i] != backend.Fine || w.Settle && own > 0 {
			scale[i], self[i], next[i] = 0, 1, float32(own)
			return
		}
		var diagonal, all, reached, unreached float64
		col, val := s.row(i)
		for k, j := range col {
			if int(j) == i {
				diagonal = val[k]
				continue
			}
			m := share(j)
			all, reached = all+val[k], reached+val[k]*m
			if m == 0 {
				unreached++
			}
		}
		weight, newShare := weigh(w.Rule, diagonal, all, reached, unreached)
		scale[i], self[i], next[i] = weight, 0, float32(newShare)
	})
	return scales, selves
}

// weigh applies a rule. Where the row is far from dominant, its weights' sum is held to 2.
func weigh(rule backend.Rule, diagonal, all, reached, unreached float64) (scale, share float64) {
	if reached == 0 {
		return 0, 0
	}
	excess := -(diagonal + all) / all // relative to the connections, so free of their sign
	switch rule {
	case backend.Join:
		return 1 / reached, 1
	case backend.Stretch:
		return 1 / (reached * max(1+excess, 0.5)), 1
	}
	total := reached
	if rule == backend.Reserve && unreached > 0 {
		total += (all - reached) / unreached
	}
	return 1 / (total * max(1+excess*all/total, 0.5)), reached / total
}

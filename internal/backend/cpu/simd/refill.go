package simd

import (
	"math"

	"github.com/amgsrv/amgsrv/internal/backend"
)

// Refiller gives whole slices of a scalar matrix new values; see backend.Refilling. From the start of each row, as
// many Values must be readable as the longest row of its slice has. No Slack is needed.
type Refiller struct {
	Start, Offsets []int32   // of the slices, and of their rows in Values
	Values         []float64 // if nil, Val is only measured, and Sizes is set
	Scale          float64
	Val            []float64
	Narrow         []float32 // may be nil

	// These have an element for each row. Decline receives 1 / q. Weights and Sums may be nil.
	Sizes, Decline, Weights []float64
	Sums                    []float32
	// Each field of a backend.Drift, in four parts. In the place of the largest q is the least 1 / q.
	Parts [backend.DriftFields][4]float64
}

// Row is the sums over a row's entries: of a, |a| and a |a|, and the largest |a|.
type Row struct{ Sum, Size, Sign, Largest float64 }

// Add takes an entry.
func (r Row) Add(v float64) Row {
	size := math.Abs(v)
	if size > r.Largest {
		r.Largest = size
	}
	return Row{r.Sum + v, r.Size + size, r.Sign + v*size, r.Largest}
}

// Begin readies Parts.
func (r *Refiller) Begin() {
	r.Parts = [backend.DriftFields][4]float64{backend.DriftGrowth: {math.Inf(1), math.Inf(1), math.Inf(1), math.Inf(1)}}
}

// Tally books the k-th scalar row.
func (r *Refiller) Tally(k int, row Row) {
	if sum := math.Abs(row.Sum); sum <= backend.BalancedWithin*row.Size {
		r.Parts[backend.DriftBalanced][0]++
	} else {
		r.Parts[backend.DriftDefect][0] += sum / row.Size
	}
	if row.Sign < 0 {
		r.Parts[backend.DriftNegative][0]++
	}
	if r.Sums != nil {
		r.Sums[k] = float32(row.Sum)
	}
	if r.Weights != nil {
		if r.Weights[k] = 1; row.Largest > 0 {
			r.Weights[k] = 1 / row.Largest
		}
	}
}

// Compare books the size of the i-th row of blocks.
func (r *Refiller) Compare(i int, size float64) {
	ratio := 1.0
	if r.Sizes[i] != size {
		ratio = r.Sizes[i] / size
	}
	d, t := 1-2/(1+ratio), &r.Parts
	r.Decline[i], t[backend.DriftSquares][0] = ratio, t[backend.DriftSquares][0]+d*d
	t[backend.DriftGrowth][0], t[backend.DriftDecline][0] = min(t[backend.DriftGrowth][0], ratio), max(t[backend.DriftDecline][0], ratio)
}

// Drift returns that of the rows since Begin.
func (r *Refiller) Drift() (drift backend.Drift) {
	for k := range r.Parts[0] {
		var part backend.Drift
		for f := range part {
			part[f] = r.Parts[f][k]
		}
		part[backend.DriftGrowth] = 1 / part[backend.DriftGrowth]
		drift.Merge(part)
	}
	return drift
}

func refill(r *Refiller) {
	for i := range (len(r.Start) - 1) * Lanes {
		var row Row
		for k, at := 0, int(r.Start[i/Lanes])+i%Lanes; at < int(r.Start[i/Lanes+1]); k, at = k+1, at+Lanes {
			if r.Values != nil && k < int(r.Offsets[i+1]-r.Offsets[i]) {
				r.Val[at] = r.Scale * r.Values[int(r.Offsets[i])+k]
			}
			if row = row.Add(r.Val[at]); r.Narrow != nil {
				r.Narrow[at] = float32(r.Val[at])
			}
		}
		if r.Tally(i, row); r.Values == nil {
			r.Sizes[i] = row.Size
		}
		r.Compare(i, row.Size)
	}
}

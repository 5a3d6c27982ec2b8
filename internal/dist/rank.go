package dist

import (
	"math"
	"slices"

	"github.com/amgsrv/amgsrv/internal/backend"
)

// Rank is one partition: a device that computes and a communicator that moves data.
type Rank struct {
	Dev  backend.Device
	Comm Comm
	// Traffic counts the vectors' bytes and messages that this rank has sent.
	Traffic  *Traffic
	lockstep *lockstep
	line     *Line
}

// Traffic is an amount of communication.
type Traffic struct{ Bytes, Messages int64 }

// NewRank pairs a device with a communicator.
func NewRank(dev backend.Device, comm Comm) Rank {
	return Rank{Dev: dev, Comm: comm, Traffic: &Traffic{}, lockstep: &lockstep{joint: map[[MaxTogether]*program]backend.Program{}}}
}

// Alone returns the rank cut off from the others, for work that each repeats.
func (r Rank) Alone() Rank {
	r.Comm = Self{}
	return r
}

// Distributed reports whether there are other ranks.
func (r Rank) Distributed() bool { return r.Comm.Size() > 1 }

// Layout gives each rank a range of global numbers: rank k owns [l[k], l[k+1]).
type Layout []int64

// Total returns the count over all ranks.
func (l Layout) Total() int64 { return l[len(l)-1] }

// times returns the layout of the numbers' parts, where each has size.
func (l Layout) times(size int64) Layout {
	parts := make(Layout, len(l))
	for k, start := range l {
		parts[k] = start * size
	}
	return parts
}

// Layout returns the layout in which this rank owns count numbers.
func (r Rank) Layout(count int) Layout {
	l := Layout{0}
	for _, n := range AllGather(r, []int64{int64(count)}) {
		l = append(l, l.Total()+n[0])
	}
	return l
}

// Range returns this rank's part of a layout.
func (r Rank) Range(l Layout) (lo, hi int64) { return l[r.Comm.Rank()], l[r.Comm.Rank()+1] }

// AllGather returns every rank's values.
func AllGather[T backend.Element](r Rank, values []T) [][]T {
	var all [][]T
	for _, message := range r.Comm.AllGather(backend.AsBytes(values)) {
		all = append(all, backend.FromBytes[T](message))
	}
	return all
}

// SumHost returns the sums of values over the ranks. They are added in the order of the ranks,
// so all get the same bits.
func SumHost[T float64 | int64](r Rank, values ...T) []T {
	sums := make([]T, len(values))
	for _, part := range AllGather(r, values) {
		for k, v := range part {
			sums[k] += v
		}
	}
	return sums
}

// Any reports whether the condition holds on some rank.
func (r Rank) Any(condition bool) bool {
	if !r.Distributed() {
		return condition
	}
	if condition {
		return SumHost[int64](r, 1)[0] > 0
	}
	return SumHost[int64](r, 0)[0] > 0
}

// Sum completes inner products by adding the other ranks' shares. It can be recorded.
func (r Rank) Sum(dots backend.Dots) {
	if dots.Out.Len == 0 || !r.Distributed() {
		return
	}
	onHost := func() {
		r.Dev.Upload(dots.Out, backend.AsBytes(SumHost(r, backend.Get[float64](r.Dev, dots.Out)...)))
	}
	if link := r.link(); link != nil {
		link.Sum(dots.Out, onHost)
	} else {
		r.Dev.Cut(onHost)
	}
}

// Total waits for the sum of the ranks' shares of one number. For the host alone, that is quicker than Sum.
func (r Rank) Total(share backend.Buffer) float64 {
	return SumHost(r, backend.Get[float64](r.Dev, share)...)[0]
}

// Length waits for ‖x‖₂ over all ranks. It overwrites the one number of scratch.
func (r Rank) Length(x, scratch backend.Buffer) float64 {
	r.Alone().Dot(x, backend.Dot(scratch, x))
	return math.Sqrt(r.Total(scratch))
}

// Combine is the device's, with its inner products taken over all ranks.
func (r Rank) Combine(c backend.Combination, dots backend.Dots) {
	c.Dots = dots
	r.Dev.Combine(c)
	r.Sum(dots)
}

// Dot takes inner products of x over all ranks.
func (r Rank) Dot(x backend.Buffer, dots backend.Dots) { r.Combine(backend.Inner(x, dots), dots) }

// ScaleRows is the device's, with its inner products taken over all ranks.
func (r Rank) ScaleRows(y backend.Buffer, alpha float64, d backend.Buffer, size int, x backend.Buffer, dots backend.Dots) {
	r.Dev.ScaleRows(y, alpha, d, size, x, dots)
	r.Sum(dots)
}

// Whole returns all ranks' parts of a float64 vector, joined, on the host.
func (r Rank) Whole(part backend.Buffer) []float64 {
	return slices.Concat(AllGather(r, backend.Get[float64](r.Dev, part))...)
}

// Share completes a vector of which each rank has computed its own range. It can be recorded.
func (r Rank) Share(v backend.Buffer, l Layout, width int) {
	out, in := r.sharing(v, l, width)
	r.swap(out, in, func() {})
}

// sharing returns the transfers of Share.
func (r Rank) sharing(v backend.Buffer, l Layout, width int) (out, in []transfer) {
	part := func(k int) backend.Buffer { return v.Slice(int(l[k])*width, int(l[k+1])*width) }
	own := part(r.Comm.Rank())
	for peer := range r.Comm.Size() {
		if peer == r.Comm.Rank() {
			continue
		}
		if own.Len > 0 {
			out = append(out, transfer{Peer: peer, Buffer: own})
		}
		if part(peer).Len > 0 {
			in = append(in, transfer{Peer: peer, Buffer: part(peer)})
		}
	}
	return out, in
}

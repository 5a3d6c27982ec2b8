package dist

import (
	"slices"

	"github.com/amgsrv/amgsrv/internal/backend"
)

// route splits a list among peers: peer[k] has the items [start[k], start[k+1]).
type route struct{ peer, start []int }

func (t *route) add(peer, count int) {
	if t.start == nil {
		t.start = []int{0}
	}
	t.peer, t.start = append(t.peer, peer), append(t.start, t.start[len(t.peer)]+count)
}

// over cuts a buffer of items of the given width along the route.
func (t route) over(b backend.Buffer, width int) []transfer {
	buffers := make([]transfer, len(t.peer))
	for k, peer := range t.peer {
		buffers[k] = transfer{Peer: peer, Buffer: b.Slice(t.start[k]*width, t.start[k+1]*width)}
	}
	return buffers
}

// halo is the plan by which a rank gets the values of its ghosts.
type halo struct {
	Rank
	owned, ghosts int
	in, out       route   // over the ghosts; over wanted
	wanted        []int32 // the owned numbers that peers hold as ghosts
}

func newHalo(r Rank, l Layout, ghosts []int64) *halo {
	lo, hi := r.Range(l)
	h := &halo{Rank: r, owned: int(hi - lo), ghosts: len(ghosts)}
	if !r.Distributed() {
		return h
	}
	var requests [][]byte
	for peer := range r.Comm.Size() {
		n, _ := slices.BinarySearch(ghosts, l[peer+1])
		if n == 0 {
			continue
		}
		local := make([]int32, n)
		for k, g := range ghosts[:n] {
			local[k] = int32(g - l[peer])
		}
		h.in.add(peer, n)
		requests, ghosts = append(requests, backend.AsBytes(local)), ghosts[n:]
	}
	sources := make([]int32, len(h.in.peer))
	for k, peer := range h.in.peer {
		sources[k] = int32(peer)
	}
	var askers []int
	for peer, theirs := range AllGather(r, sources) {
		if slices.Contains(theirs, int32(r.Comm.Rank())) {
			askers = append(askers, peer)
		}
	}
	var lists [][]int32
	for k, request := range r.Comm.Exchange(h.in.peer, requests, askers) {
		h.out.add(askers[k], len(request)/4)
		lists = append(lists, backend.FromBytes[int32](request))
	}
	h.wanted = slices.Concat(lists...)
	return h
}

// Exchanger fills the ghosts of vectors with a fixed number of values per row.
type Exchanger struct {
	*halo
	width         int
	index, outbox backend.Buffer
}

func (h *halo) exchanger(width int) *Exchanger {
	e := &Exchanger{halo: h, width: width}
	if len(h.wanted) > 0 {
		e.index, e.outbox = backend.Put(h.Dev, h.wanted), h.Dev.Alloc(backend.Float64, len(h.wanted)*width)
	}
	return e
}

// Free releases the exchanger's buffers.
func (e *Exchanger) Free() { e.Dev.Free(e.index, e.outbox) }

func (e *Exchanger) active() bool { return e.ghosts+len(e.wanted) > 0 }

// sides returns where v's values for the peers are packed, and its ghosts.
func (e *Exchanger) sides(v backend.Buffer) (outbox, ghosts backend.Buffer) {
	outbox = e.outbox
	outbox.Kind = v.Kind
	return outbox, v.Slice(e.owned*e.width, (e.owned+e.ghosts)*e.width)
}

// Fill fetches the ghosts of v from their owners. It can be recorded.
func (e *Exchanger) Fill(v backend.Buffer) { e.fillDuring(v, func() {}) }

func (e *Exchanger) fillDuring(v backend.Buffer, overlap func()) {
	if !e.active() {
		overlap()
		return
	}
	out, in := e.transfers(v)
	e.swap(out, in, overlap)
}

// Relay is a cheaper Fill, for a chain of them. v must stay as it is until the next of the chain has been made,
// or until all ranks have waited for their devices. A peer's next parcel then shows that it has read this one.
// It cannot be recorded.
func (e *Exchanger) Relay(v backend.Buffer) {
	if !e.reachable() || !e.active() {
		e.Fill(v)
		return
	}
	out, in := e.transfers(v)
	e.Traffic.add(out, 1)
	start, finish := e.betweenDevices(out, in, true)
	start()
	finish()
}

// transfers returns those of a Fill. It packs the values for peers that cannot pick them from v.
func (e *Exchanger) transfers(v backend.Buffer) (out, in []transfer) {
	outbox, ghosts := e.sides(v)
	out = e.out.over(outbox, e.width)
	if e.reachable() {
		for k, index := range e.out.over(e.index, 1) {
			out[k].Buffer, out[k].Picks = v, backend.Picks{Index: index.Buffer, Width: e.width}
		}
	} else if outbox.Len > 0 {
		e.Dev.Gather(outbox, v, e.index, e.width)
	}
	return out, e.in.over(ghosts, e.width)
}

// AddBack adds the ghosts of a vector of counts to their owners' entries.
func (e *Exchanger) AddBack(counts backend.Buffer) {
	inbox, ghosts := e.sides(counts)
	e.swap(e.in.over(ghosts, 1), e.out.over(inbox, 1), func() {})
	if inbox.Len > 0 {
		e.Dev.ScatterAdd(counts, inbox, e.index)
	}
}

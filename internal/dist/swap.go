package dist

import (
	"slices"

	"github.com/amgsrv/amgsrv/internal/backend"
)

type transfer = backend.Transfer

// swap sends and receives device buffers while the work that overlap queues runs.
// Afterwards the queue may use or overwrite all of them. It can be recorded.
func (r Rank) swap(out, in []transfer, overlap func()) {
	if len(out)+len(in) == 0 {
		overlap()
		return
	}
	start, finish := r.throughHost(out, in)
	if r.direct() {
		start, finish = r.betweenDevices(out, in, false)
	}
	count := func() { r.Traffic.add(out, 1) }
	s := &backend.Swap{Out: out, In: in, Start: func() { count(); start() }, Finish: finish, Count: count}
	if link := r.link(); link != nil {
		link.Swap(s, overlap)
		return
	}
	r.Dev.Cut(s.Start)
	overlap()
	r.Dev.Cut(s.Finish)
}

// direct reports whether the ranks' devices copy from each other.
func (r Rank) direct() bool {
	m, ok := r.Comm.(member)
	return ok && m.direct
}

// reachable reports whether their kernels can also read each other's memory.
func (r Rank) reachable() bool { return r.direct() && r.Linked() && r.link().Direct() }

// announce is Exchange for messages that describe the buffers out, of which each peer gets the given number.
// deliver then moves those, to the places that the receivers have made. Where the hosts must
// carry them anyway, they travel with the messages, which saves a round trip.
func (r Rank) announce(to []int, messages [][]byte, from []int, out []transfer, each int) (received [][]byte, deliver func(in []transfer)) {
	if r.direct() || r.link() != nil {
		return r.Comm.Exchange(to, messages, from), func(in []transfer) { r.send(out, in) }
	}
	r.Traffic.add(out, 1)
	senders := slices.Clone(from)
	for _, peer := range from {
		senders = append(senders, slices.Repeat([]int{peer}, each)...)
	}
	all := r.Comm.Exchange(slices.Concat(to, peers(out)), slices.Concat(messages, r.download(out)), senders)
	return slices.Clone(all[:len(from)]), func(in []transfer) {
		r.upload(in, all[len(from):])
		clear(all)
	}
}

// send is swap for the long buffers of a setup. It cannot be recorded.
func (r Rank) send(out, in []transfer) {
	if link := r.link(); link != nil {
		r.Traffic.add(out, 1)
		out, in = link.Send(out, in)
		r.Traffic.add(out, -1) // swap counts those
	}
	r.swap(out, in, func() {})
}

func (t *Traffic) add(sent []transfer, times int64) {
	for _, s := range sent {
		t.Bytes += times * int64(s.Bytes(s.Buffer))
		t.Messages += times
	}
}

// betweenDevices lets each receiver copy from its senders. The hosts pass only tickets, and
// never wait for a device. With relayed, peers that both send and receive pass no receipts; see Exchanger.Relay.
func (r Rank) betweenDevices(out, in []transfer, relayed bool) (start, finish func()) {
	m := r.Comm.(member)
	receipted := func(list, opposite []transfer) []transfer {
		if !relayed {
			return list
		}
		return slices.DeleteFunc(slices.Clone(list), func(t transfer) bool { return slices.Contains(peers(opposite), t.Peer) })
	}
	senders, receivers := receipted(in, out), receipted(out, in)
	var ready backend.Ticket
	parcels := make([]backend.Parcel, len(in))
	start = func() {
		ready = r.Dev.Ticket()
		for _, t := range out {
			m.put(t.Peer, backend.Parcel{Src: t.Buffer, Ready: ready, Direct: r.reachable(), Picks: t.Picks})
		}
	}
	finish = func() {
		for k, t := range in {
			parcels[k] = m.take(t.Peer).(backend.Parcel)
			parcels[k].Dst = t.Buffer
		}
		if len(in) > 0 {
			done := r.Dev.Collect(ready, parcels)
			for _, t := range senders {
				m.put(t.Peer, done)
			}
		}
		for k, t := range receivers {
			if done := m.take(t.Peer); k == 0 || t.Peer != receivers[k-1].Peer {
				r.Dev.Await(done)
			}
		}
	}
	return start, finish
}

func (r Rank) throughHost(out, in []transfer) (start, finish func()) {
	var messages [][]byte
	start = func() { messages = r.download(out) }
	finish = func() { r.upload(in, r.Comm.Exchange(peers(out), messages, peers(in))) }
	return start, finish
}

func (r Rank) download(out []transfer) [][]byte {
	messages := make([][]byte, len(out))
	for k, t := range out {
		messages[k] = backend.AsBytes(make([]int64, (t.Buffer.Bytes()+7)/8))[:t.Buffer.Bytes()]
		r.Dev.Download(messages[k], t.Buffer)
	}
	return messages
}

func (r Rank) upload(in []transfer, messages [][]byte) {
	for k, message := range messages {
		r.Dev.Upload(in[k].Buffer, message)
	}
}

func peers(buffers []transfer) []int {
	ranks := make([]int, len(buffers))
	for k, t := range buffers {
		ranks[k] = t.Peer
	}
	return ranks
}

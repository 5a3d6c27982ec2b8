package gpurt

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/gpurt/cuda"
	"github.com/amgsrv/amgsrv/internal/gpurt/nccl"
)

const (
	sumsAtOnce    = 256              // longer sums go in pieces
	startPatience = 2 * time.Minute  // for NCCL's start and its trial
	abortPatience = 10 * time.Second // a lost GPU may never let go of its graphs
)

// SendFrom is the size of a transfer from which NCCL is expected to beat the host outside a graph.
// Only tests change it.
var SendFrom = 256 << 10

// remote links the queues of several processes through NCCL. Each captures its program as a graph.
// No call returns with NCCL's work unfinished, so nothing else can come to wait for another rank's GPU.
type remote struct {
	*link
	comm       *nccl.Comm
	main, side cuda.Stream // only for captures
	event      cuda.Event
	shares     cuda.Pointer // of the sum at hand, outside the arena
	trialEnds  time.Time    // zero once it has
}

// LinkProcesses links the queues of several processes.
func (q *Queue) LinkProcesses(r backend.Ranks) (backend.Link, error) {
	l := &remote{trialEnds: time.Now().Add(startPatience)}
	l.link = q.newLink(l, r, backend.Route{Name: backend.NCCLRoute})
	defer func() {
		if !l.trialEnds.IsZero() {
			l.Close()
		}
	}()
	if err := l.start(); err != nil {
		return nil, fmt.Errorf("NCCL did not start: %w", err)
	}
	if err := l.try(neighbours(r)); err != nil {
		return nil, fmt.Errorf("NCCL failed its test: %w", err)
	}
	l.trialEnds = time.Time{}
	return l, nil
}

func (l *remote) start() error {
	var library *nccl.Library
	var id nccl.ID
	err := l.together(l.ranks.AllGather, func(*vigil) (err error) {
		if l.q.ctx.own {
			return errors.New("it needs the GPU's primary context")
		}
		if library, err = nccl.Load(); err != nil {
			return err
		}
		d := l.q.d
		var errs [4]error
		l.main, errs[0] = d.CreateStream(false)
		l.side, errs[1] = d.CreateStream(true)
		l.event, errs[2] = d.CreateEvent(false)
		l.shares, errs[3] = d.Alloc(8 * sumsAtOnce * l.ranks.Size())
		return errors.Join(errs[:]...)
	})
	if err == nil { // only now, since an id opens a socket that waits for all ranks
		err = l.together(l.ranks.AllGather, func(*vigil) (err error) {
			if l.ranks.Rank() == 0 {
				id, err = library.NewID()
			}
			return err
		})
	}
	if err != nil {
		return err
	}
	l.route.Why = "NCCL " + library.Version() + " passed its test"
	copy(backend.AsBytes(id.Words[:]), l.ranks.AllGather(backend.AsBytes(id.Words[:]))[0])
	return l.together(l.ranks.AllGather, func(v *vigil) (err error) {
		if l.comm, err = library.Start(id, l.ranks.Rank(), l.ranks.Size()); err != nil {
			return err
		}
		return v.await(l.comm.Ready)
	})
}

// together takes a step with other ranks. Unless all succeed, it closes the link, which stops NCCL's kernels.
func (l *remote) together(roll func([]byte) [][]byte, step func(*vigil) error) error {
	v, succeeded := &vigil{link: l.link, roll: roll, deadline: l.trialEnds}, false
	defer func() {
		if !succeeded {
			l.Close()
		}
	}()
	err := v.keep(func() error { return step(v) })
	succeeded = err == nil
	return err
}

func (l *remote) replay(p *program, state readiness) error {
	// NCCL wants the ranks' graphs to come from one capture, so they make them anew together.
	for _, theirs := range l.ranks.AllGather([]byte{byte(state)}) {
		state = max(state, readiness(theirs[0]))
	}
	if err := state.refusal(); err != nil {
		return err
	}
	if state == stale {
		p.dropWhole()
		p.whole = &whole{q: l.q}
		err := l.together(l.ranks.AllGather, func(v *vigil) (err error) {
			p.whole.graph, err = l.q.d.Capture(l.main, func() error { return l.issue(p, v) })
			return err
		})
		if err != nil {
			return fmt.Errorf("NCCL's work could not be made a graph: %w", err)
		}
	}
	err := l.together(l.ranks.AllGather, func(v *vigil) error {
		if err := l.q.d.LaunchGraph(p.whole.graph, l.q.stream); err != nil {
			return err
		}
		return v.await(l.finished)
	})
	if err != nil && l.trialEnds.IsZero() { // the program has run in part
		backend.Failf("NCCL failed: %w", err)
	}
	return err
}

// finished reports whether the queue's work is done, or how NCCL has failed.
func (l *remote) finished() (bool, error) {
	idle, err := l.q.d.Idle(l.q.stream)
	if err == nil {
		_, err = l.comm.Ready()
	}
	return idle, err
}

// issue puts a program in the link's streams. A swap runs in the second, beside what follows its start.
func (l *remote) issue(p *program, v *vigil) error {
	d := l.q.d
	follow := func(s, other cuda.Stream) error { return errors.Join(d.Record(l.event, other), d.Wait(s, l.event)) }
	for _, r := range p.runs {
		var err error
		for i := 0; i < len(r.operations) && err == nil; i++ {
			err = r.operations[i].queueIn(d, l.main)
		}
		switch e := r.exchange; {
		case e == nil || err != nil:
		case e.starts != nil:
			if err = follow(l.side, l.main); err == nil {
				err = l.swap(e.starts.Out, e.starts.In, l.side, v)
			}
		case e.finishes != nil:
			err = follow(l.main, l.side)
		default:
			err = l.sum(e.sum, v)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *remote) swap(out, in []backend.Transfer, s cuda.Stream, v *vigil) error {
	messages := func(transfers []backend.Transfer) (list []nccl.Message) {
		for _, t := range transfers {
			if t.Buffer.Len > 0 {
				list = append(list, nccl.Message{Peer: t.Peer, Bytes: t.Buffer.Bytes(), Address: address(t.Buffer)})
			}
		}
		return list
	}
	if err := l.comm.Swap(messages(out), messages(in), s); err != nil {
		return err
	}
	return v.await(l.comm.Ready)
}

// sum gathers the shares and adds them itself, because NCCL's own sums have an order of their own.
func (l *remote) sum(values backend.Buffer, v *vigil) (err error) {
	for at := 0; at < values.Len && err == nil; at += sumsAtOnce {
		piece := values.Slice(at, min(at+sumsAtOnce, values.Len))
		if err = l.comm.AllGather(l.shares, address(piece), piece.Bytes(), l.main); err == nil {
			err = v.await(l.comm.Ready)
		}
		if err == nil {
			err = l.q.d.Launch(elementwise(l.addShares, address(piece), l.shares, piece.Len, uint64(l.ranks.Size())), l.main)
		}
	}
	return err
}

// Send makes the large transfers.
func (l *remote) Send(out, in []backend.Transfer) (outLeft, inLeft []backend.Transfer) {
	l.q.eager("Send")
	var peers []int
	split := func(all []backend.Transfer) (large, small []backend.Transfer) {
		for _, t := range all {
			if l.closed || t.Buffer.Bytes() < SendFrom {
				small = append(small, t)
				continue
			}
			l.q.use(t.Buffer)
			large, peers = append(large, t), append(peers, t.Peer)
		}
		return large, small
	}
	out, outLeft = split(out)
	in, inLeft = split(in)
	if slices.Sort(peers); len(peers) == 0 {
		return outLeft, inLeft
	}
	err := l.together(rollOf(l.ranks, slices.Compact(peers)), func(v *vigil) error {
		if err := l.swap(out, in, l.q.stream, v); err != nil {
			return err
		}
		return v.await(l.finished)
	})
	if err != nil {
		backend.Failf("NCCL failed: %w", err)
	}
	return outLeft, inLeft
}

// Close aborts the communicator, since to destroy it in good order would wait for the other ranks.
func (l *remote) Close() {
	if l.closed {
		return
	}
	q, aborted := l.q, make(chan struct{})
	q.ctx.retain()
	go func() { // it waits for the graphs, which may wait for it
		_ = q.ctx.within(func() error {
			if l.comm != nil {
				l.comm.Abort()
			}
			return nil
		})
		q.ctx.release()
		close(aborted)
	}()
	_ = q.attach(func() error {
		l.abandon()
		select {
		case <-aborted:
		case <-time.After(abortPatience):
		}
		_ = q.drain()
		for _, s := range []cuda.Stream{l.main, l.side} {
			if s != 0 {
				_ = q.d.DestroyStream(s)
			}
		}
		if l.event != 0 {
			_ = q.d.DestroyEvent(l.event)
		}
		if l.shares != 0 {
			_ = q.d.Free(l.shares)
		}
		return nil
	})
}

func (*remote) Direct() bool { return false }

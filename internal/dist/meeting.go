package dist

import (
	"sync/atomic"

	"github.com/amgsrv/amgsrv/internal/backend"
)

// meeting is one call of meet by all ranks of a group.
type meeting struct {
	items   []any
	arrived int
	result  any
	failure error
	over    atomic.Bool
	ended   chan struct{}
}

// meet takes an item from every rank, and gives each the result of act, which the last to arrive calls.
// act may use all ranks' devices: no rank leaves while it runs, and one that an abort makes leave
// either has the result or knows that act will never run.
func (m member) meet(item any, act func(items []any) any) any {
	now := m.arrive(item, act)
	for spin := 0; spin < m.spins && !now.over.Load(); spin++ {
	}
	if !now.over.Load() { // or the lock, which the last to arrive still holds, would put this rank to sleep
		m.await(now)
	}
	if now.failure != nil {
		backend.Fail(now.failure)
	}
	return now.result
}

func (m member) await(now *meeting) {
	select {
	case <-now.ended:
	case <-m.aborted:
	}
	m.venue.Lock()
	defer m.venue.Unlock()
	if !now.over.Load() {
		backend.Fail(ErrAborted)
	}
}

func (m member) arrive(item any, act func(items []any) any) *meeting {
	m.venue.Lock()
	defer m.venue.Unlock()
	select {
	case <-m.aborted:
		backend.Fail(ErrAborted)
	default:
	}
	if m.next == nil {
		m.next = &meeting{items: make([]any, m.Size()), ended: make(chan struct{})}
	}
	now := m.next
	now.items[m.rank] = item
	if now.arrived++; now.arrived == m.Size() {
		now.failure = backend.Catch(func() { now.result = act(now.items) })
		m.next = nil
		close(now.ended)
		now.over.Store(true)
	}
	return now
}

package spin

import (
	"sync"
	"sync/atomic"
)

// Helpers runs the programs of a process's ranks side by side. Their goroutines linger briefly for the next.
type Helpers struct{ slots []atomic.Pointer[task] }

// task is one rank's part of a Run.
type task struct{ work, done func() }

// lingering is in the slot of a goroutine that polls it for a task.
var lingering = new(task)

// Run calls program for each of so many ranks, the first on the caller's goroutine, and waits for all.
func (h *Helpers) Run(ranks int, program func(rank int)) {
	var others sync.WaitGroup
	var left atomic.Int64
	polls := Polls(ranks)
	if len(h.slots) < ranks {
		h.slots = make([]atomic.Pointer[task], ranks)
	}
	others.Add(ranks - 1)
	left.Store(int64(ranks - 1))
	for k := 1; k < ranks; k++ {
		t := &task{func() { program(k) }, func() { others.Done(); left.Add(-1) }}
		if !h.slots[k].CompareAndSwap(lingering, t) {
			go serve(&h.slots[k], t, polls)
		}
	}
	program(0)
	for n := 0; n < polls && left.Load() > 0; n++ {
	}
	others.Wait()
}

func serve(slot *atomic.Pointer[task], t *task, polls int) {
	for t != lingering {
		t.work()
		slot.Store(lingering)
		t.done()
		for n := 0; n < polls && slot.Load() == lingering; n++ {
		}
		t = slot.Swap(nil)
	}
}

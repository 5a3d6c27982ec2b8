package cpu

import (
	"sync"
	"sync/atomic"

	"github.com/amgsrv/amgsrv/internal/backend"
)

// rowGrain is the rows in one chunk of work. Chunks do not depend on the number of threads,
// so neither do sums that are taken chunk by chunk.
const rowGrain = 1024

// team runs one job at a time on the calling goroutine and size − 1 workers.
type team struct {
	size    int
	wake    []chan *job // started on first need
	working sync.WaitGroup
}

// job is a loop over [0, n) in chunks. It can run many times, and allocates nothing when it does.
type job struct {
	n, grain int
	body     func(lo, hi, worker int)
	next     atomic.Int64
	failure  atomic.Pointer[error]
}

func newTeam(size int) *team { return &team{size: size} }

func chunks(n, grain int) int { return (n + grain - 1) / grain }

func (t *team) job(n, grain int, body func(lo, hi, worker int)) func() {
	j := &job{n: n, grain: grain, body: body}
	return func() { t.run(j) }
}

// each runs body over [0, n) now.
func (t *team) each(n, grain int, body func(lo, hi, worker int)) { t.job(n, grain, body)() }

// rows runs body for each i in [0, n) now.
func (t *team) rows(n int, body func(i int)) {
	t.each(n, rowGrain, func(lo, hi, _ int) {
		for i := lo; i < hi; i++ {
			body(i)
		}
	})
}

func (t *team) run(j *job) {
	j.next.Store(0)
	helpers := max(0, min(t.size, chunks(j.n, j.grain))-1)
	for len(t.wake) < helpers {
		wake := make(chan *job, 1)
		t.wake = append(t.wake, wake)
		go t.work(wake, len(t.wake))
	}
	t.working.Add(helpers)
	for _, wake := range t.wake[:helpers] {
		wake <- j
	}
	j.drain(0, helpers+1)
	t.working.Wait()
	if err := j.failure.Swap(nil); err != nil {
		backend.Fail(*err)
	}
}

func (t *team) work(wake chan *job, worker int) {
	for j := range wake {
		j.drain(worker, t.size)
		t.working.Done()
	}
}

// drain takes runs of chunks until none is left. Long runs keep a thread's reads sequential.
func (j *job) drain(worker, workers int) {
	err := backend.Catch(func() {
		run := j.grain * max(1, chunks(j.n, j.grain)/(8*workers))
		for {
			start := int(j.next.Add(int64(run))) - run
			if start >= j.n {
				return
			}
			for lo := start; lo < min(start+run, j.n); lo += j.grain {
				j.body(lo, min(lo+j.grain, j.n), worker)
			}
		}
	})
	if err != nil {
		j.failure.Store(new(err))
	}
}

func (t *team) stop() {
	for _, wake := range t.wake {
		close(wake)
	}
	t.wake = nil
}

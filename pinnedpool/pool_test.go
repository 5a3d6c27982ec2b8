package pinnedpool

import (
	"errors"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// heap is an allocator that refuses to hold more than its capacity.
type heap struct {
	t          *testing.T
	mu         sync.Mutex
	live       map[*byte]bool
	held, peak int
	capacity   int
}

var errFull = errors.New("full")

func newPool(t *testing.T, limit int64, capacity int) (*Pool, *heap) {
	h := &heap{t: t, live: map[*byte]bool{}, capacity: capacity}
	p := New(h)
	p.SetMax(limit)
	t.Cleanup(func() {
		p.Trim()
		if s := p.Stats(); h.held != 0 || s.HeldBytes != 0 || s.InUseBytes != 0 {
			t.Errorf("%d bytes are left: %+v", h.held, s)
		}
	})
	return p, h
}

func (h *heap) Alloc(bytes int) ([]byte, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.held+bytes > h.capacity {
		return nil, errFull
	}
	memory := make([]byte, bytes)
	h.live[&memory[0]] = true
	h.held += bytes
	h.peak = max(h.peak, h.held)
	return memory, nil
}

func (h *heap) Free(memory []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.live[&memory[0]] {
		h.t.Error("double free")
	}
	delete(h.live, &memory[0])
	h.held -= len(memory)
}

func get(t *testing.T, p *Pool, want, least, expect int) *Buffer {
	t.Helper()
	b, err := p.Get(want, least)
	if err != nil {
		t.Fatal(err)
	}
	if len(b.Bytes()) != expect {
		t.Errorf("asked for %d to %d bytes: got %d, want %d", least, want, len(b.Bytes()), expect)
	}
	return b
}

func TestGrowsAndReuses(t *testing.T) {
	p, h := newPool(t, -1, 1<<20)
	if s := p.Stats(); h.held != 0 || s.MaxBytes <= 0 {
		t.Errorf("at the start: %+v", s)
	}
	get(t, p, 1000, 1000, 1000).Release()
	get(t, p, 900, 900, 1000).Release()
	get(t, p, 100, 100, 100).Release()
	if s := p.Stats(); s.Allocations != 2 || s.Reuses != 1 || s.HeldBytes != 1100 || s.PeakBytes != 1100 {
		t.Errorf("%+v", s)
	}
}

func TestLimitAndRefusal(t *testing.T) {
	for want, bounds := range map[error][2]int{ErrLimit: {1000, 9999}, ErrRefused: {9999, 1000}} {
		p, h := newPool(t, int64(bounds[0]), bounds[1])
		get(t, p, 900, 900, 900).Release()
		a := get(t, p, 700, 700, 700) // the idle one makes way
		b := get(t, p, 800, 100, 200)
		if _, err := p.Get(800, 101); !errors.Is(err, want) || errors.Is(err, errFull) != errors.Is(want, ErrRefused) {
			t.Errorf("got %v, want %v", err, want)
		}
		p.SetMax(0)
		a.Release()
		b.Release()
		if _, err := p.Get(1, 1); !errors.Is(err, ErrLimit) || h.held != 0 || h.peak != 900 {
			t.Errorf("with a limit of 0: %v, %d bytes held, at most %d", err, h.held, h.peak)
		}
	}
}

func TestSharedBufferIsFreedOnceByItsLastUser(t *testing.T) {
	p, h := newPool(t, 1000, 1000)
	b := get(t, p, 600, 600, 600)
	b.Retain()
	b.Release()
	if freed := p.Trim(); freed != 0 || p.Stats().InUseBytes != 600 {
		t.Errorf("with one user left: freed %d, %+v", freed, p.Stats())
	}
	b.Release()
	if freed := p.Trim(); freed != 600 || h.held != 0 {
		t.Errorf("with none left: freed %d, %d held", freed, h.held)
	}
}

func TestShrinksWhenIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, _ := newPool(t, 1000, 1000)
		busy := get(t, p, 1, 1, 1)
		defer busy.Release()
		get(t, p, 100, 100, 100).Release()
		time.Sleep(idleTime / 2)
		get(t, p, 10, 10, 10).Release()
		for _, want := range []int64{11, 1} {
			time.Sleep(idleTime / 2)
			synctest.Wait()
			if held := p.Stats().HeldBytes; held != want {
				t.Errorf("holds %d bytes, want %d", held, want)
			}
		}
	})
}

func TestConcurrentUse(t *testing.T) {
	const limit = 3000
	p, h := newPool(t, limit, 1<<20)
	var group sync.WaitGroup
	for user := range byte(8) {
		group.Go(func() {
			random := rand.New(rand.NewPCG(uint64(user), 0))
			for i := range 1000 {
				b, err := p.Get(1+random.IntN(1000), 50)
				if err != nil {
					continue
				}
				b.Bytes()[0] = user
				if i%100 == 0 {
					p.Trim()
				}
				if b.Bytes()[0] != user {
					t.Error("two users got one buffer")
				}
				b.Release()
			}
		})
	}
	group.Wait()
	if s := p.Stats(); h.peak > limit || s.Reuses == 0 || s.HeldBytes != int64(h.held) {
		t.Errorf("the allocator held %d bytes, at most %d: %+v", h.held, h.peak, s)
	}
}

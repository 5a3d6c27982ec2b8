// Package spin lets the ranks of a process wait for each other without sleeping. Waking a thread can take
// 100 µs, as long as a GPU's iteration on a small system.
package spin

import (
	"runtime"
	"sync"
)

// Polls returns how often one of so many ranks reads a flag before it sleeps: for about a millisecond if cores are
// plenty, and less where polling would slow down the rank that is awaited.
func Polls(ranks int) int {
	switch cores := runtime.GOMAXPROCS(0) / ranks; {
	case cores >= 4:
		return 1 << 22
	case cores >= 2:
		return 1 << 18
	}
	return 0
}

// Mutex is a sync.Mutex that is held across calls to a driver, and so for longer than that one polls.
type Mutex struct{ sync.Mutex }

// Lock polls for some tens of microseconds before it sleeps.
func (m *Mutex) Lock() {
	for range 1 << 16 {
		if m.TryLock() {
			return
		}
	}
	m.Mutex.Lock()
}

// Package admission shares a service's memory out among uploads, solves and cached hierarchies.
//
// Memory is claimed in three ways. A Hold is memory in use that nobody can take back: an upload, or
// a matrix that is not on disk. A Ticket is a solve, which waits in a bounded queue until its
// estimate fits. A Cache is what tickets leave for later ones, evicted least recently used.
//
// The gate refuses whatever would make the holds plus any one waiting ticket exceed the capacity.
// So each ticket can start once those before it have ended, and nothing deadlocks.
package admission

import (
	"container/list"
	"errors"
	"fmt"
	"sync"
)

// The refusals that end by themselves.
var (
	ErrQueueFull = errors.New("the queue is full")
	ErrBusy      = errors.New("memory is taken by other work")
)

// TooLargeError means that a claim would not fit even if the gate were idle.
type TooLargeError struct{ Need, Max int64 }

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("needs %d bytes, and the most is %d", e.Need, e.Max)
}

// Size is bytes of host memory and of all GPUs' memory together.
type Size struct{ Host, Device int64 }

// Config sets up a gate.
type Config struct {
	Capacity Size
	Queue    int    // tickets that may wait in each lane
	Slots    [2]int // tickets that may run in each lane
}

// Lane separates small claims from large ones. Each lane has its own queue and slots, and large
// claims leave room for a small one in every small slot.
type Lane int

// The lanes.
const (
	Small Lane = iota
	Large
)

func (l Lane) String() string { return [...]string{"small", "large"}[l] }

// ledger counts bytes: the host's by lane.
type ledger struct {
	host   [2]int64
	device int64
}

// Gate admits work. It is safe for concurrent use.
type Gate struct {
	config  Config
	small   int64 // the largest small claim
	reserve int64 // host bytes that large claims leave alone

	mu        sync.Mutex
	held      ledger // holds
	busy      ledger // running tickets, with their caches
	cached    ledger // idle caches
	idle      list.List
	waiting   []*Ticket
	queued    [2]int
	running   [2]int
	evictions int64
}

// New returns an idle gate.
func New(c Config) *Gate {
	small := min(16<<20, c.Capacity.Host/int64(4*c.Slots[Small]))
	return &Gate{config: c, small: small, reserve: small * int64(c.Slots[Small])}
}

// Largest returns the most host memory that one claim can get.
func (g *Gate) Largest() int64 { return g.config.Capacity.Host - g.reserve }

func (g *Gate) lane(s Size) Lane {
	if max(s.Host, s.Device) <= g.small {
		return Small
	}
	return Large
}

func (g *Gate) entry(s Size) (l ledger) {
	l.host[g.lane(s)], l.device = s.Host, s.Device
	return l
}

func (l ledger) plus(m ledger) ledger {
	return ledger{[2]int64{l.host[0] + m.host[0], l.host[1] + m.host[1]}, l.device + m.device}
}

func (l ledger) minus(m ledger) ledger {
	return l.plus(ledger{[2]int64{-m.host[0], -m.host[1]}, -m.device})
}

func (l ledger) size() Size { return Size{l.host[Small] + l.host[Large], l.device} }

func (g *Gate) hostFits(l ledger) bool {
	return l.host[Large] <= g.Largest() && l.size().Host <= g.config.Capacity.Host
}

// fits tells whether a claim can join l. A small one never waits for device memory: the solver
// itself makes do when a GPU is full.
func (g *Gate) fits(l ledger, s Size) bool {
	l = l.plus(g.entry(s))
	return g.hostFits(l) && (g.lane(s) == Small || s.Device == 0 || l.device <= g.config.Capacity.Device)
}

// evict empties idle caches, oldest first, until all fits. The caller closes their values after unlocking.
func (g *Gate) evict() (victims []Value) {
	for e := g.idle.Front(); e != nil; {
		all := g.held.plus(g.busy).plus(g.cached)
		hostShort, deviceShort := !g.hostFits(all), all.device > g.config.Capacity.Device
		if !hostShort && !deviceShort {
			break
		}
		c := e.Value.(*Cache)
		e = e.Next()
		if hostShort && (all.size().Host > g.config.Capacity.Host || g.lane(c.size) == Large) || deviceShort && c.size.Device > 0 {
			victims = append(victims, g.take(c))
			g.evictions++
		}
	}
	return victims
}

func closeAll(values []Value) {
	for _, v := range values {
		if v != nil {
			v.Close()
		}
	}
}

// Stats is a gate's state at one moment.
type Stats struct {
	Queued, Running    [2]int // by lane
	Held, Busy, Cached Size
	Capacity           Size
	Evictions          int64
}

// Stats returns the present state.
func (g *Gate) Stats() Stats {
	g.mu.Lock()
	defer g.mu.Unlock()
	return Stats{g.queued, g.running, g.held.size(), g.busy.size(), g.cached.size(), g.config.Capacity, g.evictions}
}

package admission

import (
	"container/list"
	"context"
	"slices"
)

// Value is what a cache keeps.
type Value interface {
	Size() Size
	Close()
}

// Cache is a place for one costly value. Tickets for it run one at a time, in order of arrival.
// The zero value is empty.
type Cache struct {
	value   Value
	size    Size
	place   *list.Element // among the idle ones
	inUse   bool
	dropped bool
}

// Need describes a piece of work.
type Need struct {
	// Size is all that the work needs while it runs, its cache's value included.
	Size Size
	// Flexible says that the work will likely run in device memory alone, so that it may go ahead
	// with less host memory than Size.Host if there is no more in all.
	Flexible bool
	// Input is the memory that is held for the work already.
	Input int64
	// Cache may be nil.
	Cache *Cache
	// Promised work was accepted earlier, and enters even a full queue.
	Promised bool
}

// Ticket is a place in the queue, and then the right to run. It must be ended with Done.
type Ticket struct {
	// Value is the cache's content once Wait has succeeded, or nil. The holder may replace it.
	Value Value

	g       *Gate
	size    Size
	cache   *Cache
	start   chan struct{}
	started bool
	ended   bool
	victims []Value
}

// Enter queues work. It fails with ErrQueueFull, ErrBusy or a *TooLargeError.
func (g *Gate) Enter(n Need) (*Ticket, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	n.Size.Device = min(n.Size.Device, g.config.Capacity.Device) // the rest spills
	if n.Flexible && n.Size.Host+n.Input > g.Largest() {
		n.Size.Host = max(0, g.Largest()-g.held.size().Host) / 2
	}
	t := &Ticket{g: g, size: n.Size, cache: n.Cache, start: make(chan struct{})}
	switch lane := g.lane(t.size); {
	case n.Size.Host+n.Input > g.Largest():
		return nil, &TooLargeError{n.Size.Host + n.Input, g.Largest()}
	case !g.fits(g.held, t.size) && !n.Promised:
		return nil, ErrBusy
	case g.queued[lane] >= g.config.Queue && !n.Promised:
		return nil, ErrQueueFull
	default:
		g.queued[lane]++
	}
	g.waiting = append(g.waiting, t)
	g.dispatch()
	return t, nil
}

// Full tells whether the queue for work of this many bytes is full, before any of it is uploaded.
func (g *Gate) Full(bytes int64) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.queued[Large] >= g.config.Queue && (bytes > g.small || g.queued[Small] >= g.config.Queue)
}

// dispatch starts what can start. Within a lane, nothing overtakes a ticket that waits for memory.
func (g *Gate) dispatch() {
	var blocked [2]bool
	var passed []*Cache
	g.waiting = slices.DeleteFunc(g.waiting, func(t *Ticket) bool {
		lane := g.lane(t.size)
		if t.cache != nil && (t.cache.inUse || slices.Contains(passed, t.cache)) {
			return false
		}
		blocked[lane] = blocked[lane] || g.running[lane] >= g.config.Slots[lane] || !g.fits(g.held.plus(g.busy), t.size)
		if blocked[lane] {
			passed = append(passed, t.cache)
			return false
		}
		g.queued[lane]--
		g.running[lane]++
		g.busy = g.busy.plus(g.entry(t.size))
		if t.cache != nil {
			t.Value, t.cache.inUse = g.take(t.cache), true
		}
		t.victims, t.started = g.evict(), true
		close(t.start)
		return true
	})
}

// take empties a cache and returns its value.
func (g *Gate) take(c *Cache) Value {
	value := c.value
	if c.place != nil {
		g.idle.Remove(c.place)
		g.cached = g.cached.minus(g.entry(c.size))
	}
	c.value, c.size, c.place = nil, Size{}, nil
	return value
}

// Wait returns once the work may run, and what was evicted for it has been closed.
func (t *Ticket) Wait(ctx context.Context) error {
	select {
	case <-t.start:
		closeAll(t.victims)
		t.victims = nil
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Done ends the ticket, whether it ran or not. Value stays in the cache, or is closed
// if there is none. Later calls do nothing.
func (t *Ticket) Done() {
	g, c := t.g, t.cache
	g.mu.Lock()
	if t.ended {
		g.mu.Unlock()
		return
	}
	t.ended = true
	lane := g.lane(t.size)
	if !t.started {
		g.queued[lane]--
		g.waiting = slices.DeleteFunc(g.waiting, func(w *Ticket) bool { return w == t })
		g.dispatch()
		g.mu.Unlock()
		return
	}
	victims := t.victims
	if t.Value != nil && (c == nil || c.dropped) {
		g.mu.Unlock()
		t.Value.Close() // before its memory is promised to anyone else
		g.mu.Lock()
	} else if t.Value != nil {
		c.value, c.size, c.place = t.Value, t.Value.Size(), g.idle.PushBack(c)
		c.size.Device = min(c.size.Device, g.config.Capacity.Device)
		g.cached = g.cached.plus(g.entry(c.size))
	}
	if c != nil {
		c.inUse = false
	}
	t.Value, t.victims = nil, nil
	g.running[lane]--
	g.busy = g.busy.minus(g.entry(t.size))
	g.dispatch()
	victims = append(victims, g.evict()...)
	g.mu.Unlock()
	closeAll(victims)
}

// Resident tells whether the cache has a value, or a ticket is at work on one.
func (g *Gate) Resident(c *Cache) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return c.inUse || c.value != nil
}

// Drop closes the cache's value, now or when its user is done, and keeps none in it again.
func (g *Gate) Drop(c *Cache) {
	g.mu.Lock()
	c.dropped = true
	value := g.take(c)
	g.mu.Unlock()
	closeAll([]Value{value})
}

// Evict closes the idle values for which stale is true, and returns their number.
func (g *Gate) Evict(stale func(Value) bool) int {
	var victims []Value
	g.mu.Lock()
	for e := g.idle.Front(); e != nil; {
		c := e.Value.(*Cache)
		if e = e.Next(); stale(c.value) {
			victims = append(victims, g.take(c))
			g.evictions++
		}
	}
	g.mu.Unlock()
	closeAll(victims)
	return len(victims)
}

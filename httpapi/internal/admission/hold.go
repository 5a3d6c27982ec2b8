package admission

// Hold is host memory in use, which cannot be evicted. It is safe for concurrent use.
type Hold struct {
	g     *Gate
	bytes int64
}

// Hold returns an empty hold.
func (g *Gate) Hold() *Hold { return &Hold{g: g} }

// Bytes returns the hold's size.
func (h *Hold) Bytes() int64 {
	h.g.mu.Lock()
	defer h.g.mu.Unlock()
	return h.bytes
}

// Resize changes the size, evicting caches if need be. It never waits: where the memory is not
// free it fails with ErrBusy or a *TooLargeError. Shrinking always succeeds.
func (h *Hold) Resize(bytes int64) error {
	g := h.g
	g.mu.Lock()
	if bytes > h.bytes {
		if err := g.mayHold(h, bytes); err != nil {
			g.mu.Unlock()
			return err
		}
	}
	shrinks := bytes < h.bytes
	h.set(bytes)
	if shrinks {
		g.dispatch()
	}
	victims := g.evict()
	g.mu.Unlock()
	closeAll(victims)
	return nil
}

// Release gives all of it back.
func (h *Hold) Release() { _ = h.Resize(0) }

// Split moves memory that stays in use to a new hold, so that it can be released apart.
func (h *Hold) Split(bytes int64) *Hold {
	h.g.mu.Lock()
	defer h.g.mu.Unlock()
	part := h.g.Hold()
	part.set(bytes)
	h.set(max(0, h.bytes-bytes))
	return part
}

func (h *Hold) set(bytes int64) {
	g := h.g
	g.held = g.held.minus(g.entry(Size{Host: h.bytes})).plus(g.entry(Size{Host: bytes}))
	h.bytes = bytes
}

func (g *Gate) mayHold(h *Hold, bytes int64) error {
	if bytes > g.Largest() {
		return &TooLargeError{bytes, g.Largest()}
	}
	held := g.held.minus(g.entry(Size{Host: h.bytes})).plus(g.entry(Size{Host: bytes}))
	if !g.hostFits(held.plus(g.busy)) {
		return ErrBusy
	}
	for _, t := range g.waiting {
		if !g.fits(held, t.size) {
			return ErrBusy
		}
	}
	return nil
}

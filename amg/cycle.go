package amg

import (
	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/method"
)

// Input returns the vector to which Apply applies the cycle.
func (h *Hierarchy) Input() backend.Buffer { return h.levels[0].b }

// Apply runs one cycle from a zero guess, and takes the given inner products of the result.
// It can be recorded.
func (h *Hierarchy) Apply(dots backend.Dots) backend.Buffer {
	return h.cycle(h.levels[0], zero, h.config.Cycle, dots)
}

// FirstStep returns the cycle's first step, if that only scales the input. Whoever writes the input can then take it along.
func (h *Hierarchy) FirstStep() backend.Scaling { return h.firstStep(h.levels[0]) }

// Resume is Apply after the FirstStep, if there is one.
func (h *Hierarchy) Resume(dots backend.Dots) backend.Buffer {
	return h.resume(h.levels[0], h.FirstStep(), h.config.Cycle, dots)
}

func (h *Hierarchy) firstStep(l *level) backend.Scaling {
	pre, _ := h.sweeps(l)
	if s, ok := l.smoother.(*polynomial); ok && pre > 0 && l.p != nil && s.blockSize == 1 && l.b.Kind == backend.Float32 {
		return backend.Scaling{Y: l.owned(l.x[0]), D: s.inverse, Alpha: s.weight(0, pre)}
	}
	return backend.Scaling{}
}

// resume is cycle from zero, after a first step that may be none.
func (h *Hierarchy) resume(l *level, first backend.Scaling, shape string, dots backend.Dots) backend.Buffer {
	if !first.Y.Present() {
		return h.cycle(l, zero, shape, dots)
	}
	pre, _ := h.sweeps(l)
	l.label("cycle")
	return h.afterSmoothing(l, l.smoother.(*polynomial).from(1, l, l.x[0], pre, noDots), shape, dots)
}

var (
	zero   backend.Buffer
	noDots backend.Dots
)

// cycle improves the solution x of A x = b on a level, and returns the vector that holds it.
func (h *Hierarchy) cycle(l *level, x backend.Buffer, shape string, dots backend.Dots) backend.Buffer {
	pre, post := h.sweeps(l)
	l.label("cycle")
	if l.p == nil {
		return l.solveCoarsest(x, max(pre, post), dots)
	}
	return h.afterSmoothing(l, l.smoother.smooth(l, x, pre, false, noDots), shape, dots)
}

// afterSmoothing is the rest of a cycle: the coarse correction, and smoothing again.
func (h *Hierarchy) afterSmoothing(l *level, x backend.Buffer, shape string, dots backend.Dots) backend.Buffer {
	_, post := h.sweeps(l)
	next := h.levels[l.depth+1]
	first := h.firstStep(next)
	l.restrict(next.b, l.residual(x), first)
	e := h.solveCoarse(next, first, shape)
	l.label("cycle")
	if post == 0 {
		return l.correct(x, e, dots)
	}
	return l.smoother.smooth(l, l.correct(x, e, noDots), post, true, dots)
}

// solveCoarse visits a level as often as the cycle's shape says.
func (h *Hierarchy) solveCoarse(l *level, first backend.Scaling, shape string) backend.Buffer {
	if shape == method.F && h.transposed && h.revisited(l.depth) {
		return h.cycle(l, h.resume(l, first, method.V, noDots), method.F, noDots)
	}
	e := h.resume(l, first, shape, noDots)
	switch {
	case !h.revisited(l.depth):
		return e
	case shape == method.W:
		return h.cycle(l, e, method.W, noDots)
	case shape == method.F:
		return h.cycle(l, e, method.V, noDots)
	case shape == method.K:
		return h.accelerate(l, e)
	}
	return e
}

// revisited reports whether the W, F and K cycles visit a level twice. Only the first six coarse levels qualify,
// as each doubles the number of kernel launches below it.
func (h *Hierarchy) revisited(depth int) bool {
	return depth > 0 && depth <= 6 && depth < len(h.levels)-1
}

// sweeps returns the numbers of sweeps before and after a level's coarse correction.
func (h *Hierarchy) sweeps(l *level) (pre, post int) {
	pre, post = h.config.PreSweeps, h.config.PostSweeps
	if l.smoother != nil && l.entries*cheapLevel <= h.levels[0].entries {
		return l.smoother.whereCheap(pre), l.smoother.whereCheap(post)
	}
	return pre, post
}

// A level is cheap, and may get extra sweeps, if the finest has at least this many times its entries.
const cheapLevel = 8

// other returns whichever of the level's two solution vectors is not x.
func (l *level) other(x backend.Buffer) backend.Buffer {
	if x.Block == l.x[0].Block {
		return l.x[1]
	}
	return l.x[0]
}

func (l *level) owned(x backend.Buffer) backend.Buffer { return x.Slice(0, l.b.Len) }

// residual returns b − A x, in the other vector.
func (l *level) residual(x backend.Buffer) backend.Buffer {
	r := l.other(x)
	if x.Present() {
		l.a.Residual(l.owned(r), l.b, x, noDots)
	} else {
		l.Dev.Copy(l.owned(r), l.b)
	}
	return r
}

// restrict sets coarse = R r, and takes the next level's first step.
func (l *level) restrict(coarse, r backend.Buffer, first backend.Scaling) {
	if l.shares == nil {
		l.r.Apply(backend.Product{Y: coarse, X: r, Alpha: 1, Also: first})
		return
	}
	lo, hi := l.Range(l.shares)
	l.r.Times(coarse.Slice(int(lo)*l.width, int(hi)*l.width), r, noDots)
	l.Share(coarse, l.shares, l.width)
	first.After(l.Dev, coarse)
}

// correct returns x + P e.
func (l *level) correct(x, e backend.Buffer, dots backend.Dots) backend.Buffer {
	y := x
	if !x.Present() {
		y = l.x[0]
	}
	l.p.Apply(backend.Product{Y: l.owned(y), X: e, U: x, Alpha: 1, Dots: dots})
	if l.shares != nil { // P then runs alone
		l.Sum(dots)
	}
	return y
}

func (l *level) solveCoarsest(x backend.Buffer, sweeps int, dots backend.Dots) backend.Buffer {
	if l.inverse == nil {
		return l.smoother.smooth(l, l.smoother.smooth(l, x, sweeps, false, noDots), sweeps, true, dots)
	}
	b := l.b
	if l.Distributed() {
		l.Dev.Copy(l.owned(l.whole), b)
		b = l.whole
	}
	l.inverse.Times(l.owned(l.x[0]), b, dots)
	return l.x[0]
}

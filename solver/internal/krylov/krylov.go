// Package krylov holds the outer iterations, each as one rank's program, and the loop that
// watches them. They hold x in float64, and allow a preconditioner that varies slightly.
package krylov

import (
	"math"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/dist"
)

// Operator is a square linear map. Its methods take the given inner products of their result over
// all ranks, and can be recorded.
type Operator interface {
	// Rows returns the length of a product on this rank.
	Rows() int
	// Columns returns the length of a vector to multiply, with room for its ghosts.
	Columns() int
	// Times sets y = A x.
	Times(y, x backend.Buffer, dots backend.Dots)
	// Residual sets r = b − A x.
	Residual(r, b, x backend.Buffer, dots backend.Dots)
}

// Preconditioner approximates the inverse of the matrix.
type Preconditioner interface {
	// Input returns the vector that Apply reads and leaves unchanged. The kernel that computes
	// a residual writes it there too, which saves a pass for converting its precision.
	Input() backend.Buffer
	// Apply returns the result, with room for the matrix's ghosts, and takes the given inner
	// products of it. The result is always the same buffer. Apply can be recorded.
	Apply(dots backend.Dots) backend.Buffer
}

// Resumer is a preconditioner whose first step may only scale its input. The kernel that writes that can then take the step.
type Resumer interface {
	FirstStep() backend.Scaling
	// Resume is Apply after that step.
	Resume(dots backend.Dots) backend.Buffer
}

// System is A x = b with a preconditioner. X has room for ghosts.
type System struct {
	A Operator
	// Narrow, which may be nil, is A for float32 vectors, with errors no larger than those of rounding them.
	// M must then work in float32.
	Narrow Operator
	// Gain comes with Narrow, and returns about ‖A⁻¹ v‖ / ‖v‖ for noise v.
	Gain func() float64
	M    Preconditioner
	X, B backend.Buffer
	// Weights is for the second test. It need only be filled in when that is first made.
	Weights *Weights
	// Complex says that A and M are the real forms of complex maps.
	Complex bool
}

// Kind names a method.
type Kind string

// The methods.
const (
	CG         Kind = "cg"
	FGMRES     Kind = "fgmres"
	BiCGStab   Kind = "bicgstab"
	MINRES     Kind = "minres"
	Richardson Kind = "none"
)

// method is one iteration, as the loop sees it.
type method interface {
	// start begins afresh from the true residual in r, of the given norm.
	start(norm float64)
	// step returns an estimate of the next residual's norm.
	step() (float64, signal)
	// finish brings x up to date. Only start may follow.
	finish()
	// lazy reports whether x stands still until finish.
	lazy() bool
}

// signal is what a method has to say about a step.
type signal int

const (
	proceed signal = iota
	restart        // the method wants to start afresh
	broken         // its assumptions do not hold
)

// workspace is what all methods share.
type workspace struct {
	System
	dist.Rank
	n         int
	precision backend.Kind   // of the vectors, but for x
	x, r      backend.Buffer // x is the owned part of X
	scalars   backend.Buffer
	host      [8]float64
	*pipeline
	resumer Resumer // M, if feed takes its first step
	// With gauge, the norm of a residual r is ‖gauge r‖, which is formed in scratch.
	gauge, scratch backend.Buffer
	norm           Norm    // of the solve in progress
	length         float64 // ‖r‖₂, as last measured
}

// Most methods update x at every step.
func (w *workspace) finish()    {}
func (w *workspace) lazy() bool { return false }

func (w *workspace) vector() backend.Buffer { return w.Dev.Alloc(w.precision, w.n) }

// slots returns count of the device's scalars, from the k-th on.
func (w *workspace) slots(k, count int) backend.Buffer { return w.scalars.Slice(k, k+count) }

func (w *workspace) slot(k int) backend.Buffer { return w.slots(k, 1) }

// read waits for the scalars.
func (w *workspace) read() *[8]float64 {
	w.Dev.Download(backend.AsBytes(w.host[:]), w.scalars)
	return &w.host
}

// spare is the slot of the scalars that no method uses.
const spare = len(workspace{}.host) - 1

// weigh sets y = weights x, and returns its norm.
func (w *workspace) weigh(y, weights, x backend.Buffer) float64 {
	w.Dev.ScaleRows(y, 1, weights, 1, x, backend.Dot(w.slot(spare), y))
	return math.Sqrt(w.Total(w.slot(spare)))
}

// measure returns the norm of r, given the square of its plain one.
func (w *workspace) measure(square float64) float64 {
	switch w.length = math.Sqrt(square); {
	case w.gauge.Present():
		return w.weigh(w.scratch, w.gauge, w.r)
	case w.norm == Euclidean || math.IsNaN(square):
		return w.length
	}
	return w.normOf(w.r, w.norm)
}

// set computes y = Σ terms.
func (w *workspace) set(y backend.Buffer, terms ...backend.Term) {
	w.Dev.Combine(backend.Sum(y, terms...))
}

// feed computes y = Σ terms, and makes it the preconditioner's input.
func (w *workspace) feed(y backend.Buffer, dots backend.Dots, terms ...backend.Term) {
	c := backend.Sum(y, terms...)
	if y != w.M.Input() {
		c.Copy = w.M.Input()
	}
	if w.resumer != nil {
		c.Also = w.resumer.FirstStep()
	}
	w.Combine(c, dots)
}

// precondition applies M, and labels what follows as the outer iteration's.
func (w *workspace) precondition(dots backend.Dots) backend.Buffer {
	defer w.Dev.Label("krylov")
	if w.resumer != nil {
		return w.resumer.Resume(dots)
	}
	return w.M.Apply(dots)
}

func one(x backend.Buffer) backend.Term   { return backend.Times(1, x) }
func minus(x backend.Buffer) backend.Term { return backend.Times(-1, x) }

var noDots backend.Dots

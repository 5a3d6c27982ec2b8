package engine

import (
	"github.com/amgsrv/amgsrv/internal/backend"
)

// Vector is this process's rows of a vector: on the host or, if Pointer is set, in memory that
// the caller has on the engine's one GPU.
type Vector struct {
	Host    []float64
	Pointer uintptr
	Stream  uintptr // the caller's: its work so far comes first
	// Conjugate says that it holds the conjugates of the engine's complex numbers.
	Conjugate bool
}

// foreign is a device that can reach its caller's memory.
type foreign interface {
	InPlace(src, stream uintptr, n int) backend.Buffer
	Import(dst backend.Buffer, src, stream uintptr)
	Export(dst uintptr, src backend.Buffer, stream uintptr)
}

// conjugate negates every second value.
func (r *rank) conjugate(b backend.Buffer) {
	signs := backend.Repeated(r.Dev, []float64{1, -1}, b.Len/2)
	r.Dev.ScaleRows(b, 1, signs, 1, b, backend.Dots{})
	r.Dev.Free(signs)
}

func (r *rank) read(dst backend.Buffer, v Vector) {
	if v.Pointer != 0 {
		r.Dev.(foreign).Import(dst, v.Pointer, v.Stream)
	} else {
		r.Dev.Upload(dst, backend.AsBytes(v.Host[r.offset:][:r.rows]))
	}
	if v.Conjugate {
		r.conjugate(dst)
	}
}

// write may change src.
func (r *rank) write(v Vector, src backend.Buffer) {
	if v.Conjugate {
		r.conjugate(src)
	}
	if v.Pointer != 0 {
		r.Dev.(foreign).Export(v.Pointer, src, v.Stream)
		return
	}
	r.Dev.Download(backend.AsBytes(v.Host[r.offset:][:r.rows]), src)
}

// Apply sets each y = M x or Mᵀ x, for the preconditioner M and up to MaxTasks vectors together. A y may be its x.
func (e *Engine) Apply(y, x []Vector, transposed bool) error {
	return e.each(&e.Solve, func(r *rank) {
		programs := make([]func(), len(x))
		for k := range x {
			l := r.lane(sideOf(transposed), k)
			if l.cycle == nil {
				r.recordCycle(l)
			}
			programs[k] = func() { r.apply(l, y[k], x[k]) }
		}
		r.Together(programs...)
	})
}

// recordCycle uses the preconditioner's own vectors where they are float64, which saves two passes.
func (r *rank) recordCycle(l *lane) {
	dev, m := r.Dev, l.system.M
	narrow := m.Input().Kind != backend.Float64
	if l.in = m.Input(); narrow {
		l.in = l.system.B
	}
	l.cycle = r.Record(func() {
		if narrow {
			dev.Combine(backend.Sum(m.Input(), backend.Times(1, l.in)))
		}
		if l.out = m.Apply(backend.Dots{}).Slice(0, r.rows); l.out.Kind != backend.Float64 {
			dev.Combine(backend.Sum(l.x(), backend.Times(1, l.out)))
			l.out = l.x()
		}
	})
}

func (r *rank) apply(l *lane, y, x Vector) {
	r.read(l.in, x)
	shift := 0
	if r.plan.Narrow() || l.in != l.system.M.Input() { // x may be far outside the range of float32
		_, shift = r.normalise(l.in)
	}
	l.cycle.Replay()
	r.rescale(l.out, r.shift-shift)
	r.write(y, l.out)
}

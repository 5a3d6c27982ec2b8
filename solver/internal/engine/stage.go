package engine

import (
	"math"
	"time"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/dist"
	"github.com/amgsrv/amgsrv/internal/order"
)

// The methods in this file are for an engine of one rank, whose device is the matrix's only home.
// They do not communicate, and a failure leaves the engine as it was.

// Array is a caller's array: Host or, if Pointer is set, on the engine's GPU.
type Array struct {
	Kind backend.Kind
	Len  int
	Host []byte
	// Stream is the caller's: its work so far comes first.
	Pointer, Stream uintptr
}

// HostArray returns the Array for a slice.
func HostArray[T backend.Element](s []T) Array {
	return Array{Kind: backend.KindOf[T](), Len: len(s), Host: backend.AsBytes(s)}
}

// Arrays is a rank's rows as a caller gave them. The offsets run from 0 to the number of entries.
type Arrays struct {
	Offsets, Columns, Values Array
	dist.Indexing
	Layout  dist.Layout
	Complex bool // see dist.Given
}

// reserve asks a device that gets its memory from a driver for what the setup of so many rows and entries needs.
// A small one's is taken amply.
func (r *rank) reserve(rows int, entries int64) {
	if dev, ok := r.Dev.(interface{ Reserve(bytes int64) }); ok {
		dev.Reserve(min(72*entries, 24*entries+140*int64(rows)+128<<20))
	}
}

func (r *rank) copyOf(a Array) backend.Buffer {
	b := r.Dev.Alloc(a.Kind, a.Len)
	if a.Pointer != 0 {
		r.Dev.(foreign).Import(b, a.Pointer, a.Stream)
	} else {
		r.Dev.Upload(b, a.Host)
	}
	return b
}

// alone runs a program on the one rank, and frees what it has allocated if it fails.
func (e *Engine) alone(clock *time.Duration, program func(r *rank)) error {
	defer func(start time.Time) { *clock += time.Since(start) }(time.Now())
	r := e.ranks[0]
	mark := r.Dev.Mark()
	err := r.Dev.Run(func() {
		program(r)
		r.Dev.Sync()
	})
	if err != nil {
		backend.ReleaseExcept(r.Dev, mark, r.buffers())
	}
	return err
}

// Stage copies a caller's rows to the device, where it checks and sorts them. They replace the
// matrix at the next Load. It reports whether they are a triangle.
func (e *Engine) Stage(a Arrays) (triangular bool, err error) {
	err = e.alone(&e.Upload, func(r *rank) {
		r.Dev.Label("upload")
		r.reserve(a.Offsets.Len, int64(a.Values.Len))
		rows, source := dist.Accept(dist.NewRank(r.Dev, e.connect()[0]), a.Layout,
			dist.Given{Offsets: r.copyOf(a.Offsets), Columns: r.copyOf(a.Columns), Values: r.copyOf(a.Values), Indexing: a.Indexing, Complex: a.Complex})
		r.rows, r.held, triangular = rows.Rows, held{matrix: dist.NewOperand(rows, dist.Sole), source: &source}, source.Triangular
	})
	return triangular, err
}

// Offer checks new values for the staged matrix, and reports whether any is not zero. If it succeeds, settle must
// follow: with true, the values take effect at the next Follow or Load. The array must last until OwnValues.
func (e *Engine) Offer(values Array) (nonzero bool, settle func(take bool), err error) {
	var offered pending
	r := e.ranks[0]
	err = e.alone(&e.Upload, func(r *rank) {
		r.Dev.Label("upload")
		var given backend.Buffer
		if dev, ok := r.Dev.(onHost); ok {
			given = dev.Borrow(backend.FromBytes[float64](values.Host))
		} else if values.Pointer != 0 {
			given = r.Dev.(foreign).InPlace(values.Pointer, values.Stream, values.Len)
		} else {
			offered.values, nonzero = r.source.Values(r.matrix, r.copyOf(values))
			return
		}
		if offered.values, nonzero = r.source.Values(r.matrix, given); offered.values == given {
			offered.room = r.Dev.Alloc(backend.Float64, given.Len)
		}
	})
	return nonzero, func(take bool) {
		if take {
			offered, r.pending = r.pending, offered
		}
		_ = r.Dev.Run(func() { r.Dev.Free(offered.values, offered.room) }) // a device that has failed will say so again
	}, err
}

// pending is newer values than a staged matrix has.
type pending struct {
	values backend.Buffer
	// room is present while values is the caller's own array. A copy then cannot fail for lack of memory.
	room backend.Buffer
}

// OwnValues copies those of the last Offer, if they are still needed and still the caller's. e may be nil.
func (e *Engine) OwnValues() {
	if e == nil || len(e.ranks) == 0 || !e.ranks[0].room.Present() {
		return
	}
	_ = e.alone(&e.Upload, func(r *rank) { // a device that fails here will say so again
		r.Dev.Copy(r.room, r.values)
		r.Dev.Free(r.values)
		r.pending = pending{values: r.room}
	})
}

// KeepCoordinates copies a caller's, for a Known whose own have no Data. It reports whether it could, and all are finite.
func (e *Engine) KeepCoordinates(a Array) (kept bool) {
	err := e.alone(&e.Upload, func(r *rank) {
		earlier := r.coordinates
		r.coordinates = backend.Buffer{}
		r.Dev.Free(earlier)
		r.coordinates = r.copyOf(a)
		kept = r.Dev.ExamineValues(r.coordinates).Fault < 0
	})
	return kept && err == nil
}

// FetchCoordinates returns those from KeepCoordinates.
func (e *Engine) FetchCoordinates() (data []float64, err error) {
	err = e.alone(&e.Upload, func(r *rank) { data = backend.Get[float64](r.Dev, r.coordinates) })
	return data, err
}

// Unload frees all but the matrix. Only Load, Close and the methods of this file may follow.
func (e *Engine) Unload() {
	r := e.ranks[0]
	r.setup = setup{}
	r.releaseSetup()
}

// view calls f with the scalar rows and their newest values, which are 2^shift times the user's.
func (r *rank) view(f func(a dist.Matrix, shift int)) {
	r.matrix.View(func(a dist.Matrix) {
		if r.values.Present() {
			f(a.WithValues(r.values, 1, 1), 0)
		} else {
			f(a, r.shift)
		}
	})
}

// Fetch returns the staged matrix on the host, with its entries in the caller's order.
func (e *Engine) Fetch() (p dist.Piece, err error) {
	err = e.alone(&e.Upload, func(r *rank) {
		r.view(func(a dist.Matrix, shift int) {
			p = r.source.Fetch(a)
			for k := 0; shift != 0 && k < len(p.Matrix.Val); k++ {
				p.Matrix.Val[k] = math.Ldexp(p.Matrix.Val[k], -shift)
			}
		})
	})
	return p, err
}

// Sample calls f with the means to read a few rows of the staged matrix, in any units.
func (e *Engine) Sample(f func(order.Rows)) error {
	return e.alone(new(time.Duration), func(r *rank) {
		r.Dev.Label("analysis")
		r.view(func(a dist.Matrix, _ int) { f(order.Rows{Count: a.Rows, Select: a.Sample}) })
	})
}

package engine

import (
	"math"
	"slices"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/dist"
	"github.com/amgsrv/amgsrv/solver/internal/precond"
)

// Following is new values for a finished setup.
type Following struct {
	// Pieces has one for each rank. If it is nil, the values are those of the last Offer.
	Pieces []dist.Piece
	// Symmetric asks for a check that the matrix still is: at the First update, and before new coarse matrices.
	Symmetric, First bool
	// Light says whether new values on the finest level alone can serve, and Deep whether new coarse
	// matrices can. Every rank calls them. Light may be nil.
	Light, Deep func(dist.Change) bool
}

// Reach is how far new values have gone into a setup.
type Reach int

// The reaches.
const (
	Nowhere   Reach = iota // Load must come next
	Finest                 // the outer product and the finest smoother
	AllLevels              // the coarse matrices and their smoothers too
)

// Follow puts new values into the setup in place, so that all recorded work stays valid.
func (e *Engine) Follow(f Following) (reach Reach, err error) {
	if e.KeepPages(); f.Light == nil && e.ranks[0].refresher() == nil {
		return Nowhere, nil
	}
	if f.Pieces != nil {
		err = e.each(&e.Upload, func(r *rank) {
			r.Dev.Label("upload")
			p := f.Pieces[slices.Index(e.ranks, r)]
			values := p.Matrix.Val[p.Matrix.RowPtr[p.Lo]:p.Matrix.RowPtr[p.Hi]]
			if dev, ok := r.Dev.(onHost); ok { // a Load takes the pieces again, so it does not read these
				r.values = dev.Borrow(values)
			} else {
				r.values = backend.Put(r.Dev, values)
			}
		})
	}
	if err == nil {
		err = e.each(&e.Setup, func(r *rank) {
			if own := r.follow(f); r == e.ranks[0] {
				reach = own
			}
		})
	}
	if err != nil {
		return Nowhere, err
	}
	return reach, nil
}

// onHost is a device whose memory is the host's.
type onHost interface {
	Borrow(values []float64) backend.Buffer
	KeepPages()
}

// KeepPages says that a time loop has begun, whose steps will need the memory that they free again.
func (e *Engine) KeepPages() {
	for _, r := range e.ranks {
		if dev, ok := r.Dev.(onHost); ok {
			dev.KeepPages()
		}
	}
}

// refresher returns the preconditioner if it can take new values on all levels.
func (r *rank) refresher() precond.Refresher {
	if m, ok := r.m.(precond.Refresher); ok && m.Refreshable() {
		return m
	}
	return nil
}

func (r *rank) follow(f Following) Reach {
	// A transpose is a copy of every level, which would be left behind.
	if r.sides[backward].a != nil || r.shift < -1000 || r.shift > 1000 || r.Any(!r.matrix.Exact()) {
		return Nowhere
	}
	r.Dev.Label("refill")
	s, scale, reach := &r.sides[forward], math.Ldexp(1, r.shift), Finest
	change := r.matrix.Refill(r.values, scale, s.weights.Buffer)
	if f.Light == nil || !f.Light(change) {
		if reach = AllLevels; r.refresher() == nil || !f.Deep(change) {
			return Nowhere
		}
	}
	if f.Symmetric && (f.First || reach == AllLevels) && s.a.Skewed() {
		return Nowhere
	}
	if reach == AllLevels {
		r.refresher().Refresh(s.a)
		r.matrix.Rebase()
	}
	r.matrix.Adopt(r.values, scale)
	r.Dev.Free(r.room)
	r.pending, r.reused = pending{}, true
	return reach
}

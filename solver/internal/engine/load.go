package engine

import (
	"math"
	"slices"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/dist"
	"github.com/amgsrv/amgsrv/internal/method"
	"github.com/amgsrv/amgsrv/solver/internal/krylov"
	"github.com/amgsrv/amgsrv/solver/internal/precond"
)

// rank is one partition's state.
type rank struct {
	dist.Rank
	line                 dist.Line
	offset, rows, ghosts int // offset is where its rows start in this process's vectors
	held
	setup
}

// held is the matrix on the device.
type held struct {
	matrix      *dist.Operand // the user's times 2^shift
	shift       int
	source      *dist.Source   // if it was staged
	pending                    // which the next Load puts in
	coordinates backend.Buffer // from KeepCoordinates
}

func (h *held) buffers() []backend.Buffer {
	all := append(h.matrix.Buffers(), h.values, h.room, h.coordinates)
	if h.source != nil {
		all = append(all, h.source.Buffers()...)
	}
	return all
}

// setup is what depends on the matrix's values.
type setup struct {
	floor  float64        // see precond.Known
	fixes  bool           // some rows only fix a value
	split  *precond.Split // from Saddle
	plan   method.Plan
	m      precond.Preconditioner
	kept   []backend.Buffer // from Load until Build: m's memory for earlier values
	reused bool             // m has been updated, not made afresh
	sides  [2]side          // of A, and of its transpose

	corrections krylov.Corrections // they outlast an update
}

// Input is this process's rows of a matrix.
type Input struct {
	// Pieces has one for each rank. If it is nil, the engine loads the matrix that it Holds.
	Pieces    []dist.Piece
	BlockSize int // no piece splits a node
	// Complex says that the rows are the real form of a complex matrix.
	Complex bool
	// Keep says that only the values are new, so that Build may update the preconditioner.
	// The engine must hold a finished setup.
	Keep bool
}

// Survey describes the whole matrix or, if that is complex, its moduli.
type Survey struct {
	backend.Survey
	Rows, Entries int64
	Complex       dist.ComplexSurvey
}

// Holds reports whether the devices have all that Load needs to start again.
func (e *Engine) Holds() bool {
	return !slices.ContainsFunc(e.ranks, func(r *rank) bool { return r.matrix == nil || !r.matrix.Exact() })
}

// Load frees the setup, makes the matrix ready for another, and measures it.
func (e *Engine) Load(in Input) (survey Survey, err error) {
	e.OwnValues()
	if in.Keep { // what is kept has halos that are bound to the communicator
		err = e.each(&e.Setup, func(r *rank) {
			r.setup = setup{plan: r.plan, m: r.m, kept: r.m.Keep(), corrections: r.corrections}
			r.Forget()
		})
	} else {
		e.reconnect()
	}
	if err != nil {
		return survey, err
	}
	clock, offset := &e.Setup, 0
	for k, p := range in.Pieces {
		r := e.ranks[k]
		r.offset, r.rows, r.held = offset, p.Hi-p.Lo, held{}
		clock, offset = &e.Upload, offset+r.rows
	}
	err = e.each(clock, func(r *rank) {
		r.Dev.Label("upload")
		r.releaseSetup()
		r.Connect()
		if in.Pieces == nil {
			r.restore(r.Layout(r.rows), in.BlockSize, in.Keep)
		} else {
			role := dist.Outer
			if in.Keep { // more values will come, which Follow can only place in an exact operand
				role = dist.Sole
			}
			p := in.Pieces[slices.Index(e.ranks, r)]
			r.reserve(r.rows, p.Matrix.RowPtr[p.Hi]-p.Matrix.RowPtr[p.Lo])
			r.matrix = dist.NewOperand(dist.Upload(r.Rank, p, in.BlockSize), role)
		}
	})
	if err == nil {
		err = e.each(&e.Setup, func(r *rank) {
			if s := r.measure(in); r == e.ranks[0] {
				survey = s
			}
		})
	}
	return survey, err
}

// reconnect forgets the setups, and gives the ranks new communicators.
func (e *Engine) reconnect() {
	for k, comm := range e.connect() {
		r := e.ranks[k]
		r.Rank, r.setup = dist.NewRank(r.Dev, comm).Over(&r.line), setup{}
	}
}

func (r *rank) releaseSetup() {
	backend.ReleaseExcept(r.Dev, 0, slices.Concat(r.buffers(), r.kept, r.corrections.Buffers()))
}

// restore brings the matrix back to scalar rows, with its newest values. It does not communicate.
func (r *rank) restore(layout dist.Layout, blockSize int, keep bool) {
	role, a := dist.Outer, r.matrix.Rows()
	if r.source != nil || keep {
		role = dist.Sole
	}
	if !r.matrix.Fresh() {
		a = r.matrix.Scalar(!r.values.Present())
	}
	if r.values.Present() {
		a.Val, r.values, r.shift = r.values, backend.Buffer{}, 0
	}
	a = dist.NewMatrix(r.Rank, a.Matrix, layout, layout, a.Ghosts)
	r.matrix = dist.NewOperand(a, role)
	r.releaseSetup()
	r.matrix = dist.NewOperand(a.WholeNodes(blockSize), role)
}

// measure surveys the matrix, and brings it near 1 if its units would strain float32.
func (r *rank) measure(in Input) (s Survey) {
	r.Dev.Label("analysis")
	a := r.matrix.Rows()
	s.Rows, s.Entries = a.Size()
	if r.ghosts = len(a.Ghosts); in.Complex {
		s.Survey, s.Complex = a.SurveyComplex(in.BlockSize)
		s.Rows, s.Entries = s.Rows/2, s.Entries/4
	} else {
		s.Survey = a.Survey()
	}
	r.fixes = !in.Complex && s.Survey[backend.UnitRows]+s.Survey[backend.PenaltyRows] > 0
	largest, inverse := s.Survey[backend.MaxDiagonal], s.Survey[backend.MaxInverse]
	if largest == 0 {
		return s
	}
	_, high := math.Frexp(min(largest, math.MaxFloat64))
	_, low := math.Frexp(min(inverse, math.MaxFloat64))
	step := remote((low-high)/2) &^ 1
	r.rescale(a.Val, step)
	r.shift, r.floor = r.shift+step, math.Ldexp(min(1e-12*largest, 1e-6/inverse), step)
	if step != 0 && largest > 1e290 { // the rows' sums may have overflowed
		return r.measure(in)
	}
	return s
}

// remote returns an exponent of two if it is far from zero, and else zero.
func remote(exponent int) int {
	if exponent >= -20 && exponent <= 20 {
		return 0
	}
	return exponent
}

// rescale multiplies v by 2^exponent, which is exact.
func (r *rank) rescale(v backend.Buffer, exponent int) {
	for exponent != 0 {
		step := max(-1000, min(1000, exponent))
		r.Dev.Combine(backend.Sum(v, backend.Times(math.Ldexp(1, step), v)))
		exponent -= step
	}
}

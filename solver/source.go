package solver

import (
	"cmp"

	"github.com/amgsrv/amgsrv/internal/budget"
	"github.com/amgsrv/amgsrv/internal/dist"
	"github.com/amgsrv/amgsrv/internal/order"
	"github.com/amgsrv/amgsrv/internal/ranks"
	"github.com/amgsrv/amgsrv/solver/internal/engine"
	"github.com/amgsrv/amgsrv/sparse"
)

// source is a rank's rows of the matrix, on the host or on a device. A Go caller lends its matrix for the solver's
// life. A C caller's is copied, and the host's copy is dropped once a single device holds the rows.
type source struct {
	*ranks.Share
	unknowns    *ranks.Share // of the caller's rows, if those are complex and these their real form
	entries     int64
	host        *budget.Account // see draw
	lent        bool
	callers     *sparse.CSR   // the matrix that is lent
	gpu         string        // the GPU that holds the caller's matrix or vectors, if any
	coordinates *sparse.Dense // from KeepCoordinates; without Data while only the engine has them
	triangle    bool          // all entries lie on one side of the diagonal

	given  *sparse.CSR // in the caller's order; nil while only the engine has the rows
	sorted *sparse.CSR // given, canonical and in the system's order; made on first need
	fresh  bool        // the engine has not seen given's values

}

// alone returns the share of a rank that has all of a matrix.
func alone(a *sparse.CSR) *ranks.Share {
	if a == nil {
		a = new(sparse.CSR)
	}
	return ranks.NewShare(ranks.New(nil, 0, 1), a.Rows)
}

func checkMatrix(a *sparse.CSR) error {
	if a == nil {
		return invalidf("there is no matrix")
	}
	if err := a.Validate(); err != nil {
		return invalidf("matrix: %w", err)
	}
	return nil
}

func (s *source) borrow(a *sparse.CSR) error {
	if err := checkMatrix(a); err != nil {
		return err
	}
	if !s.shared() && a.Rows != a.Cols {
		return invalidf("the matrix is not square: it has %d rows and %d columns", a.Rows, a.Cols)
	}
	if s.hasImaginary(a) {
		if err := s.turnComplex(a.Cols); err != nil {
			return err
		}
	}
	s.lent, s.callers = true, a
	a = s.canonical(a)
	s.hold(s.solvedForm(a))
	s.triangle = s.triangle || s.complex() && !s.shared() && triangular(a)
	s.sorted = s.given
	return nil
}

func (s *source) hold(a *sparse.CSR) {
	s.given, s.entries, s.triangle = a, a.NNZ(), !s.shared() && triangular(a)
}

// triangular reports whether all entries lie on one side of the diagonal. On any other matrix
// it stops within a few rows.
func triangular(a *sparse.CSR) bool {
	below, above := false, false
	for i := 0; i < a.Rows && (!below || !above); i++ {
		col, _ := a.Row(i)
		for _, j := range col {
			below, above = below || int(j) < i, above || int(j) > i
		}
	}
	return below != above
}

// stage puts the rows on the engine's one device.
func (s *source) stage(e *engine.Engine) error {
	if s.complex() {
		return s.stageComplex(e)
	}
	a := s.given
	_, err := e.Stage(engine.Arrays{Offsets: engine.HostArray(a.RowPtr), Columns: engine.HostArray(a.Col), Values: engine.HostArray(a.Val),
		Indexing: dist.Indexing{Count: int64(a.Cols), Diagonal: int64(s.Diagonal), Global: s.Global}, Layout: s.Layout})
	return err
}

// fetch brings the rows to the host, if only the engine has them.
func (s *Solver) fetch() error {
	if s.source.given != nil {
		return nil
	}
	if err := s.source.host.Take(16*int64(s.source.Rows())+28*s.source.entries, "the matrix on the host"); err != nil {
		return err
	}
	if err := s.fetchCoordinates(); err != nil {
		return err
	}
	piece, err := s.engine.Fetch()
	if err == nil {
		s.source.given, s.source.Diagonal, s.source.Outside = piece.Matrix, piece.Diagonal, piece.Outside
	}
	return err
}

// sample calls f with a reader of the rank's rows. f should read only a few, as they may be on a device.
func (s *Solver) sample(f func(order.Rows)) error { return s.sampleWith(nil, f) }

// sampleWith is sample for a reader with a memory.
func (s *Solver) sampleWith(m *order.Memory, f func(order.Rows)) error {
	if read := f; s.source.complex() {
		f = func(form order.Rows) { read(form.Turned()) }
	}
	a := cmp.Or(s.source.sorted, s.source.given)
	if a == nil {
		return s.engine.Sample(func(a order.Rows) { f(a.With(m)) })
	}
	rows := order.RowsOf(a)
	rows.Diagonal = s.source.Diagonal
	f(rows)
	return nil
}

package solver

import (
	"fmt"
	"math"
	"strings"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/solver/internal/engine"
)

// traits holds the properties of a matrix from which the method is chosen. Those that decide it do not depend on
// the matrix's sign or units.
type traits struct {
	rows, entries int64
	blockSize     int
	fields        int  // see system
	onGPU         bool // some partition is on a GPU
	modes         bool // near-nullspace vectors or coordinates were given
	mesh          bool // a gradient and vertices were given, for edge elements

	zero          bool
	symmetric     bool
	negative      bool // no diagonal entry is positive, and some are negative
	mixedSigns    bool
	faintDiagonal bool // some diagonal entry is far too small for a definite matrix
	zeroDiagonals int64
	decoupled     int64
	balanced      bool    // every row sums to zero
	dominant      bool    // diagonally, in every row
	misscaled     bool    // the rows sum to nearly zero only at a unit diagonal
	scaledColumns bool    // the columns are dominant where the rows are not, and of very different sizes
	decades       float64 // log10 of the largest diagonal magnitude over the smallest
	wrongSign     float64 // the mean share of a row that has its diagonal's sign, off the diagonal
	weak          float64 // the share of entries far below their row's largest
	longestRow    int64
	triangle      bool
	equations     equations
	saddle        engine.Saddle // zero unless the matrix is a saddle point
	phases
	outliers
}

func newTraits(s engine.Survey, sys *system) traits {
	f, rows := s.Survey, float64(s.Rows)
	coupled := max(1, rows-f[backend.DecoupledRows])
	t := traits{
		rows: s.Rows, entries: s.Entries, blockSize: sys.blockSize, fields: sys.fields,
		modes:         sys.Coordinates != nil || sys.NearNullspace != nil,
		mesh:          sys.mesh != nil,
		zero:          f[backend.MaxDiagonal] == 0,
		symmetric:     f.Symmetric(),
		negative:      f[backend.NegativeRows] > 0 && f[backend.NegativeRows]+f[backend.ZeroRows] == rows,
		zeroDiagonals: int64(f[backend.ZeroRows]),
		decoupled:     int64(f[backend.DecoupledRows]),
		balanced:      f[backend.BalancedRows] == rows,
		dominant:      f[backend.DominantRows] == rows,
		misscaled:     f[backend.ScaledDefect] < 0.7*f[backend.Defect] && f[backend.DominantRows] < rows,
		decades:       math.Log10(f[backend.MaxDiagonal]) + math.Log10(f[backend.MaxInverse]),
		wrongSign:     f[backend.WrongSign] / coupled,
		weak:          f[backend.WeakEntries] / max(1, float64(s.Entries)-rows),
		longestRow:    int64(f[backend.MaxRowEntries]),
	}
	t.faintDiagonal = f[backend.OffDiagonal] > 1e3*float64(s.Entries)
	t.mixedSigns = f[backend.NegativeRows] > 0 && !t.negative
	if sys.complex() {
		t.takePhases(s.Complex)
	}
	t.triangle = !t.symmetric && sys.triangle
	return t
}

// mayHaveScaledColumns reports whether to sample the matrix for scaledColumns.
// A sample that meets a zero on the diagonal says no.
func (t traits) mayHaveScaledColumns() bool {
	return !t.symmetric && !t.dominant && t.decades > 2 && 100*(t.zeroDiagonals-t.decoupled) < t.rows
}

// maybeDefinite reports whether nothing rules out a symmetric definite or semidefinite matrix.
func (t traits) maybeDefinite() bool {
	return t.symmetric && !t.mixedSigns && t.zeroDiagonals <= t.decoupled
}

// fillsIn reports whether the first coarse level would be so large and dense that aggressive
// coarsening pays. Its interpolation suits an M-matrix, and needs many strong connections to make
// up for entries of the wrong sign, as on tetrahedra.
func (t traits) fillsIn() bool {
	connections := float64(t.entries-t.rows) / float64(t.rows)
	strong := (1 - t.weak) * connections
	if t.wrongSign < 0.01 {
		return connections > 4.5 && strong > 2.5
	}
	return t.wrongSign < 0.15 && strong > 8
}

// mayBeStretched reports whether the matrix may come from stretched finite elements. These leave
// entries of the wrong sign, and couple rows across the weak direction by up to half of the largest
// entry. One thin boundary layer stalls the cycle, so any share above rounding counts.
func (t traits) mayBeStretched() bool { return t.wrongSign > 1e-6 }

// summary gives the reasons for the first method.
func (t traits) summary() string {
	parts := []string{"not symmetric"}
	if t.symmetric {
		parts[0] = "symmetric"
	}
	if t.complex {
		parts[0] = t.kind()
	}
	switch {
	case t.zeroDiagonals > 0:
		parts = append(parts, fmt.Sprintf("%d zeros on the diagonal", t.zeroDiagonals))
	case t.hasWaves():
		parts = append(parts, "row sums like those of a wave equation")
	case t.complex && !t.symmetric:
	case t.mixedSigns:
		parts = append(parts, "diagonal of both signs")
	case t.negative:
		parts = append(parts, "negative diagonal")
	default:
		parts = append(parts, "positive diagonal")
	}
	if t.blockSize > 1 {
		parts = append(parts, fmt.Sprintf("%d unknowns a node", t.blockSize))
	}
	if t.equations.advective {
		parts = append(parts, "mostly advection")
	}
	if t.modes {
		parts = append(parts, "near-nullspace known")
	}
	return strings.Join(parts, ", ")
}

// findings lists what was noticed.
func (t traits) findings() []string {
	if t.core != nil {
		return append([]string{t.outliers.summary()}, t.core.findings()...)
	}
	found := []string{t.summary()}
	add := func(condition bool, format string, args ...any) {
		if condition {
			found = append(found, fmt.Sprintf(format, args...))
		}
	}
	add(t.dominant, "diagonally dominant")
	add(t.balanced, "every row sums to zero")
	add(t.decades > 3, "the diagonal spans %.0f decades", t.decades)
	add(t.scaledColumns, "the columns appear to have been scaled")
	add(t.misscaled, "rows and columns appear to have been scaled")
	add(t.weak > 0.2, "anisotropic or of high contrast: %.0f%% of the entries are below a tenth of their row's largest", 100*t.weak)
	add(t.wrongSign > 0.05, "entries with the diagonal's sign make up %.0f%% of a row", 100*t.wrongSign)
	add(t.decoupled > 0, "%d rows are decoupled or only fix a value", t.decoupled)
	add(t.longestRow > int64(backend.LongRow(t.rows, t.entries)), "the longest row has %d entries", t.longestRow)
	return found
}

// warnings lists what the user should know, and likely mistakes.
func (t traits) warnings() (list []string) {
	if t.triangle {
		list = append(list, "the matrix is triangular: if it is half of a symmetric one, mark its file as symmetric or add the other half")
	}
	if t.balanced {
		list = append(list, "the matrix is singular, as every row sums to zero: x is determined only up to a constant")
	}
	return list
}

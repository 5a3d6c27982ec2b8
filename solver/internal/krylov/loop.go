package krylov

import (
	"math"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/dist"
)

// Status is how a solve ended, in the report's words.
type Status string

// The ends of a solve.
const (
	Converged     Status = "converged"
	MaxIterations Status = "max_iterations"
	Stagnated     Status = "stagnated"
	Diverged      Status = "diverged"
	Breakdown     Status = "breakdown"
	Cancelled     Status = "cancelled"
)

// Control steers one solve.
type Control struct {
	Norm Norm
	// The residual's norm must fall to Tolerance, or to Reduction times the first.
	Tolerance, Reduction float64
	// Scaled, if positive, bounds ‖W (b − A x)‖₂ / ‖W b‖₂ too, for the system's Weights. Size must then be ‖b‖₂.
	Scaled, Size  float64
	MaxIterations int
	Zero          bool // X holds zeros
	// Patience, if positive, ends the solve as stagnated once it looks set to need more iterations.
	Patience int
	// Idles says that the method may gain nothing for long and then converge, so that its rate is judged late.
	Idles bool
	// Persist lets the solve use all of that patience, whatever its rate so far.
	Persist bool
	// Corrections, if set, gives CG its start, and receives this solve's correction.
	Corrections *Corrections
	// Observe sees each iteration's residual from 0, and returns whether to go on.
	Observe func(iteration int, residual float64) bool
}

// Result is the outcome of a solve.
type Result struct {
	Status     Status
	Iterations int
	Residual   float64 // ‖b − A x‖ of the x that is left, computed afresh
	// Start is the share of the first residual that Corrections left to the iterations.
	Start float64
	// Rounding says that the solve stagnated where rounding errors decide the residual.
	Rounding bool
	// Scaled is ‖W (b − A x)‖₂ / ‖W b‖₂, if Control asked for it. Unproved says that it is above
	// its bound in a solve that has converged.
	Scaled   float64
	Unproved bool
	// Within says that Residual is within the tolerance, and Better that it is that or at most the first.
	Within, Better bool
	// History has the first residual and that of each iteration. Estimates that the true residual
	// has shown to be too low are raised to it.
	History []float64
}

// Settler is a preconditioner that solves for some unknowns exactly. With their residuals at zero from
// the start, a method works on the other rows alone, and CG needs only those to be symmetric.
type Settler interface {
	// Settle corrects those unknowns of x, whose residual r it may overwrite.
	Settle(x, r backend.Buffer)
}

// Solver iterates on one system. Its memory is the device's until the caller releases it.
type Solver struct {
	*workspace
	method method         // one of the next two
	wide   method         // made on first need
	narrow *narrow        // or nil
	saved  backend.Buffer // an earlier x, allocated if a solve drags on

	kind     Kind
	restart  int
	weighted *Solver // of W A x = W b, made on first need
}

// New records a method's iteration. restart bounds the basis of FGMRES.
func New(r dist.Rank, kind Kind, s System, restart int) *Solver {
	w := &workspace{System: s, Rank: r, n: s.A.Rows(), precision: backend.Float64, pipeline: &pipeline{}}
	w.x, w.r, w.scalars = s.X.Slice(0, w.n), w.vector(), backend.Zeros(w.Dev, backend.Float64, len(w.host))
	w.Dev.Label("krylov")
	solver := &Solver{workspace: w, kind: kind, restart: restart, narrow: newNarrow(w, kind)}
	solver.choose(true)
	return solver
}

// choose takes the narrow method if it may and there is one, and else the wide one.
func (s *Solver) choose(narrow bool) {
	if narrow && s.narrow != nil {
		s.method, s.narrow.parted, s.narrow.below = s.narrow, false, 0
		return
	}
	switch w := s.workspace; {
	case s.wide != nil:
	case s.kind == CG:
		s.wide = newCG(w)
	case s.kind == BiCGStab && s.Complex:
		s.wide = newComplexBiCGStab(w)
	case s.kind == BiCGStab:
		s.wide = newBiCGStab(w)
	case s.kind == FGMRES && s.Complex:
		s.wide = newComplexFGMRES(w, s.restart)
	case s.kind == FGMRES:
		s.wide = newFGMRES(w, s.restart)
	case s.kind == MINRES:
		s.wide = newMINRES(w)
	default:
		s.wide = newRichardson(w)
	}
	s.method = s.wide
}

// trueResidual sets r = b − A x and returns its norm, or +Inf if that is not a number.
func (w *workspace) trueResidual() float64 {
	w.A.Residual(w.r, w.B, w.X, backend.Dot(w.slot(spare), w.r))
	return w.normOfResidual(w.read()[spare])
}

func (w *workspace) normOfResidual(square float64) float64 {
	if norm := w.measure(square); !math.IsNaN(norm) {
		return norm
	}
	return math.Inf(1)
}

// firstResidual is trueResidual, which needs no product if x is zero.
func (s *Solver) firstResidual(zero bool) float64 {
	if !zero {
		return s.trueResidual()
	}
	s.Alone().Combine(backend.Sum(s.r, one(s.B)), backend.Dot(s.slot(spare), s.r))
	return s.normOfResidual(s.Total(s.slot(spare)))
}

// pass improves X until its residual, whose norm is given and which r holds, is within the
// tolerance. A method's own estimate only says when to look: success is always decided by the true
// residual, and the method restarts from that if it falls short. With keep, X never ends worse.
// The result's History leaves out the first residual.
func (s *Solver) pass(c Control, norm float64, keep bool) (result Result) {
	if m, ok := s.M.(Settler); ok && norm > c.Tolerance && c.MaxIterations > 0 {
		m.Settle(s.x, s.r)
		norm = s.trueResidual()
	}
	watch := newWatch(c, norm)
	savedNorm := math.Inf(1)
	save := func(norm float64) {
		if !s.saved.Present() {
			s.saved = s.vector()
		}
		s.Dev.Copy(s.saved, s.x)
		savedNorm = norm
	}
	parted := false
	for norm > c.Tolerance && result.Status == "" {
		if result.Status = watch.beforeStart(norm); result.Status != "" {
			break
		}
		if (keep || result.Iterations > 0) && norm < savedNorm {
			save(norm)
		}
		// A lazy method knows only the Euclidean norm, which is taken to stay in proportion.
		length, proportion := norm, 1.0
		if s.method.lazy() {
			length, proportion = s.length, norm/s.length
		}
		s.method.start(length)
		// An estimate that has fallen by the precision of float64 has parted from the truth.
		// Once that has happened, short runs show whether anything more can be gained.
		aim := max(c.Tolerance, 1e-15*norm)
		if parted {
			aim = max(min(c.Tolerance, norm/8), 1e-3*norm)
		}
		narrow, isNarrow := s.method.(*narrow)
		if isNarrow {
			narrow.aim = aim
		}
		estimate, sign, started := norm, proceed, result.Iterations
		for estimate > aim && sign == proceed && result.Status == "" {
			s.foresee(result.History[started:], aim, c.MaxIterations-result.Iterations)
			estimate, sign = s.method.step()
			estimate *= proportion
			result.Iterations, result.History = result.Iterations+1, append(result.History, estimate)
			result.Status = watch.after(estimate, sign)
			if s.cancelled(c, result.Iterations, estimate) {
				result.Status = Cancelled
			}
			if !s.method.lazy() && (result.Iterations >= saveAfter || watch.turned()) && estimate < savedNorm/2 && estimate > aim {
				save(estimate)
			}
		}
		*s.pipeline = pipeline{}
		s.method.finish()
		before := norm
		norm, parted = s.trueResidual(), estimate <= aim
		if s.method.lazy() && s.norm != Euclidean {
			estimate *= norm / s.length / proportion
			parted = estimate <= aim
		}
		correct(result.History[started:], norm)
		if isNarrow && (narrow.parted || estimate < norm/2) && norm > c.Tolerance {
			s.choose(false)
			parted = false
			continue
		}
		if result.Status == Breakdown && watch.fallen() {
			// Near the floor, rounding drives CG off along a null space. It starts again from its best.
			if parted = true; savedNorm < norm {
				s.Dev.Copy(s.x, s.saved)
				norm = s.trueResidual()
			}
			if result.Status = ""; !(norm < before/2) {
				result.Status, result.Rounding = Stagnated, true
			}
			continue
		}
		if (estimate < norm/2 && norm > before/2 || watch.atRounding()) && (result.Status == "" || result.Status == Stagnated) {
			result.Status, result.Rounding = Stagnated, true
		}
	}
	if norm > c.Tolerance && savedNorm < norm {
		s.Dev.Copy(s.x, s.saved)
		norm = s.trueResidual()
	}
	if result.Residual = norm; norm <= c.Tolerance {
		result.Status, result.Rounding = Converged, false
	}
	return result
}

func (s *Solver) cancelled(c Control, iteration int, residual float64) bool {
	return s.Any(c.Observe != nil && !c.Observe(iteration, residual))
}

// correct ends a run's estimates on the true residual. If the last was far below it, none stays below it.
func correct(estimates []float64, truth float64) {
	last := len(estimates) - 1
	for k := 0; k < last && estimates[last] < truth/2; k++ {
		estimates[k] = max(estimates[k], truth)
	}
	estimates[last] = truth
}

// saveAfter is the iteration from which good iterates are kept, in case later ones are worse.
const saveAfter = 40

package solver

import (
	"cmp"
	"fmt"

	"github.com/amgsrv/amgsrv/internal/method"
	"github.com/amgsrv/amgsrv/internal/order"
	"github.com/amgsrv/amgsrv/solver/internal/engine"
	"github.com/amgsrv/amgsrv/solver/internal/krylov"
	"github.com/amgsrv/amgsrv/sparse"
)

// examineSaddle sets t.saddle if the rows split into the two blocks of a saddle point. It looks only if the
// diagonal, the fields or the options suggest one.
func (s *Solver) examineSaddle(t *traits) error {
	o, labels := s.options, s.system.labels
	named := o.Preconditioner == method.Schur
	if labels == nil && (named || o.Preconditioner == "") {
		labels = s.skewFields(*t)
	}
	suggested := !t.equations.reservoir && (t.zeroDiagonals > 0 || t.mixedSigns || t.faintDiagonal || labels != nil && !t.symmetric)
	if core := t.core; core != nil && !core.mixedSigns && !core.faintDiagonal && (labels == nil || core.symmetric) { // only its outliers suggest one
		suggested = false
	}
	if t.zero || t.complex || !named && (o.Preconditioner != "" || o.Krylov == string(krylov.CG) || !suggested) {
		return nil
	}
	defer s.collectSetupTime()
	found, duals, err := s.engine.Saddle(labels)
	switch {
	case err != nil:
		return err
	case named && (found.Duals() == 0 || found.Duals() == t.rows):
		s.notef("schur finds no two blocks, so multigrid is used alone: it needs some rows whose diagonal is zero or of the other sign, or fields with two labels or more")
	case named || isSaddle(found):
		t.saddle, s.system.duals, s.system.labels = found, duals, labels
	}
	return nil
}

// skewFields returns labels for a saddle point whose diagonal has one sign, if its rows are on the host.
func (s *Solver) skewFields(t traits) []int32 {
	a := s.source.sorted
	if a == nil || s.source.shared() || t.symmetric || t.dominant || t.complex || t.mixedSigns || t.zeroDiagonals > 0 || !order.HasSkewPairs(a) {
		return nil
	}
	s.system.draw(17*int64(a.Rows), "the search for two blocks")
	return order.SkewFields(a)
}

// isSaddle reports whether a split is a true saddle point, and not a matrix with reordered or negated rows.
func isSaddle(s engine.Saddle) bool {
	if s.Duals() == 0 || s.Duals() > s.Coupled {
		return false
	}
	if s.Zero+s.Opposite < s.Alike { // only the labels speak for it
		return s.Rows > 0 && 10*s.Mirrored >= 9*s.Rows
	}
	return 10*s.Opposed >= 9*s.Rows && (s.Rows > 0 || s.Zero > 0)
}

// addConstantPressure adds the null vector of a closed domain, if the matrix has it.
func (c *climb) addConstantPressure() error {
	if c.traits.saddle.Duals() == 0 {
		return nil
	}
	v := sparse.NewDense(c.source.Rows(), 1)
	for _, i := range c.system.duals {
		v.Data[i] = 1
	}
	_, err := c.addNullVectors(v)
	return err
}

// schurRungs returns the attempts for a saddle point.
func schurRungs(t traits, o Options) []rung {
	if t.saddle.Duals() == 0 {
		return nil
	}
	why := fmt.Sprintf("%s: a saddle point with %d pressures or multipliers", t.summary(), t.saddle.Duals())
	rungs := []rung{{schurPlan(t, o, Options{}), why}}
	stronger := Options{Precision: "double", PreSweeps: new(3), PostSweeps: new(3), Krylov: string(krylov.FGMRES)}
	if !t.symmetric { // smoothed transfers make convection unstable on coarse levels
		stronger.Coarsening, stronger.Cycle = method.Aggregation, method.W
	}
	second := schurPlan(t, o, stronger)
	second.Saddle.Commutator = true
	return append(rungs, rung{second, "full precision, stronger smoothing and a commutator"})
}

// schurPlan returns the plan for a saddle point. The user's multigrid options apply to the primal block.
func schurPlan(t traits, user, rung Options) method.Plan {
	// The complement D K⁻¹ G squares the ratio of the blocks' units, so allow for a wider range of values.
	block := traits{symmetric: true, blockSize: 1, onGPU: t.onGPU, decades: t.decades + 4}
	defaults := Options{Smoother: method.Chebyshev, Precision: rung.Precision,
		PreSweeps: cmp.Or(rung.PreSweeps, new(2)), PostSweeps: cmp.Or(rung.PostSweeps, new(2))}

	if t.decades > 10 { // an estimate of the spectrum would see only the penalties
		defaults.Smoother = method.L1Jacobi
	}

	block.balanced = true // as in a closed domain
	complement := method.Node{Preconditioner: method.AMG, Why: "for the complement", BlockSize: 1,
		Multigrid: multigrid(block, Options{Precision: user.Precision, ReplicateRows: user.ReplicateRows}, defaults)}

	// Without a block size, only a row's largest entries are sure to couple the same component of a vector.
	threshold := 0.7
	if t.saddle.BlockSize > 1 {
		threshold = 0.25
	}
	block.balanced, defaults.Coarsening = false, rung.Coarsening
	block.modes = t.modes && t.fields <= 1
	user.Cycle = cmp.Or(user.Cycle, rung.Cycle)
	primal := method.Node{Preconditioner: method.AMG, Why: "for the primal block", BlockSize: max(1, t.saddle.BlockSize), Multigrid: multigrid(block, user, defaults)}
	if primal.Vector = t.decades <= 10; primal.Coarsening == method.Classical {
		primal.StrengthThreshold = first(threshold, user.StrengthThreshold)
	}

	// The basis may take as much memory as the matrix.
	p := method.Plan{Krylov: cmp.Or(user.Krylov, rung.Krylov, string(krylov.FGMRES)),
		Restart: cmp.Or(user.Restart, max(restart(t, user), int(min(200, t.entries/t.rows)))),
		Node:    method.Node{Preconditioner: method.Schur, BlockSize: 1, Inner: []method.Node{primal, complement}}}
	p.Saddle = method.Saddle{Constraints: t.saddle.Zero == t.saddle.Duals(), Definite: p.Krylov == string(krylov.MINRES), LongRows: t.longestRow > method.LongRow}
	return p
}

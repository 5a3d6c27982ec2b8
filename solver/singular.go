package solver

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/amgsrv/amgsrv/internal/dist"
	"github.com/amgsrv/amgsrv/solver/internal/engine"
	"github.com/amgsrv/amgsrv/solver/internal/krylov"
	"github.com/amgsrv/amgsrv/sparse"
)

// In this file A is the matrix of the climb's task: the solver's, or its transpose.

// v counts as a null vector if Aᵀ v is at most annihilated times |A|ᵀ |v|.
const annihilated = 1e-11

func (c *climb) nullspace() *nullspace {
	if c.task.Transposed {
		return &c.system.null[1]
	}
	return &c.system.null[0]
}

func (c *climb) ones() *sparse.Dense {
	return sparse.Vector(slices.Repeat([]float64{1}, c.source.Rows()))
}

// search finds the components whose columns all sum to zero. On several ranks, the matrix counts as
// one. If there is none and the rows sum to zero, it solves for a null vector.
func (c *climb) search(ctx context.Context) (err error) {
	sys, count := c.system, 1
	if err := sys.drawVectors(10, "the search for a null space"); err != nil {
		return err
	}
	n := nullspace{searched: true, component: make([]int32, sys.Rows())}
	if !sys.shared() {
		if n.component, count, err = c.engine.Components(); err != nil {
			return err
		}
	}
	sum, size, err := c.engine.Products(c.ones(), !c.task.Transposed)
	if err != nil {
		return err
	}
	n.sizes = make([]float64, count)
	for unknown := range slices.Chunk(n.component, sys.parts()) { // zeros may put a complex unknown's two rows in different components
		k := slices.Min(unknown)
		unknown[0], unknown[len(unknown)-1] = k, k
		n.sizes[k]++
	}
	n.sizes = sys.sum(n.sizes...)
	for j, k := range n.component {
		if math.Abs(sum.Data[j]) > annihilated*size.Data[j] {
			n.sizes[k] = 0
		}
	}
	if sys.anywhere(n.sizes[0] == 0) {
		n.sizes[0] = 0
	}
	if *c.nullspace() = n; n.hasConstants() {
		return nil
	}
	balanced := c.traits.balanced
	if c.task.Transposed {
		var refused []bool
		if refused, err = c.refuses(c.ones(), true); err != nil {
			return err
		}
		balanced = !refused[0]
	}
	if balanced {
		return c.solveForNullVector(ctx, sum)
	}
	return c.addConstantPressure()
}

// solveForNullVector adds w with wᵀ A = 0, if it finds one. That is 1 − y, where Aᵀ y = Aᵀ 1.
func (c *climb) solveForNullVector(ctx context.Context, columnSums *sparse.Dense) error {
	inner := c.newClimb(Options{Rtol: new(1e-12), Transpose: new(!c.task.Transposed)}, c.report, 0, nil)
	w := sparse.NewDense(columnSums.Rows, 1)
	inner.task.B, inner.task.X = columnSums.Data, w.Data
	inner.original, inner.searched = new(inner.task), true
	served := c.served
	err := inner.run(ctx)
	if c.served, c.astray = served, true; err != nil {
		return err
	}
	c.rewind()
	if err := c.build(ctx); err != nil {
		return err
	}
	floats.AddConst(-1, w.Data)
	_, err = c.addNullVectors(w)
	return err
}

// refuses reports for each vector whether the solver's matrix, or its transpose, fails to annihilate it.
func (c *climb) refuses(vectors *sparse.Dense, transposed bool) (refused []bool, err error) {
	sum, size, err := c.engine.Products(vectors, transposed)
	for j := 0; j < vectors.Cols && err == nil; j++ {
		refused = append(refused, c.system.norm(sum.Column(j)) > 1e3*annihilated*c.system.norm(size.Column(j)))
	}
	return refused, err
}

// addNullVectors adds to the null space those vectors that Aᵀ annihilates, and returns the number of the others.
func (c *climb) addNullVectors(vectors *sparse.Dense) (ignored int, err error) {
	refused, err := c.refuses(vectors, !c.task.Transposed)
	for j, no := range refused {
		if no {
			ignored++
		} else {
			c.nullspace().include(c.system, slices.Clone(vectors.Column(j)))
		}
	}
	return ignored, err
}

// learn adds the user's vectors to the null space, and the constant if the matrix is symmetric with zero row sums.
// If thorough, it also searches for singular components.
func (c *climb) learn(ctx context.Context, thorough bool) error {
	sys, n := c.system, c.nullspace()
	switch {
	case thorough && !n.searched:
		if err := c.search(ctx); err != nil {
			*n = nullspace{}
			return err
		}
	case n.sizes == nil && c.traits.balanced && c.traits.symmetric:
		n.sizes = []float64{float64(c.traits.rows)}
	}
	if sys.Nullspace == nil || n.given {
		return nil
	}
	if err := sys.drawVectors(3*sys.Nullspace.Cols, "the check of the nullspace"); err != nil {
		return err
	}
	ignored, err := c.addNullVectors(sys.Nullspace)
	if n.given = err == nil; ignored > 0 && c.traits.symmetric {
		c.notef("%d of the nullspace's vectors are ignored: the matrix does not annihilate them", ignored)
	}
	return err
}

// negligible reports whether a part of b is too small to affect convergence. part and norm are the Euclidean norms
// of that part and of b.
func (c *climb) negligible(part, norm float64) bool {
	reference := c.task.Reference
	if reference == 0 {
		if reference = 1; c.task.Initial {
			reference = 1e-4 // assumed until an attempt has measured the initial residual
		}
	}
	tolerance := max(c.task.Rtol*reference*norm, c.task.Atol)
	if c.task.Norm != krylov.Euclidean {
		tolerance /= math.Sqrt(float64(c.traits.rows))
	}
	return part <= max(tolerance/100, 1e-15*norm)
}

// measure returns the task's norm of a vector.
func (c *climb) measure(v []float64) float64 {
	switch c.task.Norm {
	case krylov.Sum:
		return c.system.sum(floats.Norm(v, 1))[0]
	case krylov.Largest:
		return slices.Max(slices.Concat(dist.AllGather(c.source.Comm.Host(), []float64{floats.Norm(v, math.Inf(1))})...))
	}
	return c.system.norm(v)
}

// project replaces the task's b by its part in A's range, unless the rest is negligible, and adjusts the
// tolerance. It reports whether it has.
func (c *climb) project(ctx context.Context, thorough bool) (changed bool, err error) {
	sys, n := c.system, c.nullspace()
	if err := c.learn(ctx, thorough); err != nil || n.empty() || c.projected && !thorough {
		return false, err
	}
	if !c.traits.balanced {
		c.notef("the matrix is singular: x is determined only up to its null space")
	}
	if err := sys.drawVectors(2, "the part of b that can be reached"); err != nil {
		return false, err
	}
	b := slices.Clone(c.task.B)
	n.remove(sys, b)
	rest := floats.SubTo(make([]float64, len(b)), c.task.B, b)
	if c.negligible(sys.norm(rest), sys.norm(c.task.B)) {
		sys.host.Give(16 * int64(len(b)))
		return false, nil
	}
	if c.projected { // more of the null space is known now
		sys.host.Give(16 * int64(len(b)))
		c.task.B, c.task.Rtol, c.task.Atol = c.original.B, c.original.Rtol, c.original.Atol
		floats.SubTo(rest, c.task.B, b)
	}
	if c.task.Initial && c.task.Reference == 0 {
		results, err := c.iterate(c.task) // no iteration is allowed
		if err != nil {
			return false, err
		}
		c.task.Reference = results[0].Reference
	}
	c.reference = cmp.Or(c.task.Reference, 1)
	norm, lost := c.measure(c.task.B), c.measure(rest)
	tolerance := max(c.task.Rtol*c.reference*norm, c.task.Atol)
	switch {
	case lost > tolerance:
		c.unreachable = lost / norm
	case c.task.Norm == krylov.Euclidean:
		tolerance *= math.Sqrt(1 - (lost/tolerance)*(lost/tolerance))
	default:
		tolerance -= lost
	}
	c.task.B, c.task.Rtol, c.task.Atol, c.projected = b, 0, max(tolerance, 1e-14*norm), true
	return true, nil
}

// judge sets the final status and residual after a solve with a projected b, by testing x against the original b.
func (c *climb) judge(original engine.Task) error {
	if !c.built { // the last rung could not be set up
		c.rung = 0
		if err := c.build(context.Background()); err != nil {
			return err
		}
	}
	original.Guess, original.Plain = original.X, original.Plain || c.status == Converged // the projected b has passed the other test
	original.Reference = c.reference
	results, err := c.iterate(original)
	if err != nil {
		return err
	}
	result := results[0]
	c.residual = finite(result.Residual)
	switch {
	case result.Status == krylov.Converged:
		c.status = Converged
	case c.unreachable > 0 && c.status != Cancelled:
		c.status, c.unsolved = Inconsistent, c.status != Converged && !c.trials[len(c.trials)-1].atFloor
	case c.status == Converged:
		c.status, c.rounding = Stagnated, true
	}
	c.attempts[len(c.attempts)-1].Status = c.status
	return nil
}

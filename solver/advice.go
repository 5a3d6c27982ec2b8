package solver

import (
	"fmt"
)

// advice says what is likely wrong when a solve has failed.
func (t traits) advice(o outcome) string {
	switch {
	case o.status == Cancelled:
		return ""
	case o.status == Inconsistent:
		rest := "x solves for the rest of b"
		if o.unsolved {
			rest = "The solve for the rest of b did not converge either"
		}
		return fmt.Sprintf("the matrix is singular, and no x can reach a part of b of relative size %.3g; "+
			"remove that part (for a Neumann problem, b's mean) or fix a value. %s", o.unreachable, rest)
	case o.hidden && o.status != IterationLimit:
		return "the residual is small only beside the largest rows, such as penalties, and x is not right in the others; " +
			"check that every part of the domain has a boundary condition"
	case o.rounding && o.residual > 1e-3:
		return "the matrix is singular, or nearly so in float64, and no x of moderate size reaches b; check b and the boundary conditions, or give the nullspace"
	case o.rounding:
		return fmt.Sprintf("rounding in float64 keeps the relative residual near %.1e, above the tolerance; raise rtol", o.residual)
	case t.triangle:
		return "only one triangle of the matrix is given; if it is symmetric, add the other"
	case o.status == IterationLimit:
		return "the iteration limit was reached; raise max_iterations"
	case t.blockSize > 1 && !t.modes:
		return "the matrix has several unknowns a node; for elasticity, give the coordinates or the near-nullspace"
	case t.wrongSign > 0.1 && t.blockSize == 1:
		return "the matrix is far from a diffusion problem; if it has several unknowns a node, interleave them and give block_size and the coordinates"
	case !t.maybeDefinite():
		return "the matrix is not symmetric and definite, and may be singular; check its boundary conditions, or give its nullspace"
	}
	return "the matrix may be indefinite or singular; check its boundary conditions, or give its nullspace"
}

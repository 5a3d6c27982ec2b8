package solver

import (
	"cmp"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/method"
	"github.com/amgsrv/amgsrv/solver/internal/krylov"
)

// first returns the first of the optional values that is set.
func first[T any](fallback T, choices ...*T) T {
	if p := cmp.Or(choices...); p != nil {
		return *p
	}
	return fallback
}

// plan returns a complete plan. Each setting is the user's if set, else the rung's, else chosen from the traits.
func plan(t traits, user, rung Options) method.Plan {
	if t.complex {
		return inRealForm(plan, t, user, rung)
	}
	p := method.Plan{Node: method.Node{Preconditioner: cmp.Or(user.Preconditioner, rung.Preconditioner, method.AMG), BlockSize: 1}}
	outer := krylov.FGMRES
	switch {
	case factorises(p.Preconditioner):
	case t.maybeDefinite():
		outer = krylov.CG
	case t.symmetric && p.Preconditioner == method.None:
		outer = krylov.MINRES
	case !t.symmetric && t.dominant:
		outer = krylov.BiCGStab
	}
	p.Krylov = cmp.Or(user.Krylov, rung.Krylov, string(outer))
	p.Restart = restart(t, user)
	if p.Preconditioner == method.IncompleteLU {
		p.DropTolerance = 1e-4
	}
	if p.Preconditioner != method.AMG {
		return p
	}

	p.Multigrid = multigrid(t, user, rung)
	if p.Coarsening != method.AIR && (p.Coarsening != method.Classical || p.IncompleteAlone()) {
		p.BlockSize = t.blockSize
	}
	if p.Coarsening == method.AIR {
		p.Krylov = cmp.Or(user.Krylov, string(krylov.FGMRES))
		p.Node = method.Node{Preconditioner: method.Scaled, Scaling: method.BlockRows, BlockSize: t.blockSize, Inner: []method.Node{p.Node}}
	} else if scaling := t.scaling(); scaling != method.Unscaled {
		p.Node = method.Node{Preconditioner: method.Scaled, Scaling: scaling, BlockSize: p.BlockSize, Inner: []method.Node{p.Node}}
	}
	if t.fields > 1 {
		p.Node = method.Node{Preconditioner: method.Interleaved, BlockSize: t.fields, Inner: []method.Node{p.Node}}
	}
	return p
}

// restart returns the user's restart length for FGMRES, or one from 30 to 200 at which the basis takes about 256
// MiB.
func restart(t traits, user Options) int {
	return cmp.Or(user.Restart, int(max(30, min(200, 16<<20/t.rows))))
}

// scaling returns the diagonal scaling under which the matrix suits multigrid best.
func (t traits) scaling() method.Scaling {
	switch {
	case t.misscaled && !t.modes && t.blockSize == 1:
		return method.BothSides
	case t.scaledColumns:
		return method.ColumnsOnly
	case !t.symmetric && (t.mixedSigns || t.dominant && t.decades > 2):
		return method.RowsOnly
	}
	return method.Unscaled
}

// multigrid returns the settings of one hierarchy, with the same precedence as plan.
func multigrid(t traits, user, rung Options) method.Multigrid {
	coarsening := method.Classical
	// Classical coarsening follows only entries whose sign is opposite to the diagonal's.
	if t.modes || t.blockSize > 1 || t.wrongSign > 0.4 {
		coarsening = method.SmoothedAggregation
	}
	if t.equations.diffusive {
		coarsening = method.Classical
	}
	if suitsAIR(t, user) {
		coarsening = method.AIR
	}
	c := method.Multigrid{Coarsening: cmp.Or(user.Coarsening, rung.Coarsening, coarsening), Symmetric: t.maybeDefinite()}
	smoother, cycle, sweeps, threshold, aggressive := method.L1Jacobi, method.V, 1, 0.25, 0
	switch c.Coarsening {
	case method.Classical:
		if t.mayBeStretched() {
			threshold = 0.55
		}
		if t.fillsIn() {
			aggressive = 1
		}
		if t.equations.diffusive && user.MaxLevels != 1 { // Jacobi's l1 diagonal would add up entries in different units
			c.Unknowns, smoother, threshold, aggressive = t.blockSize, method.ILU, 0.25, 0
		}
	case method.AIR:
		smoother, threshold, sweeps, c.Symmetric = method.FineFirst, 0.5, 0, false
	case method.Aggregation:
		cycle = method.K
	default:
		threshold, sweeps = 0.15, 2
		if c.Symmetric {
			smoother = method.Chebyshev
		}
	}
	c.Smoother, c.Cycle = cmp.Or(user.Smoother, rung.Smoother, smoother), cmp.Or(user.Cycle, cycle)
	c.StrengthThreshold = first(threshold, user.StrengthThreshold)
	c.MaxEntries = cmp.Or(user.InterpolationMaxEntries, 4)
	c.AggressiveLevels = first(aggressive, user.AggressiveLevels, rung.AggressiveLevels)
	c.PreSweeps, c.PostSweeps = first(sweeps, user.PreSweeps, rung.PreSweeps), first(sweeps, user.PostSweeps, rung.PostSweeps)
	if c.Coarsening == method.AIR {
		c.PostSweeps = first(airSweeps, user.PostSweeps)
	}
	c.MaxLevels = cmp.Or(user.MaxLevels, 30)
	const coarsestRows = 100
	c.CoarsestRows = cmp.Or(user.CoarsestRows, coarsestRows)
	// A level is replicated once exchanging its ghosts takes longer than working through all of it.
	replicate := 5000
	if t.onGPU {
		replicate = 30000
	}
	c.ReplicateRows = cmp.Or(user.ReplicateRows, replicate)
	// A GPU spends a small level's time on launches and waits. A report gives the default, which must choose this plan again.
	if t.onGPU && !t.balanced {
		if c.DirectRows = c.CoarsestRows; c.CoarsestRows == coarsestRows {
			c.DirectRows = method.MaxCoarsestRows
		}
	}

	// Interpolation keeps the constant only to float32. That shows in the coarsest matrix's zero
	// singular value: to second order with symmetry, to first order without.
	if t.balanced {
		c.Negligible = 1e-9
		if !t.symmetric {
			c.Negligible = 1e-6
		}
	}

	precision := "mixed"
	if max(t.decades, t.wholeDecades) > 16 { // too wide for float32
		precision = "double"
	}
	c.Values, c.Vectors = backend.Float32, backend.Float32
	if cmp.Or(user.Precision, rung.Precision, precision) == "double" {
		c.Values, c.Vectors = backend.Float64, backend.Float64
	}
	return c
}

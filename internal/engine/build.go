package engine

import (
	"math"

	"github.com/amgsrv/amgsrv/amg"
	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/dist"
	"github.com/amgsrv/amgsrv/internal/krylov"
	"github.com/amgsrv/amgsrv/internal/method"
)

// Inverse is a preconditioner on the host. It needs an engine of one rank.
type Inverse interface{ Solve(x, b []float64) }

// Build sets up a plan for the matrix from Load, and uses that up. inverse is for the plans
// that name a factorisation.
func (e *Engine) Build(p method.Plan, inverse Inverse) error {
	return e.each(&e.Setup, func(r *rank) {
		dev, a := r.Dev, r.a
		if p.BlockSize > 1 {
			dev.Label("blocks")
			a = r.a.Blocks(p.BlockSize)
			r.a.Free()
		}
		if p.Preconditioner == method.AMG {
			r.system.M, r.narrow = r.buildMultigrid(a, p), p.Vectors == backend.Float32
		}
		if r.transposed {
			a.Free()
			dev.Free(r.scales, r.coordinates, r.near)
			r.system.X, r.system.B = dev.Alloc(backend.Float64, r.rows), dev.Alloc(backend.Float64, r.rows)
			return
		}
		dev.Label("pack")
		switch {
		case r.hierarchy == nil || p.Scaling != method.Unscaled:
			r.system.A = a.Pack(backend.Float64, nil)
		case p.Values == backend.Float64:
			r.system.A = r.hierarchy.Finest()
		default:
			r.system.A = a.Pack(backend.Float64, r.hierarchy.Finest())
		}
		a.Free()
		dev.Free(r.scales, r.coordinates, r.near)

		columns := r.system.A.Columns()
		if r.hierarchy == nil {
			r.system.M = newHosted(r, columns, inverse)
		}
		r.system.X, r.system.B = dev.Alloc(backend.Float64, columns), dev.Alloc(backend.Float64, r.rows)
		r.solver = krylov.New(krylov.Kind(p.Krylov), r.system, p.Restart)
	})
}

func (r *rank) buildMultigrid(a dist.Matrix, p method.Plan) krylov.Preconditioner {
	dev, c := r.Dev, p.Multigrid
	if r.coordinates.Present() && p.BlockSize == r.dimension {
		r.near = dev.RigidModes(r.coordinates, r.dimension, r.origin)
	}
	if p.Scaling == method.Unscaled {
		dev.Free(r.scales)
		r.scales = backend.Buffer{}
		s := r.survey.Survey
		c.Floor = math.Ldexp(min(1e-12*s[backend.MaxDiagonal], 1e-6/s[backend.MaxInverse]), r.shift)
		r.hierarchy = r.buildHierarchy(a, c)
		return r.hierarchy
	}
	m := newScaled(r, p.Scaling)
	unit := a.WithValues(dev.ScaleMatrix(a.Matrix, m.left, m.right), a.BR, a.BC)
	c.Floor = 1e-12
	r.hierarchy = r.buildHierarchy(unit, c)
	dev.Free(unit.Val)
	if r.transposed {
		m.left, m.right = m.right.Slice(0, r.rows), m.left
	}
	m.wrap(r.hierarchy, a.Cols*a.BC)
	return m
}

func (r *rank) buildHierarchy(a dist.Matrix, c method.Multigrid) *amg.Hierarchy {
	if r.transposed {
		a = dist.Transpose(a)
		defer a.Free()
		c.PreSweeps, c.PostSweeps = c.PostSweeps, c.PreSweeps
	}
	return amg.Build(a, r.near, c)
}

// Levels calls visit with the size of each level of the hierarchy, if there is one.
func (e *Engine) Levels(visit func(rows, entries int64, distributed bool)) {
	if h := e.ranks[0].hierarchy; h != nil {
		h.Levels(visit)
	}
}

package engine

import (
	"slices"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/dist"
	"github.com/amgsrv/amgsrv/internal/method"
	"github.com/amgsrv/amgsrv/solver/internal/precond"
	"github.com/amgsrv/amgsrv/sparse"
)

// Known is what is known about this process's rows besides their entries.
type Known struct {
	// At most one of these. Coordinates has a row for each node, of 2 or 3 unknowns.
	Coordinates, NearNullspace *sparse.Dense
	// Fields has a label for each row, or is nil.
	Fields []int32
	// Mesh is for the plans that have Maxwell.
	Mesh *Mesh
	// Inverse is for the plans that name a factorisation.
	Inverse precond.Inverse
}

// Build sets up a plan for the matrix from Load. With reuse, it updates a preconditioner that Load
// has kept, if that was made for the same plan.
func (e *Engine) Build(p method.Plan, known Known, reuse bool) error {
	reuse = reuse && e.ranks[0].m != nil && p.Equal(e.ranks[0].plan)
	modes := make([]backend.Buffer, len(e.ranks))
	if core := p.Core(); !reuse && (core.Preconditioner == method.AMG || core.Preconditioner == method.Schur) && (known.Coordinates != nil || known.NearNullspace != nil) {
		if err := e.each(&e.Upload, func(r *rank) { modes[slices.Index(e.ranks, r)] = r.modes(known, core.BlockSize, p.Complex) }); err != nil {
			return err
		}
	}
	meshes, err := e.meshes(known.Mesh)
	if err != nil {
		return err
	}
	return e.each(&e.Setup, func(r *rank) {
		if !reuse {
			r.Dev.Free(r.kept...)
			r.m = precond.New(r.Rank, p.Node)
		}
		r.plan, r.kept, r.reused = p, nil, reuse
		modes, mesh := modes[slices.Index(e.ranks, r)], meshes[slices.Index(e.ranks, r)]
		fixed := r.fixedInverse()
		r.m.Update(r.matrix, precond.Known{Modes: modes, Rigid: modes.Present() && known.NearNullspace == nil, Mesh: mesh,
			Fields: r.own(known.Fields), Split: r.split, Floor: r.floor, Inverse: known.Inverse, Shift: r.shift})
		r.Dev.Free(modes)
		mesh.Free()
		r.sides[forward] = side{a: r.matrix.Pack(backend.Float64), narrow: r.matrix.Differences(), m: r.m, fixed: fixed}
		r.lane(forward, 0)
	})
}

// own returns the rank's part of this process's labels, which may be nil.
func (r *rank) own(labels []int32) []int32 {
	if labels == nil {
		return nil
	}
	return labels[r.offset:][:r.rows]
}

// modes returns the rank's rows of the near-nullspace, row by row, if nodes of the given size have one.
func (r *rank) modes(known Known, blockSize int, paired bool) backend.Buffer {
	r.Dev.Label("upload")
	if v := known.NearNullspace; v != nil {
		defer backend.Draw(r.Dev, 8*int64(r.rows*v.Cols), "the near-nullspace").Close()
		byRow := make([]float64, r.rows*v.Cols)
		for j := range v.Cols {
			for i, x := range v.Column(j)[r.offset:][:r.rows] {
				byRow[i*v.Cols+j] = x
			}
		}
		return backend.Put(r.Dev, byRow)
	}
	c := known.Coordinates
	switch {
	case paired && 2*c.Cols == blockSize:
		modes := r.rigidModes(c, blockSize)
		defer r.Dev.Free(modes)
		return r.Dev.RealForm(modes, c.Cols*(c.Cols+1)/2, false)
	case !paired && c.Cols == blockSize:
		return r.rigidModes(c, blockSize)
	}
	return backend.Buffer{}
}

// rigidModes returns those of the rank's nodes, which have blockSize rows each.
func (r *rank) rigidModes(c *sparse.Dense, blockSize int) backend.Buffer {
	first, nodes := r.offset/blockSize, r.rows/blockSize
	coordinates := r.Dev.Alloc(backend.Float64, nodes*c.Cols)
	defer r.Dev.Free(coordinates)
	var corner []float64
	for axis := range c.Cols {
		if c.Data == nil && nodes > 0 {
			own := r.coordinates.Slice(axis*nodes, (axis+1)*nodes)
			r.Dev.Copy(coordinates.Slice(axis*nodes, (axis+1)*nodes), own)
			corner = append(corner, backend.Get[float64](r.Dev, own.Slice(0, 1))...)
			continue
		}
		values := c.Column(axis)[first:][:nodes]
		r.Dev.Upload(coordinates.Slice(axis*nodes, (axis+1)*nodes), backend.AsBytes(values))
		corner = append(corner, values[:min(1, nodes)]...)
	}
	// Rotations about a node of the mesh lose no digits to a distant origin.
	var origin [3]float64
	for _, point := range dist.AllGather(r.Rank, corner) {
		if copy(origin[:], point) > 0 {
			break
		}
	}
	return r.Dev.RigidModes(coordinates, c.Cols, origin)
}

// Reused reports whether the preconditioner was made for earlier values, and updated.
func (e *Engine) Reused() bool { return e.ranks[0].reused }

// Describe says what Build has made.
func (e *Engine) Describe() precond.Description { return e.ranks[0].m.Describe() }

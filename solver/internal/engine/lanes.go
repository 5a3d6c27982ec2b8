package engine

import (
	"cmp"
	"math"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/dist"
	"github.com/amgsrv/amgsrv/solver/internal/krylov"
	"github.com/amgsrv/amgsrv/solver/internal/precond"
)

// MaxTasks is the most right-hand sides that share their passes over the matrices.
const MaxTasks = dist.MaxTogether

// The sides of a setup.
const (
	forward = iota
	backward
)

func sideOf(transposed bool) int {
	if transposed {
		return backward
	}
	return forward
}

// side is the matrix or its transpose, with a preconditioner.
type side struct {
	a       *dist.Operator
	narrow  *dist.Operator // a for float32 vectors, or nil
	m       precond.Preconditioner
	lanes   []*lane
	weights krylov.Weights // from the first solve on
	fixed   backend.Buffer // see fixedInverse; absent in the transpose
}

// lane is the vectors and the recorded work for one right-hand side.
type lane struct {
	system krylov.System
	solver *krylov.Solver

	// Of Apply.
	cycle   backend.Program
	in, out backend.Buffer
}

func (l *lane) x() backend.Buffer { return l.system.X.Slice(0, l.system.B.Len) }

// lane returns the k-th lane of a side. Both are made on first need, and kept.
func (r *rank) lane(which, k int) *lane {
	s := &r.sides[which]
	if s.a == nil {
		r.Dev.Label("transpose")
		s.a = r.sides[forward].a.Transposed()
		s.m = r.m.Transposed(s.a)
	}
	for len(s.lanes) <= k {
		system := krylov.System{A: s.a, M: s.m, X: r.Dev.Alloc(backend.Float64, s.a.Columns()), B: r.Dev.Alloc(backend.Float64, r.rows), Weights: &s.weights, Complex: r.plan.Complex}
		if s.narrow != nil {
			system.Narrow, system.Gain = s.narrow, r.matrix.Gain
		}
		if len(s.lanes) > 0 {
			system.M = s.m.Twin()
		}
		s.lanes = append(s.lanes, &lane{system: system, solver: krylov.New(r.Rank, krylov.Kind(r.plan.Krylov), system, r.plan.Restart)})
	}
	return s.lanes[k]
}

// weigh gives a side the weights of its rows, unless it has them.
func (r *rank) weigh(which int) {
	s := &r.sides[which]
	if s.weights.Present() {
		return
	}
	r.Dev.Label("krylov")
	weights, square := cmp.Or(s.narrow, s.a).RowWeights(), r.Dev.Alloc(backend.Float64, 1)
	rows := dist.SumHost(r.Rank, float64(r.rows))[0]
	s.weights = krylov.Weights{Buffer: weights, Mean: r.Length(weights, square) / math.Sqrt(rows)}
	r.Dev.Free(square)
}

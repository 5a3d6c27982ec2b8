package solver

import (
	"cmp"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/method"
	"github.com/amgsrv/amgsrv/internal/order"
	"github.com/amgsrv/amgsrv/solver/internal/krylov"
)

// maxwellRungs returns the attempts with the auxiliary-space method, if the system has a mesh for it.
func maxwellRungs(t traits, o Options) []rung {
	if !t.mesh {
		return nil
	}
	stronger := Options{Krylov: string(krylov.FGMRES), Precision: "double", PreSweeps: new(3), PostSweeps: new(3), AggressiveLevels: new(0)}
	return []rung{{maxwellPlan(t, o, Options{}), t.summary() + ", edge elements with their gradient"},
		{maxwellPlan(t, o, stronger), "full precision and stronger smoothing, under a method that needs no definiteness"}}
}

// maxwellPlan returns the plan for edge elements. The user's multigrid options apply to both auxiliary spaces, and
// the smoother's options to the edges too.
func maxwellPlan(t traits, user, rung Options) method.Plan {
	if t.complex {
		t.waves = 0 // the sums of an edge's row mean nothing
		return inRealForm(maxwellPlan, t, user, rung)
	}
	nodal := traits{blockSize: 1, onGPU: t.onGPU, decades: t.decades, symmetric: t.maybeDefinite()}
	gradients := method.Node{Preconditioner: method.AMG, Why: "for gradients", BlockSize: 1, Multigrid: multigrid(nodal, user, rung)}
	gradients.StrengthThreshold = first(0.5, user.StrengthThreshold) // for stretched elements: see mayBeStretched
	vectors := gradients
	vectors.Why = "for nodal vector fields, component by component"
	// This space has three times the rows, and more help from the smoother than the gradients have.
	vectors.AggressiveLevels = first(1, user.AggressiveLevels, rung.AggressiveLevels)
	gradients.Values, gradients.Vectors = backend.Float64, backend.Float64

	const sweeps = 2
	edges := method.Multigrid{Smoother: cmp.Or(user.Smoother, method.Chebyshev), Symmetric: t.maybeDefinite(), Values: vectors.Values, Vectors: vectors.Vectors,
		PreSweeps: first(sweeps, user.PreSweeps, rung.PreSweeps), PostSweeps: first(sweeps, user.PostSweeps, rung.PostSweeps)}
	outer := krylov.FGMRES
	if t.maybeDefinite() {
		outer = krylov.CG
	}
	return method.Plan{Krylov: cmp.Or(user.Krylov, rung.Krylov, string(outer)), Restart: restart(t, user),
		Node: method.Node{Preconditioner: method.Maxwell, BlockSize: 1, Multigrid: edges, Inner: []method.Node{vectors, gradients}}}
}

// meshAdvice returns advice, and adds it to the warnings, if the matrix looks like curl-curl and its gradient is
// missing or does not fit. It samples rows, so it is called only after a poor solve or where no solve will follow.
// It is collective.
func (s *Solver) meshAdvice() (advice string) {
	t, sys := s.traits, s.system
	if t.dominant || t.wrongSign < 0.05 || t.modes || t.saddle.Duals() > 0 || sys.gradientUnused || sys.complex() || t.mesh && sys.shared() {
		return ""
	}
	suspect := false
	_ = s.sample(func(a order.Rows) { // without the sample there is only less advice
		suspect = (!t.mesh || !order.AnnihilatesGradients(a, sys.partitionedMesh().Gradient)) && order.CurlCurl(a)
	})
	if !sys.anywhere(suspect) {
		return ""
	}
	advice = "the matrix looks like curl-curl; for edge elements of the lowest order, " +
		"give the gradient (edges × vertices, with −1 and 1 in each row) and the vertices' coordinates"
	if t.mesh {
		advice = "the gradient does not fit the matrix, which should nearly annihilate its columns; " +
			"check that its rows come in the order of the matrix's edges, and that each edge has the same direction in both"
	}
	s.notef("%s", advice)
	return advice
}

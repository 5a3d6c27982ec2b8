package solver

// trial is the outcome of one attempt, as the policy sees it.
type trial struct {
	rung       int
	status     Status
	iterations int
	residual   float64 // of the best x so far, relative to b
	rounding   bool    // rounding errors decide the residual
	atFloor    bool    // the residual is about what rounding x to float64 leaves
	overflowed bool    // the guess's residual was not finite
	reused     bool    // its coarsening was made for earlier values
	afresh     bool    // it started from the user's guess, not from the best x

	// Whether the null space has been searched for, and whether that search has just projected b.
	searched, projected bool
}

// action is what a solve does after an attempt.
type action int

const (
	stop         action = iota
	repeat              // iterate on the present rung, from the best x
	repeatAfresh        // the same, from the user's guess
	dropGuess           // the same, from zero
	recoarsen           // the same, with a coarsening for the present values
	search              // look for singular components, and take out of b what they cannot reach
	ascend              // iterate on the next rung, from the best x
	ascendAfresh        // the same, from the user's guess
	factorise           // iterate with the exact factorisation, from the user's guess
)

// An attempt can be limited by rounding only because its x has grown along a null space, and another
// method may then do better. Below these relative residuals that is ruled out: surelyRounding if the
// method's estimate differs from the true residual, and soundFloor if rounding x explains the residual.
const (
	surelyRounding = 1e-11
	soundFloor     = 1e-6
)

// rungs is what decide needs to know about a ladder.
type rungs struct {
	count int
	exact int // the rung of the exact factorisation, or −1
}

// decide returns the next action, given the attempts so far and the limit on their total iterations.
func decide(trials []trial, ladder rungs, limit int) action {
	if len(trials) == 0 {
		return repeat
	}
	for _, t := range trials {
		limit -= t.iterations
	}
	switch last := trials[len(trials)-1]; {
	case last.status == Converged || last.status == Cancelled || last.atFloor || limit <= 0:
		return stop
	case last.overflowed && len(trials) == 1:
		return dropGuess
	case last.projected: // x has grown along the null space
		return repeatAfresh
	case last.reused && !last.rounding:
		return recoarsen
	case !last.searched:
		return search
	case last.rung+1 >= ladder.count || last.rounding && last.residual < surelyRounding:
		return stop
	case last.rounding && !last.afresh:
		return ascendAfresh
	case last.rounding && last.rung < ladder.exact: // multigrid may take a matrix for singular that is not
		return factorise
	case last.rounding:
		return stop
	}
	return ascend
}

package solver

import (
	"context"
	"fmt"
	"math"

	"github.com/amgsrv/amgsrv/sparse"
)

// Update gives the matrix new values. a must have the pattern of the matrix given to New,
// and takes its place. After an error the earlier matrix is still in place.
//
// It keeps the coarsening, which makes it much cheaper than New. When the values have changed too
// much for that, or solves have slowed, the hierarchy is rebuilt and the report has a warning.
func (s *Solver) Update(ctx context.Context, a *sparse.CSR) error {
	if err := s.enter(ctx); err != nil {
		return err
	}
	defer s.leave()
	return classify(s.update(ctx, a))
}

func (s *Solver) update(ctx context.Context, a *sparse.CSR) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	earlier, itsTraits := s.system.Matrix, s.traits
	if err := s.system.replaceValues(a); err != nil {
		return err
	}
	if s.rewind(); !s.built || s.hosted {
		s.rung, s.served = 0, 0 // multigrid gets another chance
	}
	s.reuse.next(s.built && !s.hosted)
	s.ladder, s.built, s.seconds = nil, false, Seconds{}
	err := s.build(ctx)
	if err != nil { // the next solve sets it up afresh
		s.system.Matrix, s.traits, s.ladder, s.reuse = earlier, itsTraits, nil, reuse{}
	}
	return err
}

// reuse decides how long a coarsening serves.
type reuse struct {
	keep    bool   // the next load is to keep it
	offered bool   // the next setup may use it
	traits  traits // of the values that it was made for
	note    string // why it was last given up

	// pace is the iterations a digit that it took at first; 0 if unknown.
	pace float64
	// The cycles that a caller has applied since the last update, and before the first.
	cycles, firstCycles int
}

// slowed reports whether a count of iterations is well above an earlier one.
func slowed(now, first float64) bool { return now > allowance(first) }

func allowance(first float64) float64 { return 1.5*first + 3 }

// next begins an update.
func (u *reuse) next(built bool) {
	u.keep, u.offered, u.note = built, built, ""
	if u.firstCycles == 0 {
		u.firstCycles = u.cycles
	}
	if built && slowed(float64(u.cycles), float64(u.firstCycles)) {
		u.giveUp("convergence had slowed")
	}
	u.cycles = 0
}

func (u *reuse) giveUp(why string) {
	u.keep, u.offered, u.note = false, false, fmt.Sprintf("the hierarchy was rebuilt, as %s", why)
}

// check gives the coarsening up if the strengths of the connections must have changed.
func (u *reuse) check(t traits) {
	if u.offered && (math.Abs(t.decades-u.traits.decades) > 2 || math.Abs(t.weak-u.traits.weak) > 0.1) {
		u.giveUp("the values have changed greatly")
	}
}

// restart notes a coarsening made afresh.
func (u *reuse) restart(t traits) { *u = reuse{traits: t, note: u.note} }

// limit returns the iterations that a kept coarsening gets to reach a relative residual from 1.
func (u *reuse) limit(rtol float64) int {
	const unknownPace = 8
	pace := u.pace
	if pace == 0 {
		pace = unknownPace
	}
	return int(allowance(pace * min(16, max(1, -math.Log10(rtol)))))
}

// observe learns the pace from the first solve that gains a few digits.
func (u *reuse) observe(iterations int, from, to float64) {
	if digits := math.Log10(from / to); u.pace == 0 && digits >= 2 && !math.IsInf(digits, 0) {
		u.pace = float64(iterations) / digits
	}
}

package solver

import (
	"os"
	"strings"

	"github.com/amgsrv/amgsrv/internal/dist"
)

// Sent returns what a solver's first partition has sent so far.
func Sent(s *Solver) dist.Traffic { return s.engine.Partitions()[0].Traffic }

// The tests' systems are small, and still must reach products both with and without overlap, and abridged ones.
func init() {
	if !strings.Contains(strings.Join(os.Args, " "), "-test.bench") {
		dist.OverlapFrom, dist.AbridgeFrom = 1000, 20000
	}
}

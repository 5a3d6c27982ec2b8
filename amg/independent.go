package amg

import (
	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/dist"
)

// graph is a matrix's strong connections, and what the search for coarse points finds in them.
type graph struct {
	dist.Matrix
	dev       backend.Device
	exchanger *dist.Exchanger
	borrowed  bool           // all connections are strong, so the matrix is the filter's input
	keys      backend.Buffer // each row's fate, with ghosts
}

func strongConnections(a dist.Matrix, threshold, dominance float64) *graph {
	dev := a.Rank.Dev
	s := a.With(dev.Filter(a.Matrix, threshold, dominance))
	return &graph{Matrix: s, dev: dev, exchanger: s.Exchanger(1), borrowed: s.Ptr == a.Ptr}
}

func (s *graph) free() {
	if !s.borrowed {
		s.Free()
	}
	s.exchanger.Free()
	s.dev.Free(s.keys)
}

// chooseCoarse marks a maximal set of points that are more than distance connections apart.
// Distance 1 is PMIS (De Sterck, Yang and Heys 2006), and distance 2 is MIS-2 (Bell, Dalton and
// Olson 2012). In each round the points that outrank all undecided ones near them turn coarse.
func (s *graph) chooseCoarse(distance int, byDependents bool) {
	dev := s.dev
	var counts, seen backend.Buffer
	if byDependents {
		counts = backend.Zeros(dev, backend.Int32, s.Cols)
		dev.CountDependents(counts, s.Matrix.Matrix)
		s.exchanger.AddBack(counts)
	}
	keys, next, pending := dev.Alloc(backend.Int32, s.Cols), dev.Alloc(backend.Int32, s.Cols), backend.Zeros(dev, backend.Int32, 1)
	dev.Prioritise(keys, s.Matrix.Matrix, counts, s.FirstRow(), byDependents && distance == 1)
	s.exchanger.Fill(keys)
	if distance == 2 {
		seen = dev.Alloc(backend.Int32, s.Cols)
	}
	for round := 1; ; round++ {
		view := keys
		if distance == 2 {
			dev.Spread(seen, keys, s.Matrix.Matrix, round == 1)
			s.exchanger.Fill(seen)
			view = seen
		}
		dev.Decide(next, keys, view, s.Matrix.Matrix, pending, round)
		keys, next = next, keys
		s.exchanger.Fill(keys)
		// A spare round costs less than a read-back.
		if round >= 6 && round%3 == 0 && !s.Rank.Any(backend.Get[int32](dev, pending)[0] == int32(round)) {
			break
		}
	}
	dev.Free(counts, seen, next, pending)
	s.keys = keys
}

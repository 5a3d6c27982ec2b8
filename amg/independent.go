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
	lines     backend.Lines  // for breaking ties, if Starts is present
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
	s.dev.Free(s.keys, s.lines.Starts)
}

// chooseCoarse marks a maximal set of points that are more than distance connections apart.
// Distance 1 is PMIS (De Sterck, Yang and Heys 2006), and a greater one is MIS-k (Bell, Dalton and
// Olson 2012). In each round the points that outrank all undecided ones near them turn coarse.
func (s *graph) chooseCoarse(distance int, byDependents bool) {
	dev := s.dev
	var counts backend.Buffer
	if byDependents {
		counts = backend.Zeros(dev, backend.Int32, s.Cols)
		dev.CountDependents(counts, s.Matrix.Matrix)
		s.exchanger.AddBack(counts)
	}
	keys := dev.Alloc(backend.Int32, s.Cols)
	dev.Prioritise(keys, s.Matrix.Matrix, counts, s.FirstRow(), byDependents && distance == 1)
	if s.lines.Starts.Present() {
		dev.Align(keys.Slice(0, s.Rows), s.lines)
	}
	seen := make([]backend.Buffer, distance-1) // the largest keys within 1, 2, … connections
	for k := range seen {
		seen[k] = dev.Alloc(backend.Int32, s.Cols)
	}
	s.keys = settle(s.Matrix, s.exchanger, keys, distance > 1, func(next, keys, pending backend.Buffer, round int) {
		view := keys
		for _, further := range seen {
			dev.Spread(further, view, s.Matrix.Matrix, round == 1)
			s.exchanger.Relay(further)
			view = further
		}
		dev.Decide(next, keys, view, s.Matrix.Matrix, pending, round)
	})
	dev.Free(append(seen, counts)...)
}

// settle runs rounds until no rank's keys are pending. It takes over keys, and returns the last
// ones, with their ghosts. inPlace says that step may write next over keys, since it relays another vector first.
func settle(a dist.Matrix, exchanger *dist.Exchanger, keys backend.Buffer, inPlace bool, step func(next, keys, pending backend.Buffer, round int)) backend.Buffer {
	r, rows := a.Rank, a.RowLayout.Total()
	next, pending := keys, backend.Zeros(r.Dev, backend.Int32, 1)
	defer r.Dev.Free(pending)
	if !inPlace {
		next = r.Dev.Alloc(backend.Int32, keys.Len)
		defer func() { r.Dev.Free(next) }()
	}
	first := 6
	if rows > 5000 { // which are never done that soon
		first = 9
	}
	exchanger.Relay(keys)
	for round := 1; ; round++ {
		step(next, keys, pending, round)
		keys, next = next, keys
		exchanger.Relay(keys)
		// A spare round costs less than a read-back.
		if round >= first && round%3 == 0 && !r.Any(backend.Get[int32](r.Dev, pending)[0] == int32(round)) {
			return keys
		}
	}
}

package amg

import (
	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/dist"
)

// pass is one step of interpolation: each fine row becomes a weighted sum of its strong
// neighbours' rows, so each pass reaches one connection further.
type pass struct {
	rule   backend.Rule
	settle bool    // rows that have been reached stay as they are
	keep   int     // entries a row
	drop   float64 // the share of a row's largest weight below which one is dropped
}

// interpolate starts from the injection of the coarse points, and applies the passes.
func (s *graph) interpolate(passes ...pass) dist.Matrix {
	dev := s.dev
	injection := dev.Inject(s.keys, s.Rows)
	p := dist.NewMatrix(s.Rank, injection, s.RowLayout, s.Rank.Layout(injection.Cols), nil)
	var share backend.Buffer
	for n, step := range passes {
		next := dev.Alloc(backend.Float32, s.Cols)
		scale, self := dev.Weigh(backend.Weighing{Rule: step.rule, Settle: step.settle, Keys: s.keys, Share: share, NextShare: next}, s.Matrix.Matrix)
		if n+1 < len(passes) {
			s.exchanger.Fill(next)
		}
		further := dist.Multiply(s.Matrix, p, backend.Multiplication{Scale: scale, Self: self, Keep: step.keep, Drop: step.drop, Interim: n+1 < len(passes)})
		p.Free()
		dev.Free(scale, self, share)
		p, share = further, next
	}
	dev.Free(share)
	return p
}

package gpu

import (
	"github.com/amgsrv/amgsrv/gpu/internal/kernel"
	"github.com/amgsrv/amgsrv/internal/backend"
)

func (d *device) Refill(a *backend.Operator, r backend.Refilling) (drift backend.Drift) {
	m, refill := csr(a.Matrix, a.Shift), kernel.RefillAny
	switch a.BR {
	case 1:
		refill = kernel.Refill1
	case 3:
		refill = kernel.Refill3
	}
	blocks, span := spans(ceilDiv(m.Threads(), kernel.Block), maxPartials)
	bytes := a.Val.Bytes() + r.Values.Bytes() + r.Copy.Bytes() + r.Sizes.Bytes() + r.Weights.Bytes() + 2*r.Inverse.Bytes()
	d.launchBlocks(blocks, kernel.Block, 0, bytes, refill.With(kernel.RefillArgs{M: m, Size: a.BR, Values: r.Values, Expanded: r.Expanded, Scale: r.Scale,
		Sizes: r.Sizes, Copy: vector(r.Copy), Inverse: vector(r.Inverse), FirstInverse: vector(r.FirstInverse), Weights: r.Weights, Partial: d.partials, Span: span}))
	d.reduce(drift[:], blocks, backend.DriftGrowth)
	if r.Short != nil {
		d.Abridge(r.Short, a, backend.Abridging{})
	}
	return drift
}

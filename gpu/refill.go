package gpu

import (
	"cmp"

	"github.com/amgsrv/amgsrv/gpu/internal/kernel"
	"github.com/amgsrv/amgsrv/internal/backend"
)

var refills = map[int]kernel.Kernel[kernel.RefillArgs]{1: kernel.Refill1, 3: kernel.Refill3}

func (d *device) Refill(a *backend.Operator, r backend.Refilling) (drift backend.Drift) {
	args := kernel.RefillArgs{M: csr(a.Matrix, a.Shift), Size: a.BR, Values: r.Values, Expanded: r.Expanded, Scale: r.Scale, Sizes: r.Sizes,
		Copy: vector(r.Copy), Inverse: vector(r.Inverse), FirstInverse: vector(r.FirstInverse), Weights: r.Weights, Partial: d.partials}
	bytes := a.Val.Bytes() + r.Values.Bytes() + r.Copy.Bytes() + r.Sizes.Bytes() + r.Weights.Bytes() + 2*r.Inverse.Bytes()
	refill, threads, shared := cmp.Or(refills[a.BR], kernel.RefillAny), kernel.Block, 0
	fused := r.Short != nil && r.Values.Present() && a.Scalar()
	if fused {
		refill, threads, args.Copy, args.Words = kernel.RefillWords, stagedThreads, vector(r.Short.Val), abridged(r.Short)
		args.Room, shared = stage(a.Matrix, a.Shift)
		bytes += 3 * a.Col.Bytes()
	}
	var blocks int
	blocks, args.Span = spans(ceilDiv(args.M.Threads(), threads), maxPartials)
	d.launchBlocks(blocks, threads, shared, bytes, refill.With(args))
	if d.reduce(drift[:], blocks, backend.DriftGrowth); r.Short != nil && !fused {
		d.Abridge(r.Short, a, backend.Abridging{})
	}
	return drift
}

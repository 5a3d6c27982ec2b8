package gpu

import (
	"github.com/amgsrv/amgsrv/gpu/internal/kernel"
	"github.com/amgsrv/amgsrv/internal/backend"
)

func (d *device) Invert(a backend.Matrix, floor, most float64) (inverse backend.Matrix, ok bool) {
	n := a.Rows * a.BR
	inverse = backend.Matrix{Rows: n, Cols: n, BR: 1, BC: 1, Longest: n, Ptr: backend.Zeros(d, backend.Int32, n+1), Col: d.Alloc(backend.Int32, n*n)}
	args := kernel.DenseArgs{M: csr(a, 0), Out: csr(inverse, 0), Size: a.BR, N: n, Floor: floor, Most: most,
		From: d.Alloc(backend.Float64, n*n), To: backend.Zeros(d, backend.Float64, n*n), Refused: backend.Zeros(d, backend.Int32, 1)}
	d.launch(n*kernel.Warp, kernel.DenseSpread.With(args))
	for tiles := ceilDiv(n, kernel.DenseTile); args.First < n; args.First += kernel.Panel {
		args.From, args.To = args.To, args.From
		d.launch(tiles*tiles*kernel.Block, kernel.DenseEliminate.With(args))
	}
	args.From, args.To = args.To, args.From
	d.launch(n*kernel.Warp, kernel.DenseFinish.With(args))
	inverse.Val, ok = args.From, backend.Get[int32](d, args.Refused)[0] == 0
	d.Free(args.To, args.Refused)
	return inverse, ok
}

package gpu

import (
	"github.com/amgsrv/amgsrv/gpu/internal/kernel"
	"github.com/amgsrv/amgsrv/internal/backend"
)

// abridged names an operator's Extras; see kernels/abridged.cuh.
func abridged(a *backend.Operator) kernel.Abridged {
	return kernel.Abridged{Sums: a.Extras[0], Words: a.Extras[1], Heads: a.Extras[2], Slices: a.Extras[3]}
}

func (d *device) Abridge(short, a *backend.Operator, also backend.Abridging) {
	abridge, slices := kernel.Abridge1, ceilDiv(a.Rows<<a.Shift, kernel.Warp)
	words := func(n int) backend.Buffer { return d.Alloc(backend.Int32, n) }
	if !a.Scalar() {
		abridge = kernel.Abridge3
	}
	switch {
	case abridged(short).Words.Present():
	case a.Scalar():
		short.Extras = [...]backend.Buffer{d.Alloc(backend.Float32, a.Rows), words(a.NNZ() + kernel.SliceSlack*slices), words(kernel.Warp * slices), words(4 * slices)}
	default:
		short.Extras = [4]backend.Buffer{1: words(4 * a.NNZ()), 2: words(9 * a.Rows)}
	}
	d.launch(slices*kernel.Warp, abridge.With(kernel.AbridgeArgs{M: csr(a.Matrix, a.Shift), Val: vector(a.Val), Narrow: short.Val, Out: abridged(short),
		Weights: also.Weights, Inverse: also.Inverse, Floor: also.Floor}))
}

// abridgedForm returns the last word in the name of the kernel for some products like p.
func abridgedForm(a *backend.Operator, p backend.Product, vectors int) string {
	switch with := p.Dots.With; {
	case !a.Scalar():
		return "blocks"
	case a.Reading != backend.Rough:
		return "differences"
	case vectors == 1 && p.Dots.Out.Len == 0:
		return "bare"
	case vectors == 1 && with[1].Present() && with[0] == p.B && with[1].Kind == backend.Float32 && with[1].Block != p.Y.Block:
		return "cg"
	}
	return "words"
}

// matrixBytes returns what a product reads of a matrix, if all its slices fit the words.
func matrixBytes(a *backend.Operator) int {
	switch b := abridged(a); {
	case a.Reading != backend.Rough:
		return a.Ptr.Bytes() + a.Col.Bytes() + a.Val.Bytes() + b.Sums.Bytes()
	case a.Scalar():
		return 4*(a.NNZ()-a.Rows) + b.Heads.Bytes() + b.Slices.Bytes()
	default:
		return a.Ptr.Bytes() + a.Col.Bytes() + b.Words.Bytes() + b.Heads.Bytes()
	}
}

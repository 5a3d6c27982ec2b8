package gpu

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/amgsrv/amgsrv/gpu/internal/kernel"
	"github.com/amgsrv/amgsrv/internal/backend"
)

func (d *device) RowWeights(a *backend.Operator) backend.Buffer {
	m, weights := csr(a.Matrix, a.Shift), d.Alloc(backend.Float64, a.Rows*a.BR)
	d.launch(m.Threads(), kernel.RowWeights.With(kernel.RowWeightsArgs{M: m, Br: a.BR, Bc: a.BC, Out: weights}))
	return weights
}

// batch is the number of vectors in the kernels that share a pass over the matrix.
const batch = len(kernel.ProductArgs4{}.With)

// productCall returns the instance of the template for some products like p, and its shared memory.
func productCall(a *backend.Operator, p backend.Product, args kernel.ProductArgs4) (call kernel.Call, sharedBytes int) {
	vectors := args.Vectors
	letter := map[backend.Kind]string{backend.Float32: "f", backend.Float64: "d"}
	shape, kinds := fmt.Sprintf("%dx%d", a.BR, a.BC), letter[a.Val.Kind]+letter[p.X.Kind]
	name, bare := "", vectors == 1 && p.Dots.Out.Len == 0
	switch {
	case kinds == "ff" && a.Reading != backend.Plain:
		name = "abridged%d_" + abridgedForm(a, p, vectors)
	case shape == "1x1" && kinds == "ff" && bare:
		shape = "bare"
	case shape == "1x1" && vectors > 1 && a.NNZ() > 8*a.Rows<<a.Shift:
		shape = "long"
	case slices.Contains([]string{"1x1", "2x2", "3x3"}, shape):
	case slices.Contains([]string{"4x4", "5x5", "6x6"}, shape) && vectors == 1:
	case slices.Contains([]string{"3x6", "6x3"}, shape) && vectors == 1 && kinds != "df":
	case slices.Contains([]string{"2x3", "3x2", "3x6", "6x3", "6x6"}, shape) && kinds == "ff":
	default:
		shape = "any"
	}
	name = cmp.Or(name, "product%d_"+shape+"_"+kinds)
	if vectors == 1 {
		one := kernel.ProductArgs1{M: args.M, Br: args.Br, Bc: args.Bc, First: args.First, End: args.End, GapAt: args.GapAt, Gap: args.Gap,
			Span: args.Span, Vectors: 1, Alpha: args.Alpha, With: [1]kernel.Operands(args.With[:]), Abridged: args.Abridged, Scaled: args.Scaled}
		return kernel.Kernel[kernel.ProductArgs1](fmt.Sprintf(name, 1)).With(one), 0
	}
	if shape != "long" && p.Dots.Out.Len > 0 {
		sharedBytes = kernel.Block * (2*batch + 1) * 8 // the kernel's struct Sums
	}
	return kernel.Kernel[kernel.ProductArgs4](fmt.Sprintf(name, batch)).With(args), sharedBytes
}

func (d *device) Product(a *backend.Operator, p backend.Product, part backend.Part) {
	d.product(a, []backend.Product{p}, part)
}

func (d *device) Products(a *backend.Operator, ps []backend.Product) {
	for ps := range slices.Chunk(ps, batch) {
		d.product(a, ps, backend.AllRows)
	}
}

func (d *device) product(a *backend.Operator, ps []backend.Product, part backend.Part) {
	first := ps[0]
	if first.X.Len < a.Cols*a.BC {
		backend.Failf("gpu: a vector of %d elements times a matrix of %d columns", first.X.Len, a.Cols*a.BC)
	}
	rowsPerSlice := kernel.Warp >> a.Shift
	all := ceilDiv(a.Rows, rowsPerSlice)
	lo := ceilDiv(a.InteriorLo, rowsPerSlice)
	hi := max(lo, a.InteriorHi/rowsPerSlice)
	grid := func(slices int) (int, int) { return d.blocksFor(ceilDiv(slices, kernel.Block/kernel.Warp), first.Dots) }

	start, end, gap, earlier := 0, all, 0, 0 // earlier counts the interior's partial sums
	switch part {
	case backend.Interior:
		start, end = lo, hi
	case backend.Boundary:
		gap = hi - lo
		earlier, _ = grid(gap)
	}
	blocks, span := grid(end - start - gap)
	if first.Dots.Out.Len == 0 {
		earlier = 0
	}
	rows := a.Rows * a.BR
	bytes := matrixBytes(a) + traffic(rows*a.BR, first.D)
	args := kernel.ProductArgs4{M: csr(a.Matrix, a.Shift), Br: a.BR, Bc: a.BC, First: start, End: end, GapAt: lo, Gap: gap, Span: span, Vectors: len(ps), Alpha: first.Alpha, Abridged: abridged(a)}
	for v, p := range ps {
		args.With[v] = kernel.Operands{Y: p.Y, X: p.X, B: p.B, D: p.D, U: p.U, Dots: d.dots(p.Dots, p.Y, v*maxPartials+earlier)}
		bytes += traffic(a.Cols*a.BC-rows, p.X) + traffic(rows, p.Y) + traffic(rows, read(p.Dots, p.Y, p.X, p.B, p.U)...)
	}
	for v := len(ps); v < batch; v++ {
		args.With[v].X = first.X
	}
	if label := d.label; d.profiled {
		d.label = fmt.Sprintf("%s %d×%d", label, rows, a.Cols*a.BC)
		defer d.Label(label)
	}
	fused := len(ps) == 1 && a.Scalar() && first.Also.Y.Present() && first.Alpha == 1 && first.Dots.Out.Len == 0 && a.Reading == backend.Plain &&
		!first.B.Present() && !first.D.Present() && !first.U.Present()
	if fused {
		args.Scaled, args.With[0].D, args.Alpha = first.Also.Y, first.Also.D, first.Also.Alpha
	}
	call, sharedBytes := productCall(a, first, args)
	d.launchBlocks(blocks, kernel.Block, sharedBytes, bytes*(end-start-gap)/max(all, 1), call)
	if part != backend.Interior {
		for v, p := range ps {
			if d.finishDots(p.Dots, v*maxPartials, earlier+blocks); !fused {
				p.Also.After(d, p.Y)
			}
		}
	}
}

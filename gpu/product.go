package gpu

import (
	"fmt"
	"slices"

	"github.com/amgsrv/amgsrv/internal/backend"
)

func (d *device) Pack(a backend.Matrix, kind backend.Kind, owned int) *backend.Operator {
	op := &backend.Operator{Matrix: a, Shift: d.rowLanes(a, 16)}
	op.Ptr, op.Col = d.Alloc(backend.Int32, a.Ptr.Len), d.Alloc(backend.Int32, a.NNZ())
	d.Copy(op.Ptr, a.Ptr)
	boundary := d.Boundary(a, owned)
	op.InteriorLo, op.InteriorHi = backend.LongestInterior(a.Rows, boundary)
	op.Val = d.Alloc(kind, a.Val.Len)
	d.launch("pack", a.Rows<<op.Shift, csr(a, op.Shift), a.Area(), op.Col, vector(op.Val))
	return op
}

func (d *device) Unpack(a *backend.Operator) backend.Matrix {
	m := d.entries(a.Matrix, totals{sum: a.NNZ(), largest: a.Longest})
	m.Ptr = d.Alloc(backend.Int32, a.Ptr.Len)
	d.Copy(m.Ptr, a.Ptr)
	kernel := "unpack"
	if !a.Scalar() {
		kernel = "unpack_blocks"
	}
	d.launch(kernel, a.Rows<<a.Shift, csr(m, a.Shift), a.Area(), a.Col, vector(a.Val))
	return m
}

// batch is the number of vectors in the kernels that share a pass over the matrix.
const batch = 4

// productKernel returns the instance of the template for some products like p, and its shared memory.
func productKernel(a *backend.Operator, p backend.Product, vectors int) (name string, sharedBytes int) {
	letter := map[backend.Kind]string{backend.Float32: "f", backend.Float64: "d"}
	shape, kinds := fmt.Sprintf("%dx%d", a.BR, a.BC), letter[a.Val.Kind]+letter[p.X.Kind]
	switch {
	case shape == "1x1" && vectors > 1 && a.NNZ() > 8*a.Rows<<a.Shift:
		shape = "long"
	case slices.Contains([]string{"1x1", "2x2", "3x3"}, shape):
	case slices.Contains([]string{"3x6", "4x4", "5x5", "6x3", "6x6"}, shape) && vectors == 1:
	case slices.Contains([]string{"2x3", "3x2", "3x6", "6x3", "6x6"}, shape) && kinds == "ff":
	default:
		shape = "any"
	}
	if vectors > 1 && shape != "long" && p.Dots.Out.Len > 0 {
		sharedBytes = blockThreads * (2*vectors + 1) * 8 // the kernel's struct Sums
	}
	return fmt.Sprintf("product%d_%s_%s", vectors, shape, kinds), sharedBytes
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
	rowsPerSlice := 32 >> a.Shift
	all := ceilDiv(a.Rows, rowsPerSlice)
	lo := ceilDiv(a.InteriorLo, rowsPerSlice)
	hi := max(lo, a.InteriorHi/rowsPerSlice)
	grid := func(slices int) (int, int) { return blocksFor(ceilDiv(slices, blockThreads/32), first.Dots) }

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
	bytes := a.Ptr.Bytes() + a.Col.Bytes() + a.Val.Bytes() + traffic(rows*a.BR, first.D)
	var operands []any
	for v, p := range ps {
		operands = append(operands, p.Y, p.X, p.B, p.D, p.U, d.dots(p.Dots, p.Y, v*maxPartials+earlier))
		bytes += traffic(a.Cols*a.BC-rows, p.X) + traffic(rows, p.Y) + traffic(rows, read(p.Dots, p.Y, p.X, p.B, p.U)...)
	}
	places := 1
	if len(ps) > 1 {
		places = batch
	}
	for range places - len(ps) {
		operands = append(operands, 0, first.X, 0, 0, 0, d.dots(backend.Dots{}, first.Y, 0))
	}
	if label := d.label; d.profiled {
		d.label = fmt.Sprintf("%s %d×%d", label, rows, a.Cols*a.BC)
		defer d.Label(label)
	}
	kernel, sharedBytes := productKernel(a, first, places)
	d.launchBlocks(kernel, blocks, blockThreads, sharedBytes, bytes*(end-start-gap)/max(all, 1),
		csr(a.Matrix, a.Shift), a.BR, a.BC, start, end, lo, gap, span, len(ps), first.Alpha, operands)
	if part != backend.Interior {
		for v, p := range ps {
			d.finishDots(p.Dots, v*maxPartials, earlier+blocks)
		}
	}
}

package conformance

import (
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/amgsrv/amgsrv/internal/backend"
)

func matrixScenarios() map[string]scenario {
	scenarios := map[string]scenario{"blocks": blocks, "survey": survey, "indices": indices, "oversized product": oversized}
	for name, factors := range map[string][2]shape{
		"short rows":      {{rows: 3000, cols: 3100, mean: 4}, {rows: 3100, cols: 700, mean: 1}},
		"many rows":       {{rows: 9000, cols: 3100, mean: 14}, {rows: 3100, cols: 12, mean: 1}},
		"long rows":       {{rows: 300, cols: 400, mean: 40}, {rows: 400, cols: 3000, mean: 20}},
		"hubs":            {{rows: 400, cols: 900, mean: 3, hub: 300}, {rows: 900, cols: 2000, mean: 3, hub: 100}},
		"long hubs":       {{rows: 400, cols: 2900, mean: 3, hub: 1500}, {rows: 2900, cols: 301, mean: 3}},
		"many columns":    {{rows: 7, cols: 300, mean: 2, hub: 200}, {rows: 300, cols: 140000, mean: 30}},
		"past shared":     {{rows: 7, cols: 300, mean: 2, hub: 200}, {rows: 300, cols: 9000, mean: 30}},
		"no rows":         {{rows: 0, cols: 5}, {rows: 5, cols: 3, mean: 1}},
		"no entries":      {{rows: 40, cols: 5}, {rows: 5, cols: 3, mean: 1}},
		"3 x 3 by 3 x 6":  {{rows: 200, cols: 210, br: 3, bc: 3, mean: 8}, {rows: 210, cols: 60, br: 3, bc: 6, mean: 2}},
		"6 x 3 by 3 x 6":  {{rows: 60, cols: 50, br: 6, bc: 3, mean: 1}, {rows: 50, cols: 40, br: 3, bc: 6, mean: 4}},
		"7 x 2 by 2 x 4":  {{rows: 150, cols: 90, br: 7, bc: 2, mean: 5, hub: 70}, {rows: 90, cols: 80, br: 2, bc: 4, mean: 3}},
		"scalar by 1 x 3": {{rows: 100, cols: 100, mean: 3}, {rows: 100, cols: 20, br: 1, bc: 3, mean: 1}},
	} {
		scenarios["multiply "+name] = func(d backend.Device, rng *rand.Rand, out *recorder) {
			a, b := random(d, rng, factors[0]), random(d, rng, factors[1])
			out.matrix("product", d.Multiply(a, b, backend.Multiplication{}))
			reuse := backend.Multiplication{AnyOrder: true, Often: true, Structure: &backend.Structure{}}
			for range 3 {
				c := d.Multiply(a, b, reuse)
				out.matrix("product in any order, transposed", d.Transpose(c, c.Cols))
			}
			loose := d.Multiply(a, b, backend.Multiplication{AnyOrder: true, Loose: true})
			out.matrix("product with loose rows", d.Multiply(random(d, rng, shape{rows: 50, cols: max(a.Rows, 1), br: a.BR, bc: a.BR, mean: min(a.Rows, 3)}), loose, backend.Multiplication{}))
			out.matrix("transpose", d.Transpose(a, a.Cols))
			out.matrix("partial transpose", d.Transpose(b, b.Cols/2))
			if !b.Scalar() {
				return
			}
			scale, self := make([]float64, a.Rows), make([]float64, a.Rows)
			for i := range scale {
				scale[i], self[i] = float64(i%3), float64(i%2)
			}
			how := backend.Multiplication{Scale: backend.Put(d, scale), Self: backend.Put(d, self)}
			for _, how.Keep = range []int{1, 4} {
				how.Drop = 0.1 * float64(how.Keep)
				out.matrix(fmt.Sprint("weighted product keeping ", how.Keep), d.Multiply(a, b, how))
			}
		}
	}
	return scenarios
}

// oversized asks for the outer product of two vectors of 50,000 entries.
func oversized(d backend.Device, _ *rand.Rand, out *recorder) {
	const n = 50000
	count := make([]int32, n+1)
	for i := range count {
		count[i] = int32(i)
	}
	ones := backend.Zeros(d, backend.Float64, n)
	column := backend.Matrix{Rows: n, Cols: 1, BR: 1, BC: 1, Ptr: backend.Put(d, count), Col: backend.Zeros(d, backend.Int32, n), Val: ones}
	row := backend.Matrix{Rows: 1, Cols: n, BR: 1, BC: 1, Ptr: backend.Put(d, []int32{0, n}), Col: backend.Put(d, count[:n]), Val: ones}
	err := backend.Catch(func() { d.Multiply(column, row, backend.Multiplication{}) })
	if !errors.Is(err, backend.ErrTooLarge) || d.Usage().Peak > 8<<20 {
		backend.Failf("an oversized product gave %v after taking %d bytes", err, d.Usage().Peak)
	}
	out.matrix("inner product", d.Multiply(row, column, backend.Multiplication{}))
}

func blocks(d backend.Device, rng *rand.Rand, out *recorder) {
	for _, size := range []int{2, 3, 7} {
		ragged := random(d, rng, shape{rows: 84 * size, cols: 90 * size, mean: 6})
		out.matrix("ragged blocks", d.Blocks(ragged, size, 0))

		// Whole blocks, of which the last two ghosts come first in the global order.
		var ptr, col []int32
		for i := range 50 * size {
			ptr = append(ptr, int32(len(col)))
			for _, node := range []int{50 + i/size%2, i / size, 52} {
				for c := range size - i/size%5/4 { // and every fifth node lacks a column
					col = append(col, int32(node*size+c))
				}
			}
		}
		whole := backend.Matrix{Rows: 50 * size, Cols: 53 * size, BR: 1, BC: 1, Ptr: backend.Put(d, append(ptr, int32(len(col)))),
			Col: backend.Put(d, col), Val: randomVector(d, rng, backend.Float64, len(col))}
		out.matrix("whole blocks", d.Blocks(whole, size, 2*size))
	}
	for _, size := range []int{1, 3, 6, backend.MaxBlock} {
		a := random(d, rng, shape{rows: 120, cols: 130, br: size, bc: size, mean: 4})
		inverse := d.InvertDiagonal(a, false, 0)
		out.buffer("inverse", inverse)
		out.buffer("l1 inverse", d.InvertDiagonal(a, true, 2))
		out.buffer("Jacobi", d.Jacobi(a, inverse, 0.7))
		out.buffer("norms", d.Condense(a))
		out.buffer("traces", d.Traces(a.Val, size))
		out.buffer("identities", d.Identities(a.Val.Slice(0, a.NNZ()), size))
		left, right := randomVector(d, rng, backend.Float64, a.Rows*size), randomVector(d, rng, backend.Float64, a.Cols*size)
		out.buffer("scaled", d.ScaleMatrix(a, left, right))
	}
}

func survey(d backend.Device, rng *rand.Rand, out *recorder) {
	for _, s := range []shape{{rows: 5000, cols: 5020, mean: 3}, {rows: 300, cols: 320, mean: 30, hub: 200}, {cols: 20}} {
		a := random(d, rng, s)
		scales := randomVector(d, rng, backend.Float64, a.Cols)
		d.Equilibrate(scales, a)
		out.buffer("scales", scales)
		ids := make([]int32, 20)
		for k := range ids {
			ids[k] = int32(k)
		}
		for field, v := range d.Survey(a, scales, 1<<32+100, backend.Put(d, ids)) {
			out.values(fmt.Sprint("survey field ", field), 1e-6, v)
		}
	}
}

func indices(d backend.Device, rng *rand.Rand, out *recorder) {
	a := random(d, rng, shape{rows: 700, cols: 760, mean: 3})
	out.values("boundary rows", 0, widen(d.Reaching(a, 700, 740))...)
	used := d.Occurring(a, 700)
	var from, to []int32
	for k, r := range used {
		from, to = append(from, r.First), append(to, int32(backend.Count(used[:k])))
		out.values(fmt.Sprint("run of ghosts ", k), 0, float64(r.First), float64(r.End))
	}
	index := a.Clone(d).Col
	d.Renumber(a.Col, 0, 700, 60, backend.Put(d, from), backend.Put(d, to))
	out.buffer("renumbered", a.Col)
	for _, kind := range []backend.Kind{backend.Float32, backend.Float64} {
		dst := d.Alloc(kind, 3*index.Len)
		d.Gather(dst, randomVector(d, rng, kind, 3*760), index, 3)
		out.buffer("gathered", dst)
	}
	sums := backend.Zeros(d, backend.Int32, 760)
	d.ScatterAdd(sums, a.Col, index)
	out.buffer("scattered", sums)
}

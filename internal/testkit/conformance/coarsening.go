package conformance

import (
	"fmt"
	"math/rand/v2"

	"github.com/amgsrv/amgsrv/internal/backend"
)

func coarseningScenarios() map[string]scenario {
	scenarios := map[string]scenario{"near-nullspace": nearNullspace, "colours": colours, "cells": cells, "edges": edges, "reduction": reduction, "dense": dense,
		"outliers": outliers, "nearness": nearness}
	for name, s := range map[string]shape{
		"short rows": {rows: 2500, cols: 2500, mean: 3},
		"long rows":  {rows: 400, cols: 400, mean: 25, hub: 300},
	} {
		for distance := 1; distance <= 2; distance++ {
			scenarios[fmt.Sprint("coarsen ", name, " at distance ", distance)] = func(d backend.Device, rng *rand.Rand, out *recorder) {
				a := random(d, rng, s)
				if distance == 2 {
					d.Combine(backend.Sum(a.Val, backend.Times(-1, a.Val)))
				}
				coarsen(d, a, distance, out)
			}
		}
	}
	return scenarios
}

func coarsen(d backend.Device, a backend.Matrix, distance int, out *recorder) {
	s := d.Filter(a, 0.4, 0.9)
	out.matrix("filtered", s)
	counts, pending := backend.Zeros(d, backend.Int32, s.Cols), backend.Zeros(d, backend.Int32, 1)
	d.CountDependents(counts, s)
	out.buffer("dependents", counts)
	keys, next, seen := d.Alloc(backend.Int32, s.Cols), d.Alloc(backend.Int32, s.Cols), d.Alloc(backend.Int32, s.Cols)
	d.Prioritise(keys, s, counts, 1<<33+5, distance == 1)
	if starts, _ := d.LineStarts(a, -1, a.Rows); distance == 1 {
		_, few := d.LineStarts(a, 0, 1)
		out.values("starts of lines", 0, append(widen(starts), map[bool]float64{true: 1}[few])...)
		d.Align(keys.Slice(0, s.Rows), backend.Lines{Starts: backend.Put(d, []int32{-3, 7, 8, 100}), First: 1 << 20, Shift: 5})
		out.buffer("aligned keys", keys.Slice(0, s.Rows))
	}
	for round := 1; int(backend.Get[int32](d, pending)[0]) == round-1; round++ {
		if distance == 2 {
			d.Spread(seen, keys, s, round == 1)
		} else {
			d.Copy(seen, keys)
		}
		d.Decide(next, keys, seen, s, pending, round)
		keys, next = next, keys
		out.buffer("keys", keys)
	}
	out.matrix("injection", d.Inject(keys, s.Rows))
	for rule := backend.Lump; rule <= backend.Join; rule++ {
		w := backend.Weighing{Rule: rule, Keys: keys}
		for pass := range 3 {
			w.NextShare, w.Settle = d.Alloc(backend.Float32, s.Cols), pass == 1
			scale, self := d.Weigh(w, s)
			out.values("scale", 1e-6, backend.Get[float64](d, scale)...)
			out.buffer("self", self)
			out.buffer("share", w.NextShare)
			w.Share = w.NextShare
		}
	}
}

func colours(d backend.Device, rng *rand.Rand, out *recorder) {
	for _, size := range []int{1, 2, 3} {
		a := random(d, rng, shape{rows: 150, cols: 150, br: size, bc: size, mean: 12})
		keys, next, pending := d.Alloc(backend.Int32, a.Cols), d.Alloc(backend.Int32, a.Cols), backend.Zeros(d, backend.Int32, 1)
		d.Prioritise(keys, a, backend.Buffer{}, 0, false)
		for round := 1; int(backend.Get[int32](d, pending)[0]) == round-1; round++ {
			d.Colour(next, keys, a, pending, round)
			keys, next = next, keys
		}
		out.buffer("colours", keys)
		var lists [backend.MaxColours][]int32
		for i, key := range backend.Get[int32](d, keys) {
			colour := uint32(key) - backend.Coarse
			lists[colour] = append(lists[colour], int32(i))
		}
		inverse := d.Alloc(backend.Float64, a.Rows*a.Area())
		for _, definite := range []bool{false, true} {
			for _, list := range lists {
				d.Pivots(inverse, a, keys, backend.Put(d, list), 0, definite)
			}
			out.buffer("pivots", inverse)
		}
		rows := backend.Put(d, lists[1])
		out.matrix("selected rows", d.SelectRows(a, rows))
		n := int32(rows.Len)
		selection, portions := d.SelectPortions(a, rows, backend.Put(d, []int32{0, n / 3, n / 3, n}))
		out.matrix("selected portions", selection)
		for _, p := range portions {
			out.values("a portion's size", 0, float64(p.Entries), float64(len(p.Columns)))
			for _, run := range p.Columns {
				out.values("its columns", 0, float64(run.First), float64(run.End))
			}
		}
		for _, kind := range reals {
			vector := func(n int) backend.Buffer { return randomVector(d, rng, kind, n*size) }
			x, diag := vector(a.Rows), backend.Converted(d, inverse, kind)
			d.Relax(x, x, diag, vector(a.Rows), vector(rows.Len), rows, size)
			d.Relax(x, backend.Buffer{}, diag, backend.Buffer{}, vector(len(lists[0])), backend.Put(d, lists[0]), size)
			d.Relax(x, x, diag, vector(a.Rows), backend.Buffer{}, rows, size)
			out.buffer("relaxed", x)
		}
	}
}

func nearNullspace(d backend.Device, rng *rand.Rand, out *recorder) {
	const nodes = 300
	for dim := 2; dim <= 3; dim++ {
		count := dim * (dim + 1) / 2
		modes := d.RigidModes(randomVector(d, rng, backend.Float64, nodes*dim), dim, [3]float64{0.1, 0.2, 0.3})
		out.buffer("modes", modes)
		// Aggregates of four nodes, but for one of a single node, which cannot rotate. Some nodes have none.
		ptr, col := []int32{0}, []int32{}
		for i := range nodes {
			if i%5 != 4 && (i == 0 || i >= 5) {
				col = append(col, int32(i/5))
			}
			ptr = append(ptr, int32(len(col)))
		}
		t := backend.Matrix{Rows: nodes, Cols: nodes / 5, BR: dim, BC: count, Ptr: backend.Put(d, ptr), Col: backend.Put(d, col)}
		t.Val = d.Tentative(t, modes, dim*count)
		out.buffer("tentative", t.Val)
		factors, inverses := d.Cholesky(d.Multiply(d.Transpose(t, t.Cols), t, backend.Multiplication{}).Val, count)
		out.buffer("factors", factors)
		out.buffer("inverses", inverses)
	}
}

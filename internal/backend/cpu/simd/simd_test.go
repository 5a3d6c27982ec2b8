package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// twins runs a seeded trial on both implementations, and compares the results.
func twins(t *testing.T, tolerance float64, trial func(k *Kernels, rng *rand.Rand) []float64) {
	t.Helper()
	if Best.Name == Portable.Name {
		t.Skip("there is no assembly for this processor")
	}
	for seed := range uint64(200) {
		want, got := trial(&Portable, rand.New(rand.NewPCG(seed, 1))), trial(&Best, rand.New(rand.NewPCG(seed, 1)))
		if !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) <= tolerance*(1+math.Abs(b)) }) {
			t.Fatalf("seed %d: got %v, want %v", seed, got, want)
		}
	}
}

// numbers returns n random numbers, between NaN, which must not reach a result.
func numbers[T Float](rng *rand.Rand, n int) []T {
	s := slices.Repeat([]T{T(math.NaN())}, n+2*Slack)[Slack:]
	for i := range n {
		s[i] = T(2*rng.Float64() - 1)
	}
	return s[:n]
}

// pattern returns rows of up to longest units of entries, followed by columns of −1.
func pattern(rng *rand.Rand, rows, cols, longest, unit int) (ptr, col []int32) {
	ptr = []int32{0}
	for range rows {
		for range unit * rng.IntN(longest+1) {
			col = append(col, rng.Int32N(int32(cols)))
		}
		ptr = append(ptr, int32(len(col)))
	}
	return ptr, append(col, slices.Repeat([]int32{-1}, Slack)...)[:len(col)]
}

func widen[T Float | int32 | int64](s []T) (wide []float64) {
	for _, v := range s {
		wide = append(wide, float64(v))
	}
	return wide
}

func TestProducts(t *testing.T) {
	testProducts(t, 1e-4, func(k *Kernels) Products[float32, float32, float32] { return k.Narrow })
	testProducts(t, 1e-13, func(k *Kernels) Products[float32, float64, float64] { return k.NarrowMatrix })
	testProducts(t, 1e-13, func(k *Kernels) Products[float64, float32, float64] { return k.NarrowVector })
	testProducts(t, 1e-13, func(k *Kernels) Products[float64, float64, float64] { return k.Wide })
}

func TestDifferences(t *testing.T) {
	const cols = 11
	twins(t, 1e-4, func(k *Kernels, rng *rand.Rand) []float64 {
		out := numbers[float32](rng, rng.IntN(5)*Lanes)
		ptr, col := pattern(rng, len(out)/Lanes, cols, 5, Lanes)
		val := numbers[float32](rng, len(col))
		for s := range len(ptr) - 1 { // a row ends at its first gap
			for e := ptr[s]; e < ptr[s+1]; e++ {
				if rng.IntN(4) == 0 || e >= ptr[s]+Lanes && col[e-Lanes] < 0 {
					col[e], val[e] = -1, 0
				}
			}
		}
		k.SlicedDifferences(out, ptr, col, val, numbers[float32](rng, cols), numbers[float32](rng, len(out)), numbers[float32](rng, len(out)))
		return widen(out)
	})
	twins(t, 1e-4, func(k *Kernels, rng *rand.Rand) []float64 {
		out := numbers[float32](rng, rng.IntN(9))
		ptr, col := pattern(rng, len(out), cols, 30, 1)
		k.RowsDifferences(out, ptr, col, numbers[float32](rng, len(col)), numbers[float32](rng, cols), numbers[float32](rng, len(out)), numbers[float32](rng, len(out)))
		return widen(out)
	})
}

func testProducts[V, X, W Float](t *testing.T, tolerance float64, of func(*Kernels) Products[V, X, W]) {
	const cols = 11
	twins(t, tolerance, func(k *Kernels, rng *rand.Rand) []float64 {
		slices := rng.IntN(5)
		ptr, col := pattern(rng, slices, cols, 5, Lanes)
		val, out := numbers[V](rng, len(col)), numbers[W](rng, slices*Lanes)
		for e := range col {
			if rng.IntN(4) == 0 {
				col[e], val[e] = -1, 0
			}
		}
		of(k).Sliced(out, ptr, col, val, numbers[X](rng, cols))
		return widen(out)
	})
	twins(t, tolerance, func(k *Kernels, rng *rand.Rand) []float64 {
		out := numbers[W](rng, rng.IntN(9))
		ptr, col := pattern(rng, len(out), cols, 30, 1)
		of(k).Rows(out, ptr, col, numbers[V](rng, len(col)), numbers[X](rng, cols))
		return widen(out)
	})
	twins(t, tolerance, func(k *Kernels, rng *rand.Rand) []float64 {
		out := numbers[W](rng, 2*rng.IntN(9))
		ptr, col := pattern(rng, len(out)/2, cols, 5, 1)
		of(k).Pairs(out, ptr, col, numbers[V](rng, 4*len(col)), numbers[X](rng, 2*cols))
		return widen(out)
	})
	twins(t, tolerance, func(k *Kernels, rng *rand.Rand) []float64 {
		rows, br, bc := rng.IntN(5), 3+3*rng.IntN(3), 3+3*rng.IntN(3)
		ptr, col := pattern(rng, rows, cols, 4, 1)
		out := numbers[W](rng, rows*br)
		of(k).Tiled(out, ptr, col, numbers[V](rng, len(col)*br*bc), numbers[X](rng, cols*bc), br, bc)
		return widen(out)
	})
}

func TestFourAreFourSingleProducts(t *testing.T) {
	one, four := Best.Narrow, Best.Narrow.Four
	if four == nil {
		t.Skip("there is no assembly for this processor")
	}
	const cols = 11
	rng := rand.New(rand.NewPCG(1, 1))
	for range 100 {
		rows, br, bc := rng.IntN(5), 3+3*rng.IntN(3), 3+3*rng.IntN(3)
		ptr, col := pattern(rng, rows, cols, 20, 1)
		starts, sliced := pattern(rng, rows, cols, 3, Lanes)
		val := numbers[float32](rng, len(col)*br*bc+len(sliced))
		var x [4][]float32
		var got, want [3][4][Chunk]float32
		for k := range x {
			x[k] = numbers[float32](rng, cols*bc)
			one.Sliced(want[0][k][:], starts, sliced, val, x[k])
			one.Rows(want[1][k][:], ptr, col, val, x[k])
			one.Tiled(want[2][k][:], ptr, col, val, x[k], br, bc)
		}
		four.Sliced(&got[0], starts, sliced, val, &x)
		four.Rows(&got[1], ptr, col, val, &x)
		four.Tiled(&got[2], ptr, col, val, &x, br, bc)
		if got != want {
			t.Fatalf("the products of %d rows with the offsets %v differ", rows, ptr)
		}
	}
}

func TestSum(t *testing.T) {
	for _, narrow := range []bool{false, true} {
		twins(t, map[bool]float64{false: 1e-13, true: 1e-6}[narrow], func(k *Kernels, rng *rand.Rand) []float64 {
			n := 1 + rng.IntN(300)
			vector := func(narrow bool) Vector {
				choices := []Vector{{}, {Wide: numbers[float64](rng, n)}, {Narrow: numbers[float32](rng, n)}}
				if !narrow {
					return choices[rng.IntN(2)]
				}
				return choices[rng.IntN(3)]
			}
			s := &Sum{F: [3]float64(numbers[float64](rng, 3)), X: [3]Vector{vector(true), vector(true), vector(true)},
				D: vector(true), Out: [2]Vector{vector(narrow), vector(narrow)}}
			s.X[2], s.With = []Vector{s.X[2], s.Out[0]}[rng.IntN(2)], [2]Vector{vector(true), s.Out[1]}
			dot0, dot1 := k.Sum(s, rng.IntN(n), n)
			return slices.Concat([]float64{dot0, dot1}, s.Out[0].Wide, widen(s.Out[0].Narrow), s.Out[1].Wide, widen(s.Out[1].Narrow))
		})
	}
}

func TestMagnitudes(t *testing.T) {
	twins(t, 1e-14, func(k *Kernels, rng *rand.Rand) []float64 {
		v := numbers[float64](rng, rng.IntN(40))
		sum, largest := k.Magnitudes(v)
		if _, spoilt := k.Magnitudes(v[:len(v)+8]); !math.IsNaN(spoilt) {
			t.Fatalf("%s passed over NaN", k.Name)
		}
		return []float64{sum, largest}
	})
}

func TestSurvey(t *testing.T) {
	twins(t, 1e-14, func(k *Kernels, rng *rand.Rand) []float64 {
		const cols = 30
		n := rng.IntN(cols)
		col, ids, val := make([]int32, cols+Lanes), make([]int32, cols+Lanes), numbers[float64](rng, n)
		for e, j := range rng.Perm(cols) {
			col[e], ids[e] = int32(j), int32(rng.Uint32())
		}
		clear(val[:n/8])
		r := &RowSurvey{S: numbers[float64](rng, cols), Row: rng.Int32N(cols), ID: rng.Uint32(), Shift: rng.Uint32(), Weak: 9, Diagonal: 9}
		k.Survey(r, col[:n], ids[:n], val)
		return []float64{r.Diagonal, r.Sum, r.Size, r.Skew, r.Squares, r.ScaledSum, r.ScaledSize, r.Largest, float64(r.Weak)}
	})
}

func TestRefill(t *testing.T) {
	twins(t, 1e-13, func(k *Kernels, rng *rand.Rand) []float64 {
		const count, rows, longest = 3, 3 * Lanes, 9
		offsets, col := pattern(rng, rows, 30, longest, 1)
		r := &Refiller{Offsets: offsets, Values: numbers[float64](rng, len(col)), Scale: -2, Val: make([]float64, rows*longest), Narrow: make([]float32, rows*longest),
			Sizes: numbers[float64](rng, rows), Decline: make([]float64, rows), Weights: make([]float64, rows), Sums: make([]float32, rows)}
		for s := range count + 1 {
			r.Start = append(r.Start, int32(s*Lanes*longest))
		}
		for i := range rows {
			r.Sizes[i] = 2 + r.Sizes[i]*r.Sizes[i]
		}
		r.Begin()
		if k.Refill(r); rng.IntN(2) == 0 { // measure what has just been stored
			r.Values = nil
			r.Begin()
			k.Refill(r)
		}
		drift := r.Drift()
		results := slices.Concat(r.Val, r.Sizes, widen(r.Narrow), r.Weights, widen(r.Sums), r.Decline, drift[:])
		for i, v := range results {
			results[i] = min(v, 1e3) // an empty row has declined without bound
		}
		return results
	})
}

func TestMerge(t *testing.T) {
	twins(t, 0, func(k *Kernels, rng *rand.Rand) (results []float64) {
		const inner, cols = 9, 40
		room := Lanes + rng.IntN(200)
		m := &Merger{Weighted: rng.IntN(2) == 0, Col: make([]int32, room), Val: make([]float64, room), Sums: make([]float64, cols), Seen: make([]uint8, cols)}
		m.RightPtr, m.RightCol = pattern(rng, inner, cols, 20, 1)
		m.RightVal = numbers[float64](rng, len(m.RightCol))
		for range 6 {
			_, col := pattern(rng, 1, inner, 6, 1)
			m.Diagonal, m.Scale, m.Self = rng.Int32N(inner), float64(rng.IntN(3)), -float64(rng.IntN(2))
			if k.Merge(m, col, numbers[float64](rng, len(col))) {
				results = append(results, float64(m.N))
			}
		}
		if slices.Max(m.Seen) != 0 {
			t.Errorf("%s leaves columns marked", k.Name)
		}
		return slices.Concat(results, widen(m.Col[:m.N]), m.Val[:m.N], m.Sums)
	})
}

func TestTerms(t *testing.T) {
	twins(t, 0, func(k *Kernels, rng *rand.Rand) []float64 {
		const inner = 9
		ptr, right := pattern(rng, inner, 40, 20, 1)
		_, col := pattern(rng, 1, inner, 30, 1)
		terms := make([]float64, Lanes+rng.IntN(200))
		taken, n := k.Terms(terms, col, numbers[float64](rng, len(col)), ptr, numbers[float64](rng, len(right)))
		return append(terms[:n], float64(taken))
	})
}

func TestRank(t *testing.T) {
	twins(t, 0, func(k *Kernels, rng *rand.Rand) []float64 {
		n := rng.IntN(40)
		keys, rank := make([]int64, n, n+Lanes), make([]int64, n, n+Lanes)
		for i := range keys {
			keys[i] = int64(rng.Uint64())
		}
		k.Rank(rank, keys)
		return widen(rank)
	})
}

func TestAddTiles(t *testing.T) {
	twins(t, 1e-14, func(k *Kernels, rng *rand.Rand) (results []float64) {
		tiles := &Tiles{Inner: 3 + rng.IntN(4), Width: 1 + rng.IntN(9)}
		tiles.Stride = (tiles.Width + 3) / 4 * 4
		at, sums := make([]int32, rng.IntN(6)), numbers[float64](rng, 4*3*tiles.Stride)
		for e := range at {
			at[e] = int32(rng.IntN(4) * 3 * tiles.Stride)
		}
		k.AddTiles(tiles, at, sums, numbers[float64](rng, 3*tiles.Inner), numbers[float64](rng, len(at)*tiles.Inner*tiles.Width))
		for row := range slices.Chunk(sums, tiles.Stride) {
			results = append(results, row[:tiles.Width]...)
		}
		return results
	})
}

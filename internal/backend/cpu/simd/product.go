package simd

// Lanes is the number of rows in a slice.
const Lanes = 8

// Products sets t = A x for the rows that ptr delimits, in each layout of A. They may write
// Lanes elements past the last row.
type Products[V, X, W Float] struct {
	// Sliced is for sliced ELL: ptr delimits slices, which hold the first entries of Lanes rows,
	// then the second ones, and so on. Short rows are filled up with column −1 and value 0.
	Sliced func(t []W, ptr, col []int32, val []V, x []X)
	// Rows is for CSR. Lanes columns of −1 must follow the last row.
	Rows func(t []W, ptr, col []int32, val []V, x []X)
	// Pairs is Blocks for 2 × 2.
	Pairs func(t []W, ptr, col []int32, val []V, x []X)
	// Tiled is Blocks for sides that are multiples of 3.
	Tiled func(t []W, ptr, col []int32, val []V, x []X, br, bc int)

	// Four, unless it is nil, is faster than four calls of the above.
	Four *Four[V, X, W]
}

// Chunk is the room for each of Four's results.
const Chunk = 1024 + 2*Lanes

// Four holds the products for four vectors at once. Each result is, bit for bit, that of one alone.
type Four[V, X, W Float] struct {
	Sliced, Rows func(t *[4][Chunk]W, ptr, col []int32, val []V, x *[4][]X)
	Tiled        func(t *[4][Chunk]W, ptr, col []int32, val []V, x *[4][]X, br, bc int)
}

func portableProducts[V, X, W Float]() Products[V, X, W] {
	return Products[V, X, W]{sliced[V, X, W], rows[V, X, W], pairs[V, X, W], tiled[V, X, W], nil}
}

func sliced[V, X, W Float](t []W, ptr, col []int32, val []V, x []X) {
	for s := range len(ptr) - 1 {
		var sums [Lanes]W
		for k := ptr[s]; k < ptr[s+1]; k += Lanes {
			vals := (*[Lanes]V)(val[k:])
			for lane, j := range (*[Lanes]int32)(col[k:]) {
				if j >= 0 {
					sums[lane] += W(vals[lane]) * W(x[j])
				}
			}
		}
		*(*[Lanes]W)(t[s*Lanes:]) = sums
	}
}

func rows[V, X, W Float](t []W, ptr, col []int32, val []V, x []X) {
	for i := range len(ptr) - 1 {
		cols := col[ptr[i]:ptr[i+1]]
		vals := val[ptr[i]:ptr[i+1]][:len(cols)]
		var sum W
		for k, j := range cols {
			sum += W(vals[k]) * W(x[j])
		}
		t[i] = sum
	}
}

func slicedDifferences(t []float32, ptr, col []int32, val, x, own, sums []float32) {
	for i, xi := range own {
		sum := sums[i] * xi
		for k := ptr[i/Lanes] + int32(i%Lanes); k < ptr[i/Lanes+1] && col[k] >= 0; k += Lanes {
			sum += val[k] * (x[col[k]] - xi)
		}
		t[i] = sum
	}
}

func rowsDifferences(t []float32, ptr, col []int32, val, x, own, sums []float32) {
	for i, xi := range own {
		sum := sums[i] * xi
		for k := ptr[i]; k < ptr[i+1]; k++ {
			sum += val[k] * (x[col[k]] - xi)
		}
		t[i] = sum
	}
}

// tiled takes blocks in 3 × 3 tiles, whose sums stay in registers.
func tiled[V, X, W Float](t []W, ptr, col []int32, val []V, x []X, br, bc int) {
	for i := range len(ptr) - 1 {
		for r := 0; r < br; r += 3 {
			var s0, s1, s2 W
			for k := int(ptr[i]); k < int(ptr[i+1]); k++ {
				for c := 0; c < bc; c += 3 {
					in, at := (*[3]X)(x[int(col[k])*bc+c:]), (k*br+r)*bc+c
					a0, a1, a2 := (*[3]V)(val[at:]), (*[3]V)(val[at+bc:]), (*[3]V)(val[at+2*bc:])
					x0, x1, x2 := W(in[0]), W(in[1]), W(in[2])
					s0 += W(a0[0])*x0 + W(a0[1])*x1 + W(a0[2])*x2
					s1 += W(a1[0])*x0 + W(a1[1])*x1 + W(a1[2])*x2
					s2 += W(a2[0])*x0 + W(a2[1])*x1 + W(a2[2])*x2
				}
			}
			t[i*br+r], t[i*br+r+1], t[i*br+r+2] = s0, s1, s2
		}
	}
}

// Blocks is the product for block CSR with blocks of br × bc, each stored row by row.
func Blocks[V, X, W Float](t []W, ptr, col []int32, val []V, x []X, br, bc int) {
	for i := range len(ptr) - 1 {
		for r := range br {
			var sum W
			for k := int(ptr[i]); k < int(ptr[i+1]); k++ {
				in := x[int(col[k])*bc:][:bc]
				for c, entry := range val[(k*br+r)*bc:][:bc] {
					sum += W(entry) * W(in[c])
				}
			}
			t[i*br+r] = sum
		}
	}
}

// pairs is Blocks for 2 × 2, as in plane elasticity, where loops would cost more than the sums.
func pairs[V, X, W Float](t []W, ptr, col []int32, val []V, x []X) {
	for i := range len(ptr) - 1 {
		var s0, s1 W
		blocks := val[4*int(ptr[i]):]
		for k, j := range col[ptr[i]:ptr[i+1]] {
			a, in := blocks[4*k:4*k+4:4*k+4], x[2*int(j):2*int(j)+2:2*int(j)+2]
			s0 += W(a[0])*W(in[0]) + W(a[1])*W(in[1])
			s1 += W(a[2])*W(in[0]) + W(a[3])*W(in[1])
		}
		t[2*i], t[2*i+1] = s0, s1
	}
}

package conformance

import (
	"math/rand/v2"

	"github.com/amgsrv/amgsrv/internal/backend"
)

// dense inverts matrices whose sizes end within a panel and a tile, and refuses them for each reason.
func dense(d backend.Device, rng *rand.Rand, out *recorder) {
	for _, s := range []struct{ nodes, size int }{{1, 1}, {64, 1}, {47, 3}} {
		ptr, col, val := []int32{0}, []int32{}, []float64{}
		for i := range s.nodes {
			for j := range s.nodes {
				if j != i && rng.IntN(3) > 0 {
					continue
				}
				col = append(col, int32(j))
				for e := range s.size * s.size {
					if val = append(val, rng.Float64()); j == i && e%(s.size+1) == 0 {
						val[len(val)-1] = -100
					}
				}
			}
			ptr = append(ptr, int32(len(col)))
		}
		a := backend.Matrix{Rows: s.nodes, Cols: s.nodes, BR: s.size, BC: s.size, Ptr: backend.Put(d, ptr), Col: backend.Put(d, col), Val: backend.Put(d, val)}
		inverse, _ := d.Invert(a, 0, 10)
		out.matrix("inverse", inverse)
		for _, limits := range [][2]float64{{0, 10}, {101, 10}, {0, 0.5}} {
			verdict := 0.0
			if _, ok := d.Invert(a, limits[0], limits[1]); ok {
				verdict = 1
			}
			out.values("accepted", 0, verdict)
		}
	}
}

package dist

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/amgsrv/amgsrv/internal/backend"
)

// Runs must number ghosts as a sorted list of them does, from single columns to whole ranges, and past 2³².
func TestNumberingByRunsAgreesWithASortedList(t *testing.T) {
	for seed := range 400 {
		rng := rand.New(rand.NewPCG(uint64(seed), 1))
		base, span := int64(seed%2)<<33, 1+rng.Int64N(300)
		lo := base + rng.Int64N(span)
		hi := lo + rng.Int64N(base+span-lo+1)
		lists := make([][]int64, rng.IntN(6))
		var all []run
		for k := range lists {
			density := []float64{0.05, 0.5, 0.95, 1}[rng.IntN(4)]
			for id := base; id < base+span; id++ {
				if rng.Float64() < density {
					lists[k] = append(lists[k], id)
				}
			}
			if l := lists[k]; k == 2 {
				rng.Shuffle(len(l), func(i, j int) { l[i], l[j] = l[j], l[i] })
			}
			all = appendRuns(all, 0, lists[k])
		}
		want := slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
		want = slices.DeleteFunc(want, func(id int64) bool { return id >= lo && id < hi })
		n := newNumbering(lo, hi, all)
		if !slices.Equal(n.ghosts, want) {
			t.Fatalf("seed %d: ghosts %v, want %v", seed, n.ghosts, want)
		}
		for _, list := range lists {
			m := n.moves(appendRuns(nil, 7, list))
			for k, id := range list {
				col := int32(7 + k)
				at, _ := slices.BinarySearch(m.from, col+1)
				to := int(id - lo)
				if ghost := slices.Index(want, id); ghost >= 0 {
					to = int(hi-lo) + ghost
				}
				if got := m.to[at-1] + col - m.from[at-1]; int(got) != to {
					t.Fatalf("seed %d: number %d goes to column %d, want %d", seed, id, got, to)
				}
			}
		}
	}
}

func TestBitRunsHoldTheSetBits(t *testing.T) {
	for seed := range 300 {
		rng := rand.New(rand.NewPCG(uint64(seed), 2))
		bitmap := make([]int64, rng.IntN(20))
		var want, got []int32
		for w := range bitmap {
			bitmap[w] = []int64{0, 0, 0, 0, -1, -1 << 63, 1, int64(rng.Uint64())}[rng.IntN(8)]
			for bit := range 64 {
				if bitmap[w]>>bit&1 == 1 {
					want = append(want, int32(64*w+bit))
				}
			}
		}
		runs := backend.BitRuns(bitmap, 5)
		for k, r := range runs {
			if r.First >= r.End || k > 0 && runs[k-1].End >= r.First {
				t.Fatalf("seed %d: empty or touching runs in %v", seed, runs)
			}
			got = append(got, consecutive(int(r.First)-5, int(r.End-r.First))...)
		}
		listed, _ := backend.SetBits(bitmap, len(want))
		if !slices.Equal(got, want) || !slices.Equal(listed, want) {
			t.Fatalf("seed %d: runs hold %v and the list %v, want %v", seed, got, listed, want)
		}
	}
}

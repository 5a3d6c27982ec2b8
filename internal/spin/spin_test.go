package spin

import (
	"runtime"
	"slices"
	"testing"
)

func TestEachRankRunsEachProgramOnce(t *testing.T) {
	for _, cores := range []int{1, 12} { // without polling, and with
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
		var h Helpers
		var mu Mutex
		total, counts := 0, make([]int, 3)
		for round := range 40 {
			h.Run(2+round%2, func(rank int) {
				counts[rank]++
				mu.Lock()
				defer mu.Unlock()
				total++
			})
		}
		if want := []int{40, 40, 20}; !slices.Equal(counts, want) || total != 100 {
			t.Errorf("on %d cores the ranks ran %v programs, %d in all; want %v", cores, counts, total, want)
		}
	}
}

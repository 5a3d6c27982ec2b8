package order

import (
	"iter"
	"runtime"
	"sync"
)

// chunks returns into how many pieces to cut n items, so that each is worth a thread.
func chunks(n, grain int) int { return max(1, min(runtime.GOMAXPROCS(0), n/grain)) }

// parallel runs body on that many consecutive ranges of 0 to n-1, side by side.
func parallel(n, pieces int, body func(piece, lo, hi int)) {
	if pieces == 1 {
		body(0, 0, n)
		return
	}
	var wg sync.WaitGroup
	for p := range pieces {
		wg.Go(func() { body(p, p*n/pieces, (p+1)*n/pieces) })
	}
	wg.Wait()
}

// sample yields count numbers below n, or all of them if there are no more. It takes one from each
// of count equal ranges, at a hashed place, so that it cannot fall in step with a grid.
func sample(n, count int) iter.Seq[int] {
	return func(yield func(int) bool) {
		count = min(count, n)
		for k := range count {
			lo, hi := k*n/count, (k+1)*n/count
			h := uint64(k+1) * 0x9e3779b97f4a7c15
			h = (h ^ h>>32) * 0xd6e8feb86659fd93
			if !yield(lo + int(h>>33)%(hi-lo)) {
				return
			}
		}
	}
}

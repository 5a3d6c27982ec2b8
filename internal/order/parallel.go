package order

import (
	"runtime"
	"sync"
)

// Chunks returns into how many pieces to cut n items, so that each is worth a thread.
func Chunks(n, grain int) int { return max(1, min(runtime.GOMAXPROCS(0), n/grain)) }

// Parallel runs body on that many consecutive ranges of 0 to n-1, side by side.
func Parallel(n, pieces int, body func(piece, lo, hi int)) {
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

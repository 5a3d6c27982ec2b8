package pinnedpool_test

import (
	"fmt"
	"log"

	"github.com/amgsrv/amgsrv/pinnedpool"
)

// heap stands in for a driver's allocator, such as cuMemHostAlloc.
type heap struct{}

func (heap) Alloc(bytes int) ([]byte, error) { return make([]byte, bytes), nil }
func (heap) Free([]byte)                     {}

// Three uploads in a row pin memory once.
func Example() {
	pool := pinnedpool.New(heap{})
	defer pool.Trim()
	for range 3 {
		buffer, err := pool.Get(4<<20, 64<<10)
		if err != nil {
			log.Fatal(err)
		}
		copy(buffer.Bytes(), "values on their way to a device")
		buffer.Release()
	}
	stats := pool.Stats()
	fmt.Println(stats.Allocations, "allocation,", stats.Reuses, "reuses")
	// Output: 1 allocation, 2 reuses
}

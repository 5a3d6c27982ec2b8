package sparse

import (
	"math"
	"unsafe"

	"golang.org/x/sys/unix"
)

const hugePage = 2 << 20

// alloc is make with a request for huge pages, which makes the first touch several times cheaper.
func alloc[T number](n int64) []T {
	s := make([]T, n)
	if b := bytesOf(s); len(b) >= 2*hugePage {
		skip := -uintptr(unsafe.Pointer(&b[0])) % hugePage
		b = b[skip:]
		_ = unix.Madvise(b[:len(b)/hugePage*hugePage], unix.MADV_HUGEPAGE) // only a hint
	}
	return s
}

// hostMemory returns the machine's memory and swap, in bytes.
func hostMemory() float64 {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return math.Inf(1)
	}
	return (float64(info.Totalram) + float64(info.Totalswap)) * float64(info.Unit)
}

package cpu

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// adviseHugePages makes the first touch of a large array several times cheaper.
func adviseHugePages(memory []byte) {
	if len(memory) < 4<<20 {
		return
	}
	skip := int(-uintptr(unsafe.Pointer(&memory[0])) % uintptr(os.Getpagesize()))
	_ = unix.Madvise(memory[skip:], unix.MADV_HUGEPAGE) // only advice
}

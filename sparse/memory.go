package sparse

import "unsafe"

type number interface{ int32 | int64 | float64 }

// bytesOf returns the memory of s.
func bytesOf[T number](s []T) []byte {
	var zero T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(zero)))
}

//go:build !linux

package sparse

import "math"

func alloc[T number](n int64) []T { return make([]T, n) }

func hostMemory() float64 { return math.Inf(1) }

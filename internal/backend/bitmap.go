package backend

import "math/bits"

// Run is the numbers [First, End).
type Run struct{ First, End int32 }

// Count returns how many numbers some runs hold.
func Count(runs []Run) (n int) {
	for _, r := range runs {
		n += int(r.End - r.First)
	}
	return n
}

// BitRuns returns first plus the positions of the set bits, as ascending runs that do not touch.
func BitRuns(bitmap []int64, first int) []Run {
	bitmap, skipped := trimmed(bitmap)
	most := 0
	for _, word := range bitmap {
		most += bits.OnesCount64(uint64(word &^ (word << 1)))
	}
	runs := make([]Run, 0, most)
	inside := uint64(0) // the bit before the word
	for w, word := range bitmap {
		for edges := uint64(word) ^ (uint64(word)<<1 | inside); edges != 0; edges &= edges - 1 {
			at := int32(first + skipped + 64*w + bits.TrailingZeros64(edges))
			if inside ^= 1; inside == 1 {
				runs = append(runs, Run{at, int32(first + skipped + 64*len(bitmap))})
			} else {
				runs[len(runs)-1].End = at
			}
		}
	}
	return runs
}

// SetBits returns the positions of the set bits, ascending, unless there are more than most.
func SetBits(bitmap []int64, most int) ([]int32, bool) {
	bitmap, skipped := trimmed(bitmap)
	count := 0
	for _, word := range bitmap {
		count += bits.OnesCount64(uint64(word))
	}
	if count > most {
		return nil, false
	}
	list := make([]int32, 0, count)
	for w, word := range bitmap {
		for ; word != 0; word &= word - 1 {
			list = append(list, int32(skipped+64*w+bits.TrailingZeros64(uint64(word))))
		}
	}
	return list, true
}

// trimmed cuts off the zero words at both ends, and returns the number of bits cut at the front.
// What lies near a partition's boundary takes up a small part of its bitmap.
func trimmed(b []int64) (rest []int64, skipped int) {
	for ; len(b) >= 4 && b[0]|b[1]|b[2]|b[3] == 0; b = b[4:] {
		skipped += 4 * 64
	}
	for n := len(b); n >= 4 && b[n-1]|b[n-2]|b[n-3]|b[n-4] == 0; n -= 4 {
		b = b[:n-4]
	}
	return b, skipped
}

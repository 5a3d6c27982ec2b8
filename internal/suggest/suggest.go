// Package suggest finds the word that a user probably meant.
package suggest

import "strings"

// Nearest returns the known word with the least edit distance from word. A word that contains
// the other counts as close, so that "gmres" finds "fgmres" and "threshold" finds "strength_threshold".
func Nearest(word string, known []string) string {
	word = strings.ToLower(word[:min(len(word), 64)])
	best, bestCost := "", 0.0
	for _, k := range known {
		cost := float64(distance(word, k)) / float64(max(len(word), len(k), 1))
		if min(len(word), len(k)) >= 3 && (strings.Contains(k, word) || strings.Contains(word, k)) {
			cost /= 3
		}
		if best == "" || cost < bestCost {
			best, bestCost = k, cost
		}
	}
	return best
}

// distance counts insertions, deletions, replacements and swaps of neighbours (Damerau 1964).
func distance(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, old, row = old, row, older
		row[0] = i
		for j := 1; j <= len(b); j++ {
			replace := old[j-1]
			if a[i-1] != b[j-1] {
				replace++
			}
			row[j] = min(replace, old[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}

package backend

import (
	"cmp"
	"slices"
)

// Ledger lists a queue's live blocks in the order of their allocation.
type Ledger struct {
	born map[*Block]Mark
	now  Mark
}

// Mark returns a moment after all earlier entries and before all later ones.
func (l *Ledger) Mark() Mark {
	l.now++
	return l.now
}

// Add enters a block.
func (l *Ledger) Add(b *Block) {
	if l.born == nil {
		l.born = map[*Block]Mark{}
	}
	l.born[b] = l.Mark()
}

// Remove strikes a block out, and fails if it is not live here.
func (l *Ledger) Remove(b *Block) {
	if _, ok := l.born[b]; !ok {
		Failf("backend: freeing a block that was freed before or belongs to another device")
	}
	delete(l.born, b)
	b.Owner = nil
}

// Since returns the live blocks entered after the mark, oldest first.
func (l *Ledger) Since(mark Mark) []*Block {
	var blocks []*Block
	for b, born := range l.born {
		if born > mark && !b.spared {
			blocks = append(blocks, b)
		}
	}
	slices.SortFunc(blocks, func(a, b *Block) int { return cmp.Compare(l.born[a], l.born[b]) })
	return blocks
}

// ReleaseExcept is q.Release, but for the blocks of the given buffers.
func ReleaseExcept(q Queue, since Mark, keep []Buffer) {
	spare := func(spared bool) {
		for _, b := range keep {
			if b.Present() {
				b.Block.spared = spared
			}
		}
	}
	spare(true)
	defer spare(false)
	q.Release(since)
}

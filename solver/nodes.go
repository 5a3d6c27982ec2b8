package solver

import (
	"fmt"
	"slices"
	"time"

	"github.com/amgsrv/amgsrv/internal/order"
)

// findNodes sets the block size. If the rows come field by field, it interleaves them: by renumbering if
// stayOnHost, and else inside the preconditioner.
func (s *Solver) findNodes(stayOnHost bool) error {
	defer func(start time.Time) { s.seconds.Setup += time.Since(start).Seconds() }(time.Now())
	sys, fields, memory := s.system, 1, new(order.Memory)
	if !sys.shared() && sys.blockSize != 1 {
		err := s.sampleWith(memory, func(a order.Rows) {
			if fields = order.Fields(a); fields == 1 && !s.source.complex() {
				fields = reservoirFields(a)
			}
		})
		if err != nil {
			return err
		}
	}
	switch {
	case fields > 1 && (sys.blockSize == 0 || sys.blockSize == fields):
		if sys.blockSize = fields; stayOnHost {
			sys.renumber(order.Interleave(sys.Rows(), fields))
		} else {
			sys.fields = fields
		}
	case sys.blockSize == 0:
		if err := s.detectBlockSize(memory); err != nil {
			return err
		}
	}
	if err := sys.checkBlockSize(); err != nil {
		return err
	}
	if given := sys.blockSize; given > sys.mostModes() {
		for sys.blockSize = sys.mostModes(); given%sys.blockSize != 0; sys.blockSize-- {
		}
		sys.notes = append(sys.notes, fmt.Sprintf("nodes of %d unknowns are taken in blocks of %d", given, sys.blockSize))
	}
	return nil
}

// checkBlockSize requires whole nodes on the rank, if their size is known.
func (s *system) checkBlockSize() error {
	if s.blockSize > 0 && s.Rows()%s.blockSize != 0 {
		return invalidf("block_size %d does not divide the matrix's %d rows", s.blockSize, s.Rows())
	}
	return nil
}

// detectBlockSize finds the block size from the matrix or, on several ranks, from the first rows of the largest
// rank.
func (s *Solver) detectBlockSize(memory *order.Memory) error {
	sys, largest, size := s.system, 0, 0
	layout := sys.Layout
	for k := range len(layout) - 1 {
		if layout[k+1]-layout[k] > layout[largest+1]-layout[largest] {
			largest = k
		}
	}
	if largest == sys.Comm.Rank() {
		err := s.sampleWith(memory, func(a order.Rows) {
			if sys.shared() {
				a.Count = min(a.Count, 20160) // a multiple of the usual sizes
			}
			if size = order.BlockSize(a); size == 1 && !s.source.complex() {
				size = cellSize(a, sys.labels)
			}
		})
		if err != nil {
			return err
		}
	}
	sys.blockSize = sys.total(size)
	if slices.ContainsFunc(layout, func(start int64) bool { return start%int64(sys.blockSize) != 0 }) {
		sys.blockSize = 1
	}
	return nil
}

package amg

import (
	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/dist"
)

// As R = Pᵀ, the transpose of a cycle is a cycle with the same transfers. Each level's matrix and
// smoother are transposed, and its steps come in reverse.

// oriented calls use with a level's matrix as the cycle applies it.
func oriented[T any](h *Hierarchy, a dist.Matrix, use func(dist.Matrix) T) T {
	if h.config.Transposed {
		a = dist.Transpose(a)
		defer a.Free()
	}
	return use(a)
}

// Pack returns a level's matrix for the cycle.
func (h *Hierarchy) Pack(a dist.Matrix) *dist.Operator {
	return oriented(h, a, func(a dist.Matrix) *dist.Operator { return a.Pack(h.config.Values) })
}

// diagonal returns a copy of a block diagonal matrix for the cycle.
func (h *Hierarchy) diagonal(dev backend.Device, blocks backend.Buffer, size int) backend.Buffer {
	if h.config.Transposed && size > 1 {
		blocks = backend.Put(dev, transposeBlocks(backend.Get[float64](dev, blocks), size))
		defer dev.Free(blocks)
	}
	return backend.Converted(dev, blocks, h.config.Vectors)
}

// transposeBlocks transposes each square block in place.
func transposeBlocks(v []float64, size int) []float64 {
	for block := v; len(block) > 0; block = block[size*size:] {
		for i := range size {
			for j := range i {
				block[i*size+j], block[j*size+i] = block[j*size+i], block[i*size+j]
			}
		}
	}
	return v
}

package gpurt

import (
	"slices"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/gpurt/cuda"
)

// piece is the twin of that struct of the kernel pull.
type piece struct{ dst, src, index, words, width, last uint64 }

// mostPulled is the bytes from which the copy engines outrun the kernel pull by more than their start takes.
const mostPulled = 1 << 20

// newPiece takes buffers that cannot move meanwhile.
func newPiece(dst, src backend.Buffer, picks backend.Picks) piece {
	p := piece{dst: uint64(address(dst)), src: uint64(address(src)), words: uint64(dst.Bytes() / 4)}
	if picks.Index.Present() {
		p.index, p.width, p.last = uint64(address(picks.Index)), uint64(picks.Width*src.Kind.Size()/4), uint64(src.Bytes()/4-1)
	}
	return p
}

// pulls returns the launches of the kernel pull that move some pieces, none of them empty.
func pulls(pull cuda.Function, pieces []piece) (launches []*cuda.Kernel) {
	const block, atOnce, fields = 256, 8, 6
	for some := range slices.Chunk(pieces, atOnce) {
		k := &cuda.Kernel{Function: pull, Block: block, Words: make([]uint64, 0, atOnce*fields)}
		for _, p := range some {
			k.Grid, k.Words = k.Grid+int(p.words+block-1)/block, append(k.Words, p.dst, p.src, p.index, p.words, p.width, p.last)
		}
		k.Words = k.Words[:atOnce*fields]
		launches = append(launches, k)
	}
	return launches
}

package gpurt

import (
	"fmt"
	"math"
	"slices"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/gpurt/cuda"
)

// operation is a kernel launch, a copy or a clearing.
type operation struct {
	tag
	kernel   cuda.Kernel // if it has a grid
	pointers []pointer   // a recorded kernel's buffers
	dst, src operand     // a clearing has no src
	size     int
	yield    backend.Buffer // see Yields
}

// pointer is a buffer among a kernel's parameters.
type pointer struct {
	operand
	word int
}

// Args is the Go twin of a kernel's one parameter, a struct of 8-byte fields.
type Args interface {
	// Put gives the fields in their order.
	Put(p *Parameters)
}

// Parameters collects the fields of the launch at hand.
type Parameters struct {
	q        *Queue
	words    []uint64
	pointers []pointer // in a recording
}

// Buffer adds an address, which is 0 for an absent buffer.
func (p *Parameters) Buffer(b backend.Buffer) {
	if !b.Present() {
		p.Int(0)
		return
	}
	o := p.q.use(b)
	if p.q.recorded != nil {
		p.pointers = append(p.pointers, pointer{o, len(p.words)})
	}
	p.words = append(p.words, uint64(o.pointer()))
}

// Int adds an integer.
func (p *Parameters) Int(v int) { p.words = append(p.words, uint64(v)) }

// Float adds a float64.
func (p *Parameters) Float(v float64) { p.words = append(p.words, math.Float64bits(v)) }

// Bool adds 1 or 0.
func (p *Parameters) Bool(v bool) {
	if v {
		p.Int(1)
	} else {
		p.Int(0)
	}
}

// Launch queues a kernel. A grid of 0 does nothing.
func (q *Queue) Launch(kernel string, grid, block, sharedBytes int, args Args) {
	op := operation{tag: q.profile.takeTag(kernel)}
	if grid < 0 || grid > math.MaxInt32 || block < 1 || block > 1024 || sharedBytes < 0 || sharedBytes > 48<<10 {
		backend.Failf("%s: kernel %s: grid %d, block %d, %d shared bytes", q.Name(), kernel, grid, block, sharedBytes)
	}
	if grid == 0 {
		return
	}
	f, p := q.function(kernel), &q.parameters
	*p = Parameters{q: q, words: p.words[:0]}
	args.Put(p)
	op.kernel, op.pointers = cuda.Kernel{Function: f, Grid: grid, Block: block, Shared: sharedBytes, Words: p.words}, p.pointers
	q.submit(&op)
}

// Yields notes that the kernel just launched stores all of b, without reading it. If b is then summed
// over the ranks, a link has the kernel store it where the other ranks read.
func (q *Queue) Yields(b backend.Buffer) {
	if p := q.recorded; p != nil && b.Len > 0 {
		operations := p.runs[len(p.runs)-1].operations
		operations[len(operations)-1].yield = b
	}
}

// Copy copies src to dst, of the same size. They do not overlap, unless they are the same.
func (q *Queue) Copy(dst, src backend.Buffer) {
	n := dst.Bytes()
	q.sameSize("Copy", n, src.Bytes())
	if n == 0 {
		return
	}
	if to, from := q.use(dst), q.use(src); to != from {
		q.submit(&operation{tag: tag{name: "copy", bytes: 2 * int64(n)}, dst: to, src: from, size: n})
	}
}

// Zero clears dst.
func (q *Queue) Zero(dst backend.Buffer) {
	if n := dst.Bytes(); n > 0 {
		q.submit(&operation{tag: tag{name: "zero", bytes: int64(n)}, dst: q.use(dst), size: n})
	}
}

// submit records an operation, or queues it.
func (q *Queue) submit(op *operation) {
	if q.recorded == nil {
		q.issue(op)
		return
	}
	stored := *op
	stored.kernel.Words = slices.Clone(op.kernel.Words)
	q.recorded.add(stored)
}

func (q *Queue) issue(op *operation) {
	if q.profile.on {
		q.startTiming()
	}
	q.check(op.queueIn(q.d, q.stream))
	if q.profile.on {
		q.endTiming(op.tag)
	}
}

func (op *operation) queueIn(d *cuda.Driver, s cuda.Stream) error {
	switch {
	case op.kernel.Grid > 0:
		if err := d.Launch(&op.kernel, s); err != nil {
			return fmt.Errorf("at the launch of %s: %w", op.name, err)
		}
		return nil
	case op.src.place != nil:
		return d.Copy(op.dst.pointer(), op.src.pointer(), op.size, s)
	}
	return d.Zero(op.dst.pointer(), op.size, s)
}

// appendTo makes the operation a node of a graph.
func (op *operation) appendTo(chain *cuda.Chain) error {
	switch {
	case op.kernel.Grid > 0:
		return chain.Launch(&op.kernel)
	case op.src.place != nil:
		return chain.Copy(op.dst.pointer(), op.src.pointer(), op.size)
	}
	return chain.Zero(op.dst.pointer(), op.size)
}

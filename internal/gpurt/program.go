package gpurt

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/gpurt/cuda"
)

// minGraph is the least number of operations for which a graph beats plain launches.
const minGraph = 3

// program is a recording: runs of operations, with cuts between them.
type program struct {
	q               *Queue
	born            backend.Mark
	runs            []*run
	replayed, freed bool

	link  *link // that replays it without its cuts, if any
	state readiness
	whole *whole
}

// run is replayed as one graph, and then calls its cut.
type run struct {
	operations []operation
	blocks     []binding // those that the operations use
	graph      cuda.Graph
	plain      bool // the driver refused the graph
	cut        func()
	exchange   *exchange // what the cut does, if a link has made it
}

// binding is the address of a block that a run's parameters and graph hold.
type binding struct {
	*place
	at cuda.Pointer
}

// Record stores the kernels, copies and cuts that f issues, without running them.
// It makes the graph of one without cuts at once, while the GPU is still busy with the setup.
func (q *Queue) Record(f func()) backend.Program {
	p := q.record(f)
	if r := p.runs[0]; len(p.runs) == 1 && q.spilled == 0 && !q.profile.on {
		p.bind(r)
		q.build(r)
	}
	return p
}

func (q *Queue) record(f func()) *program {
	q.eager("Record")
	p := &program{q: q, born: q.ledger.Mark(), runs: []*run{{}}}
	q.recorded = p
	defer func() { q.recorded = nil }()
	f()
	for _, r := range p.runs {
		r.listBlocks(q)
	}
	q.programs = append(q.programs, p)
	return p
}

// Cut runs f now or, in a recording, at this point of every replay.
func (q *Queue) Cut(f func()) { q.cut(f, nil) }

func (q *Queue) cut(f func(), e *exchange) {
	p := q.recorded
	if p == nil {
		f()
		return
	}
	last := p.runs[len(p.runs)-1]
	last.cut, last.exchange = f, e
	p.runs = append(p.runs, &run{})
}

func (p *program) add(op operation) {
	last := p.runs[len(p.runs)-1]
	last.operations = append(last.operations, op)
}

func (r *run) listBlocks(q *Queue) {
	seen := map[*place]bool{nil: true}
	note := func(p *place) {
		if !seen[p] {
			seen[p] = true
			r.blocks = append(r.blocks, binding{place: p})
		}
	}
	for _, op := range r.operations {
		note(op.dst.place)
		note(op.src.place)
		for _, p := range op.pointers {
			note(p.place)
		}
	}
	for _, b := range r.exchange.buffers() {
		note(q.use(b).place)
	}
}

// Replay queues the recorded work. In a recording, it becomes part of that one.
func (p *program) Replay() {
	q := p.q
	if p.freed {
		backend.Failf("%s: replay of a program that was released", q.Name())
	}
	if !p.replayed && q.spilled > 0 {
		p.bringBack()
	}
	p.replayed = true
	if p.link != nil && q.recorded == nil && p.link.replayWhole(p) {
		return
	}
	for _, r := range p.runs {
		p.bind(r)
		if q.recorded == nil && !q.profile.on && q.build(r) {
			q.check(q.d.LaunchGraph(r.graph, q.stream))
		} else {
			for i := range r.operations {
				q.submit(&r.operations[i])
			}
		}
		if r.cut != nil {
			q.cut(r.cut, r.exchange)
		}
	}
}

// bringBack returns the program's spilled blocks to the GPU as far as there is room, the most used
// first. What setup pushed out is about to be read many times, and setup's scratch is gone.
func (p *program) bringBack() {
	uses := map[*place]int{}
	for _, r := range p.runs {
		for _, op := range r.operations {
			for _, o := range op.pointers {
				if o.host != nil {
					uses[o.place]++
				}
			}
		}
	}
	p.q.shrink()
	for _, b := range slices.SortedFunc(maps.Keys(uses), func(a, b *place) int {
		return cmp.Or(cmp.Compare(uses[b], uses[a]), cmp.Compare(a.arrived, b.arrived))
	}) {
		p.q.bringBack(b)
	}
}

// bind brings a run up to date with the places of its blocks.
func (p *program) bind(r *run) {
	q := p.q
	q.clock++
	moved := false
	for _, b := range r.blocks {
		if b.address == 0 {
			backend.Failf("%s: replay of a program whose buffer was freed", q.Name())
		}
		moved = moved || b.at != b.address
		b.used = q.clock
	}
	if !moved {
		return
	}
	q.dropGraph(r)
	p.state = max(p.state, stale)
	for i := range r.blocks {
		r.blocks[i].at = r.blocks[i].address
	}
	for _, op := range r.operations {
		for _, p := range op.pointers {
			op.kernel.Words[p.word] = uint64(p.pointer())
		}
	}
}

// build reports whether a run has a graph, and makes one where that pays.
func (q *Queue) build(r *run) bool {
	if r.graph != 0 || r.plain || len(r.operations) < minGraph {
		return r.graph != 0
	}
	graph, err := q.d.BuildGraph(q.ctx.handle, func(chain *cuda.Chain) error {
		for i := range r.operations {
			if err := r.operations[i].appendTo(chain); err != nil {
				return err
			}
		}
		return nil
	})
	if err = q.ctx.gpu.explain(err); errors.Is(err, backend.ErrDeviceLost) {
		backend.Fail(err)
	} else if err != nil {
		q.warn("kernels are launched one by one, which is slower, because a graph failed: " + err.Error())
		r.plain = true
		return false
	}
	r.graph = graph
	return true
}

func (q *Queue) dropGraph(r *run) {
	if r.graph != 0 {
		_ = q.d.DestroyGraph(r.graph) // a sticky error surfaces at the next call
		r.graph = 0
	}
}

func (p *program) free() {
	p.unlink()
	for _, r := range p.runs {
		p.q.dropGraph(r)
	}
	p.runs, p.freed = nil, true
}

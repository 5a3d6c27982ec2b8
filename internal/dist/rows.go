package dist

import (
	"math"
	"slices"
	"unsafe"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/budget"
)

// shipment is some rows of one rank's matrix. The rows go from device to device; the hosts only
// pass this description.
type shipment struct {
	peer          int
	rows, entries int
	first         int            // where its entries begin in the sender's selection
	columns       []run          // those that occur, as the sender numbers them, ascending
	numbers       []int32        // of the rows, on the sender, if they were asked for
	col           backend.Buffer // where the columns have arrived
}

// ship selects the rows of a that a route sends. It returns three transfers and a description for each peer.
func (a Matrix) ship(way route, rows []int32, numbered bool, lists *budget.Account) (selection backend.Matrix, out []transfer, messages [][]byte) {
	if len(way.peer) == 0 {
		return selection, nil, nil
	}
	dev, both := a.Rank.Dev, slices.Clip(rows)
	for _, start := range way.start {
		both = append(both, int32(start))
	}
	index := backend.Put(dev, both)
	defer dev.Free(index)
	selection, portions := dev.SelectPortions(a.Matrix, index.Slice(0, len(rows)), index.Slice(len(rows), index.Len))
	first := 0
	for k, p := range portions {
		lo, hi, end := way.start[k], way.start[k+1], first+p.Entries
		columns := a.globalRuns(p.Columns)
		message := slices.Concat(backend.AsBytes([]int64{int64(hi - lo), int64(first), int64(p.Entries), int64(len(columns))}), recast[byte](columns))
		if numbered {
			message = append(message, backend.AsBytes(rows[lo:hi])...)
		}
		if err := lists.Take(int64(4*len(message)+8*backend.Count(p.Columns)), "the lists of another partition's columns"); err != nil { // the receiver's too
			backend.Fail(err)
		}
		for _, b := range []backend.Buffer{ends(selection, lo, hi), selection.Col.Slice(first, end), selection.Val.Slice(first*a.Area(), end*a.Area())} {
			out = append(out, transfer{Peer: way.peer[k], Buffer: b})
		}
		messages, first = append(messages, message), end
	}
	return selection, out, messages
}

func decodeShipment(peer int, message []byte) shipment {
	head, lists := backend.FromBytes[int64](message[:32]), message[32:]
	columns := recast[run](lists)[:head[3]]
	return shipment{peer: peer, rows: int(head[0]), first: int(head[1]), entries: int(head[2]), columns: columns,
		numbers: backend.FromBytes[int32](lists[len(recast[byte](columns)):])}
}

// recast returns the same memory as items of another type.
func recast[To, From run | byte](items []From) []To {
	size := len(items) * int(unsafe.Sizeof(*new(From))) / int(unsafe.Sizeof(*new(To)))
	if size == 0 {
		return nil
	}
	return unsafe.Slice((*To)(unsafe.Pointer(&items[0])), size)
}

// ends returns the part of Ptr that belongs to the rows [lo, hi) alone.
func ends(a backend.Matrix, lo, hi int) backend.Buffer {
	if a.Loose {
		return a.Ptr.Slice(2*lo, 2*hi)
	}
	return a.Ptr.Slice(lo+1, hi+1)
}

// stack sends some rows of a along a route, and returns a's rows followed by those from the ranks in from. It also returns
// what arrived, whose columns are still their senders'. The result shares those buffers of a Loose matrix that have the room.
func (a Matrix) stack(way route, rows []int32, from []int, numbered bool) (backend.Matrix, []shipment) {
	r, dev, area := a.Rank, a.Rank.Dev, a.Area()
	lists := dev.Host().Open()
	defer lists.Close()
	selection, out, messages := a.ship(way, rows, numbered, lists)
	whole, entries := a.Matrix, int64(a.NNZ())
	received, deliver := r.announce(way.peer, messages, from, out, 3)
	arrived := make([]shipment, len(from))
	for k, message := range received {
		arrived[k] = decodeShipment(from[k], message)
		whole.Rows, entries = whole.Rows+arrived[k].rows, entries+int64(arrived[k].entries)
	}
	backend.CheckCount(entries)
	extend := func(b backend.Buffer, n int) backend.Buffer {
		if a.Loose && b.Off == 0 && b.Block.Bytes >= n*b.Kind.Size() {
			b.Len = n
			return b
		}
		longer := dev.Alloc(b.Kind, n)
		dev.Copy(longer.Slice(0, b.Len), b)
		return longer
	}
	offsets := whole.Rows + 1
	if a.Loose {
		offsets = 2 * whole.Rows
	}
	whole.Ptr, whole.Col, whole.Val = extend(a.Ptr, offsets), extend(a.Col, int(entries)), extend(a.Val, int(entries)*area)

	var in []transfer
	row, entry := a.Rows, a.NNZ()
	for k, s := range arrived {
		arrived[k].col = whole.Col.Slice(entry, entry+s.entries)
		in = append(in, transfer{Peer: s.peer, Buffer: ends(whole, row, row+s.rows)}, transfer{Peer: s.peer, Buffer: arrived[k].col},
			transfer{Peer: s.peer, Buffer: whole.Val.Slice(entry*area, (entry+s.entries)*area)})
		row, entry = row+s.rows, entry+s.entries
	}
	deliver(in)
	for k, s := range arrived {
		shift(dev, in[3*k].Buffer, s.col.Off-s.first)
	}
	selection.Free(dev)
	return whole, arrived
}

// renumberArrivals moves their columns by the tables that a function makes for them.
func renumberArrivals(dev backend.Device, arrived []shipment, table func(columns []run) moves) {
	var lists [][]int32
	for _, s := range arrived {
		m := table(s.columns)
		lists = append(lists, m.from, m.to)
	}
	tables := backend.Put(dev, slices.Concat(lists...))
	defer dev.Free(tables)
	for k, s := range arrived {
		n := len(lists[2*k])
		dev.Renumber(s.col, 0, 0, 0, tables.Slice(0, n), tables.Slice(n, 2*n))
		tables = tables.Slice(2*n, tables.Len)
	}
}

func shift(dev backend.Device, offsets backend.Buffer, by int) {
	renumber(dev, offsets, 0, math.MaxInt32, by, moves{})
}

// Replicated returns a copy of the whole of a small square matrix, on every rank.
func (a Matrix) Replicated() Matrix {
	r, dev, area := a.Rank, a.Rank.Dev, a.Area()
	entries, whole := r.Layout(a.NNZ()), a.Matrix
	backend.CheckCount(entries.Total())
	whole.Rows, whole.Cols, whole.Longest = int(a.RowLayout.Total()), int(a.RowLayout.Total()), 0
	for _, longest := range AllGather(r, []int64{int64(a.Longest)}) {
		whole.Longest = max(whole.Longest, int(longest[0]))
	}
	whole.Ptr, whole.Col, whole.Val = backend.Zeros(dev, backend.Int32, whole.Rows+1), dev.Alloc(backend.Int32, int(entries.Total())), dev.Alloc(backend.Float64, int(entries.Total())*area)

	first := int(a.FirstRow())
	lo, hi := r.Range(entries)
	ownEnds, ownCol := ends(whole, first, first+a.Rows), whole.Col.Slice(int(lo), int(hi))
	dev.Copy(ownEnds, ends(a.Matrix, 0, a.Rows))
	dev.Copy(ownCol, a.Col)
	dev.Copy(whole.Val.Slice(int(lo)*area, int(hi)*area), a.Val)
	shift(dev, ownEnds, int(lo))
	a.renumber(ownCol, first, a.ghostsTo(a.ghostIDs()))

	var out, in [3][]transfer
	out[0], in[0] = r.sharing(ends(whole, 0, whole.Rows), a.RowLayout, 1)
	out[1], in[1] = r.sharing(whole.Col, entries, 1)
	out[2], in[2] = r.sharing(whole.Val, entries, area)
	r.send(byPeer(out[:]), byPeer(in[:]))
	all := Layout{0, a.RowLayout.Total()}
	return NewMatrix(r.Alone(), whole, all, all, nil)
}

func byPeer(lists [][]transfer) []transfer {
	return slices.SortedStableFunc(slices.Values(slices.Concat(lists...)), func(a, b transfer) int { return a.Peer - b.Peer })
}

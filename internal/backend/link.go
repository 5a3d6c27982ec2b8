package backend

// Link makes the exchanges of a recording work of the ranks' queues, so that it replays with no cut.
// Each exchange comes with the host's way of making it, which gives the same bits, and serves outside
// recordings and wherever the link cannot. All ranks record and replay in the same order.
type Link interface {
	// Record is the queue's, for a program that all ranks replay together.
	Record(f func()) Program
	// Swap is Cut(s.Start), overlap(), Cut(s.Finish). Swaps do not nest.
	Swap(s *Swap, overlap func())
	// Sum is Cut(onHost), which replaces some float64 values by their sums over all ranks.
	Sum(values Buffer, onHost func())
	// Send makes at once those transfers of a swap that it can make faster than the host, and returns
	// the others. Only the ranks that they name take part. It cannot be recorded.
	Send(out, in []Transfer) (outLeft, inLeft []Transfer)
	// Direct reports whether each rank's kernels can read all others' memory. Only then may a Transfer have an Index.
	Direct() bool
	// Route says how the programs so far are replayed.
	Route() Route
	// Close frees the link, and leaves its programs to the host. It waits for no other rank.
	Close()
}

// Transfer is a buffer on its way to or from a peer. Those between two ranks keep their order.
type Transfer struct {
	Peer   int
	Buffer Buffer
	Picks  // of one that is sent
}

// Picks is the items of Width elements that Index names. Without an Index it stands for a whole buffer.
type Picks struct {
	Index Buffer
	Width int
}

// Bytes returns the size of what is picked from b.
func (p Picks) Bytes(b Buffer) int {
	if p.Index.Present() {
		return p.Index.Len * p.Width * b.Kind.Size()
	}
	return b.Bytes()
}

// Swap is an exchange of buffers with peers.
type Swap struct {
	Out, In       []Transfer
	Start, Finish func() // the host's way
	Count         func() // called for each swap that the link makes in its place
}

// Route is a way for exchanges, and the reason for it.
type Route struct{ Name, Why string }

// The names of routes.
const (
	HostRoute  = "host"
	GraphRoute = "graph"
	NCCLRoute  = "nccl"
)

// Linker is a queue that can be linked to others of its type. All ranks call the same method. Each
// tests its link with random data, and returns the same error on all ranks if there is none to be had.
type Linker interface {
	// LinkInProcess links ranks that share their memory. meet takes an item from each, calls act
	// once while all wait, and gives all its result.
	LinkInProcess(r Ranks, meet func(item any, act func(items []any) any) any) (Link, error)
	// LinkProcesses links ranks that only pass messages.
	LinkProcesses(r Ranks) (Link, error)
}

// Ranks is what a link needs of dist.Comm.
type Ranks interface {
	Rank() int
	Size() int
	Exchange(to []int, messages [][]byte, from []int) [][]byte
	AllGather(message []byte) [][]byte
}

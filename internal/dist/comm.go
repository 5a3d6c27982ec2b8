// Package dist spreads matrices and vectors over ranks. Its functions are collective: every
// rank calls them in the same order. They hold no multigrid logic.
package dist

import (
	"errors"
	"sync"

	"github.com/amgsrv/amgsrv/internal/backend"
	"github.com/amgsrv/amgsrv/internal/spin"
)

// Comm moves host data between ranks. Its methods report trouble through backend.Fail.
// Messages between two ranks keep their order, are aligned to 8 bytes, and belong to the receiver.
type Comm interface {
	Rank() int
	Size() int
	// Exchange sends messages[k] to rank to[k], and returns one message from each rank in from.
	// Only those ranks take part.
	Exchange(to []int, messages [][]byte, from []int) [][]byte
	// AllGather returns every rank's message. They are only to be read.
	AllGather(message []byte) [][]byte
	// Abort makes the other ranks' present and future calls fail.
	Abort(cause error)
}

// ErrAborted is what ranks fail with when another has failed.
var ErrAborted = errors.New("another partition failed")

// Self is the communicator of a single rank.
type Self struct{}

func (Self) Rank() int                                      { return 0 }
func (Self) Size() int                                      { return 1 }
func (Self) Exchange(_ []int, m [][]byte, _ []int) [][]byte { return m }
func (Self) AllGather(m []byte) [][]byte                    { return [][]byte{m} }
func (Self) Abort(error)                                    {}

// group connects the ranks of one process.
type group struct {
	mail    [][]chan any // by sender, then receiver
	direct  bool
	spins   int
	aborted chan struct{}
	once    sync.Once
	venue   spin.Mutex // guards next
	next    *meeting
}

type member struct {
	*group
	rank int
}

// MaxGroup is the most ranks of one process. Each talks to all others, so their cost is quadratic.
const MaxGroup = 256

// GroupBytes bounds the host memory that so many ranks take to exist and to talk.
func GroupBytes(size int) int64 { return int64(size-1) * (192<<10 + 1024*int64(size)) }

// NewGroup returns the communicators of ranks in this process. If direct, their devices are of
// one type and copy from each other; otherwise their vectors travel through host memory.
func NewGroup(size int, direct bool) []Comm {
	if size == 1 {
		return []Comm{Self{}}
	}
	g := &group{mail: make([][]chan any, size), direct: direct, spins: spin.Polls(size), aborted: make(chan struct{})}
	comms := make([]Comm, size)
	for from := range size {
		for range size {
			g.mail[from] = append(g.mail[from], make(chan any, 8))
		}
		comms[from] = member{g, from}
	}
	return comms
}

func (m member) Rank() int   { return m.rank }
func (m member) Size() int   { return len(m.mail) }
func (m member) Abort(error) { m.once.Do(func() { close(m.aborted) }) }

func (m member) put(to int, item any) {
	select {
	case m.mail[m.rank][to] <- item:
	case <-m.aborted:
		backend.Fail(ErrAborted)
	}
}

func (m member) take(from int) any {
	box := m.mail[from][m.rank]
	for n := 0; n < m.spins && len(box) == 0; n++ {
	}
	select {
	case item := <-box:
		return item
	case <-m.aborted:
		backend.Fail(ErrAborted)
		return nil
	}
}

func (m member) Exchange(to []int, messages [][]byte, from []int) [][]byte {
	for k, peer := range to {
		m.put(peer, messages[k])
	}
	received := make([][]byte, len(from))
	for k, peer := range from {
		received[k] = m.take(peer).([]byte)
	}
	return received
}

func (m member) AllGather(message []byte) [][]byte {
	all, messages := make([]int, m.Size()), make([][]byte, m.Size())
	own := append(backend.AsBytes(make([]int64, len(message)/8+1))[:0], message...)
	for peer := range all {
		all[peer], messages[peer] = peer, own
	}
	return m.Exchange(all, messages, all)
}

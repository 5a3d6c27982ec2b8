package dist

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"github.com/amgsrv/amgsrv/internal/backend"
)

// TransportVariable names the environment variable that says who drives the exchanges of an
// iteration: "device", which is the default, or "host".
const TransportVariable = "AMGSRV_TRANSPORT"

// Line is a rank's link to the others' devices, if it has one. It outlasts communicators, because
// a link between processes is slow to make. The zero Line leaves all exchanges to the host.
type Line struct {
	link    backend.Link
	why     string // there is none
	refused bool   // by the devices, which are not asked again
}

// Over returns the rank with its exchanges on a line.
func (r Rank) Over(l *Line) Rank {
	r.line = l
	return r
}

func (r Rank) link() backend.Link {
	if r.line == nil || !r.Distributed() {
		return nil
	}
	return r.line.link
}

// Linked reports whether a recording's exchanges are left to the devices. It is the same on all ranks.
func (r Rank) Linked() bool { return r.link() != nil }

// The states in which Connect finds a rank, the most telling first.
const (
	unable = iota
	unasked
	refused
	unlinked
	linked
)

// Connect links the devices of a rank that is Over a line, if all ranks allow that and can. The programs
// recorded so far must have been released.
func (r Rank) Connect() {
	if !r.Distributed() {
		return
	}
	l := r.line
	group, inProcess := r.Comm.(member)
	if inProcess { // its link meets in one group
		l.Close()
	}
	linker, able := r.Dev.(backend.Linker)
	state := int64(linked)
	switch choice := cmp.Or(os.Getenv(TransportVariable), "device"); {
	case choice != "host" && choice != "device":
		backend.Failf("%s is %q, and must be host or device", TransportVariable, choice)
	case !able:
		state = unable
	case choice == "host":
		state = unasked
	case l.refused:
		state = refused
	case l.link == nil:
		state = unlinked
	}
	states := slices.Concat(AllGather(r, []int64{state})...)
	least := slices.Min(states)
	if least == linked {
		return
	}
	l.Close()
	var err error
	switch rank := slices.Index(states, least); {
	case least == unable:
		l.why = fmt.Sprintf("partition %d is not on a GPU", rank)
	case slices.Max(states) == unasked:
		l.why = TransportVariable + "=host was asked for"
	case least == unasked:
		l.why = fmt.Sprintf("rank %d has %s=host", rank, TransportVariable)
	case least == refused:
		l.why = cmp.Or(l.why, fmt.Sprintf("the device of rank %d could not be linked", rank))
	case inProcess:
		l.link, err = linker.LinkInProcess(r.Comm, group.meet)
	default:
		l.link, err = linker.LinkProcesses(r.Comm)
	}
	if err != nil {
		l.why, l.refused = err.Error(), true
	}
}

// Close ends the link. After a failure every rank must, since some may have left an exchange half done.
func (l *Line) Close() {
	if l.link != nil {
		l.link.Close()
		l.link, l.why = nil, "the link was closed after a failure"
	}
}

// Route says how iterations make their exchanges.
func (l *Line) Route() backend.Route {
	if l.link == nil {
		return backend.Route{Name: backend.HostRoute, Why: l.why}
	}
	return l.link.Route()
}

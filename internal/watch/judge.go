package watch

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/commatrix-tests/commatrix-tests/internal/agent/wire"
	"github.com/commatrix-tests/commatrix-tests/internal/progress"
	"github.com/commatrix-tests/commatrix-tests/internal/recorder"
	"github.com/commatrix-tests/commatrix-tests/internal/sockets"
	"github.com/commatrix-tests/commatrix-tests/internal/verdict"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// maxNamed bounds the sources named for one port, and the harmless ports named for one node.
const maxNamed = 20

// Judge fails on a dropped unicast connection to a real listener, and on whatever could have hidden one. All other
// drops are reported.
func (l *Log) Judge(group string) verdict.Verdict {
	var v verdict.Verdict
	switch {
	case l.readings == 0:
		v.Failf(matrix.Unknown, matrix.Flow{Group: group}, "the drops of node %s were never read", l.node)
	case l.longestGap > recorder.Timeout:
		v.Failf(matrix.Unknown, matrix.Flow{Group: group}, "node %s could not be read for %s, and its records of drops "+
			"last only %s", l.node, l.longestGap.Round(time.Second), recorder.Timeout)
	case !l.bareSince.IsZero():
		v.Failf(matrix.Unknown, matrix.Flow{Group: group}, "node %s was without the rules at %s, so it neither "+
			"dropped nor recorded what they would have", l.node, l.bareSince.UTC().Format(time.TimeOnly+" MST"))
	}
	for _, class := range l.full {
		if class == recorder.Connection {
			v.Failf(matrix.Unknown, matrix.Flow{Group: group}, "node %s dropped connections of more than %d kinds, "+
				"so its record is full and may lack a real one", l.node, recorder.Size)
		} else {
			v.Warnf("the %s record of node %s is full", class, l.node)
		}
	}

	var harmless []string
	for _, loss := range l.Losses() {
		what := progress.Count(loss.Packets, "packet") + " from " + abridge(loss.Sources)
		if loss.Harmless != "" {
			harmless = append(harmless, fmt.Sprintf("%s (%s; %s)", loss.Name, what, loss.Harmless))
			continue
		}
		problem := fmt.Sprintf("node %s dropped new connections (%s) to %s", l.node, what, loss.Listener)
		v.FailWithRow(matrix.Missing, loss.Listener.Flow(group), problem, "the matrix from which the rules are made")
		v.Findings[len(v.Findings)-1].Source = loss.Sources[0].String()
	}
	if len(harmless) > 0 {
		v.Warnf("node %s also dropped: %s", l.node, abridge(harmless))
	}
	v.Notef("node %s: %d readings in %s, unwatched for %s", l.node, l.readings,
		l.lastRead.Sub(l.start).Round(time.Second), l.unwatched.Round(time.Second))
	return v
}

// byPort groups the records by class, protocol, port and IP family.
func (l *Log) byPort() [][]wire.DropKey {
	byPort := func(a, b wire.DropKey) int {
		return cmp.Or(cmp.Compare(a.Class, b.Class), cmp.Compare(a.Protocol, b.Protocol), cmp.Compare(a.Port, b.Port),
			cmp.Compare(a.Source.BitLen(), b.Source.BitLen()))
	}
	var groups [][]wire.DropKey
	for _, key := range slices.SortedFunc(maps.Keys(l.dropped.Packets), func(a, b wire.DropKey) int {
		return cmp.Or(byPort(a, b), a.Source.Compare(b.Source))
	}) {
		if last := len(groups) - 1; last >= 0 && byPort(groups[last][0], key) == 0 {
			groups[last] = append(groups[last], key)
		} else {
			groups = append(groups, []wire.DropKey{key})
		}
	}
	return groups
}

// victim returns the real listener that lost the packets, or why there is none.
func (l *Log) victim(drops []wire.DropKey) (_ sockets.Socket, why string) {
	drop := drops[0]
	switch drop.Class {
	case recorder.Noise:
		return sockets.Socket{}, "broadcast, multicast or no new connection"
	case recorder.Portless:
		return sockets.Socket{}, "no row has this protocol"
	case recorder.Connection:
	}
	why = "nothing listened"
	candidates := l.listenersFor(drop)
	for _, s := range candidates {
		once := s.first == s.last
		named := func(other *listener) bool { return other.Address == s.Address && len(other.Processes) > 0 }
		switch {
		case once && len(s.Processes) == 0 && slices.ContainsFunc(candidates, named):
			// ss reads the processes before the sockets, so one that has just been opened looks like the kernel's.
		case s.Ours():
			why = "our own listener"
		case s.Holder().Owner.Test:
			why = "a test's listener, which --test-ports can open"
		case s.Transient() != "", s.MayBeAClient() && once && s.last < l.readings:
			why = "a transient socket"
		default:
			return s.Socket, ""
		}
	}
	return sockets.Socket{}, why
}

// listenersFor returns the sockets that could have taken a record's packets, newest first.
func (l *Log) listenersFor(drop wire.DropKey) []*listener {
	var found []*listener
	for _, s := range l.listeners {
		if drop.Is(s.Protocol, s.Port) && s.Serves(drop.Source) {
			found = append(found, s)
		}
	}
	slices.SortFunc(found, func(a, b *listener) int {
		return cmp.Or(cmp.Compare(b.last, a.last), cmp.Compare(b.Holder().PID, a.Holder().PID), a.Address.Compare(b.Address))
	})
	return found
}

func portName(drop wire.DropKey) string {
	if flow := drop.Flow(); flow.Protocol != "" {
		return flow.String()
	}
	return fmt.Sprintf("IP protocol %d", drop.Protocol)
}

func abridge[T netip.Addr | string](items []T) string {
	var names []string
	for _, item := range items[:min(len(items), maxNamed)] {
		names = append(names, fmt.Sprint(item))
	}
	if len(items) > maxNamed {
		names = append(names, fmt.Sprintf("and %d more", len(items)-maxNamed))
	}
	return strings.Join(names, ", ")
}

package watch

import (
	"net/netip"

	"github.com/commatrix-tests/commatrix-tests/internal/recorder"
	"github.com/commatrix-tests/commatrix-tests/internal/sockets"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// Loss is the packets of one class that a node dropped for one port, on one IP family.
type Loss struct {
	Class recorder.Class
	// Name is the port or the protocol, as in "tcp/22". Flow has no protocol if a matrix cannot have this one.
	Name    string
	Flow    matrix.Flow
	Sources []netip.Addr
	Packets uint64
	// Harmless says why no real listener lost them. If it is empty, Listener did.
	Harmless string
	Listener sockets.Socket
}

// Losses returns all that the node dropped, by class, protocol and port.
func (l *Log) Losses() []Loss {
	var losses []Loss
	for _, drops := range l.byPort() {
		loss := Loss{Class: drops[0].Class, Name: portName(drops[0]), Flow: drops[0].Flow()}
		loss.Listener, loss.Harmless = l.victim(drops)
		for _, drop := range drops {
			loss.Packets, loss.Sources = loss.Packets+l.dropped.Packets[drop], append(loss.Sources, drop.Source)
		}
		losses = append(losses, loss)
	}
	return losses
}

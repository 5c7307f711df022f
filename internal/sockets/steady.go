package sockets

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/commatrix-tests/commatrix-tests/internal/kube"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// secondLook is how long a UDP client's socket gets to go away before it is taken for a listener.
const secondLook = 2 * time.Second

// ReadSteady looks twice at a node that has what may be UDP clients, and keeps only those that are still there.
func (r *Reader) ReadSteady(ctx context.Context, node string) (Reading, error) {
	first, err := r.Read(ctx, node)
	doubtful := func(s Socket) bool { return s.MayBeAClient() && !s.Loopback() && s.Transient() == "" }
	if err != nil || !slices.ContainsFunc(first.Sockets, doubtful) {
		return first, err
	}
	if err := kube.Sleep(ctx, secondLook); err != nil {
		return first, err
	}
	second, err := r.Read(ctx, node)
	first.Sockets = slices.DeleteFunc(first.Sockets, func(s Socket) bool {
		_, stayed := second.Listener(s.Protocol, matrix.Port(s.Port))
		return doubtful(s) && !stayed
	})
	first.pruneRaw(matrix.UDP)
	return first, err
}

// pruneRaw keeps only the lines of the sockets that are left, so that the saved text gives the same verdict.
func (r Reading) pruneRaw(protocol matrix.Protocol) {
	var kept strings.Builder
	for line := range strings.Lines(r.Raw[protocol]) {
		socket, _, _ := parseLine(line, protocol)
		same := func(s Socket) bool { return s.Protocol == protocol && s.Port == socket.Port }
		if slices.ContainsFunc(r.Sockets, same) {
			kept.WriteString(line)
		}
	}
	r.Raw[protocol] = kept.String()
}

// markNFS finds the sockets of lockd and of NFS callbacks: the kernel's, on random ports, beside rpc.statd. They always
// include TCP, whereas a tunnel's is UDP alone.
func (r Reading) markNFS() {
	const wireGuard = 51820 // and the ports just above, for further tunnels
	random := func(s Socket) bool {
		return len(s.Processes) == 0 && ephemeralPorts.Contains(matrix.Port(s.Port)) &&
			(s.Protocol == matrix.TCP || s.Protocol == matrix.UDP && s.Port/100 != wireGuard/100)
	}
	if slices.ContainsFunc(r.Sockets, func(s Socket) bool { return s.Holder().Name == "rpc.statd" }) &&
		slices.ContainsFunc(r.Sockets, func(s Socket) bool { return random(s) && s.Protocol == matrix.TCP }) {
		for i, s := range r.Sockets {
			r.Sockets[i].NFS = random(s)
		}
	}
}

package sockets

import (
	"context"
	"slices"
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
	return first, err
}

package openshift

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/poll"
)

const (
	uidRange        = "openshift.io/sa.scc.uid-range"
	allocationDelay = 1250 * time.Millisecond
	allocationPause = 250 * time.Millisecond
	firstUID        = 1_000_010_000
	rangeSize       = 10_000
)

// AllocateUIDs gives each namespace its range of user IDs, late enough that a client which does not wait for it has
// its first pod refused. It returns when ctx ends.
func (c Client) AllocateUIDs(ctx context.Context) {
	next := firstUID
	waiting := map[types.UID]time.Time{}
	poll.Forever(ctx, "namespaces", allocationPause, func(ctx context.Context) error {
		namespaces, err := c.CoreV1().Namespaces().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, namespace := range namespaces.Items {
			if namespace.Annotations[uidRange] != "" {
				continue
			}
			if waiting[namespace.UID].IsZero() {
				waiting[namespace.UID] = time.Now()
			}
			if time.Since(waiting[namespace.UID]) < allocationDelay {
				continue
			}
			patch := Annotations(map[string]string{uidRange: fmt.Sprintf("%d/%d", next, rangeSize)})
			next += rangeSize
			_, err := c.CoreV1().Namespaces().Patch(ctx, namespace.Name, types.MergePatchType, patch, metav1.PatchOptions{})
			if err != nil {
				return err
			}
			delete(waiting, namespace.UID)
		}
		return nil
	})
}

package kube_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/commatrix-tests/commatrix-tests/internal/kube"
)

var (
	refused   = &url.Error{Op: "Get", Err: syscall.ECONNREFUSED}
	forbidden = apierrors.NewForbidden(corev1.Resource("pods"), "", io.EOF)
)

func TestHowLongRideWaits(t *testing.T) {
	const briefly = 5 * time.Second
	cases := map[string]struct {
		err  error
		want time.Duration
	}{
		"success":                 {nil, 0},
		"a command that failed":   {errors.New("exit status 1"), 0},
		"not found":               {apierrors.NewNotFound(corev1.Resource("pods"), "p"), 0},
		"a refused credential":    {apierrors.NewUnauthorized(""), 0},
		"the same on a stream":    {&kube.StreamError{Err: apierrors.NewUnauthorized("")}, 0},
		"forbidden":               {forbidden, briefly},
		"forbidden on a stream":   {&kube.StreamError{Err: forbidden}, briefly},
		"a refused connection":    {fmt.Errorf("listing: %w", refused), kube.Patience},
		"a server that is ending": {apierrors.NewTooManyRequests("", 1), kube.Patience},
		"etcd is away":            {apierrors.NewInternalError(io.EOF), kube.Patience},
		"an expired page":         {apierrors.NewResourceExpired(""), kube.Patience},
		"a broken stream":         {&kube.StreamError{Err: io.EOF}, kube.Patience},
		"a cut-off response":      {errors.New("unexpected error when reading response body"), kube.Patience},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				err := kube.Ride(t.Context(), kube.Patience, func() error { return c.err })
				if waited := time.Since(start).Truncate(time.Second); waited != c.want || !errors.Is(err, c.err) {
					t.Errorf("got %v after %s, want the same error after %s", err, waited, c.want)
				}
			})
		})
	}
}

func TestFetchRidesOutTwoRestarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		got, err := kube.Fetch(t.Context(), func() (string, error) {
			switch second := int(time.Since(start).Seconds()); {
			case second >= 60:
				return "pods", nil
			case second%30 >= 27: // a new server has not read its RBAC yet
				return "", forbidden
			}
			return "", refused
		})
		if got != "pods" || err != nil {
			t.Errorf("got %q and %v", got, err)
		}
	})
}

func TestRideEndsWithItsContextAndKeepsBothCauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cause, start := errors.New("--timeout ran out"), time.Now()
		ctx, cancel := context.WithTimeoutCause(t.Context(), 1200*time.Millisecond, cause)
		defer cancel()
		err := kube.Ride(ctx, time.Hour, func() error { return refused })
		if !errors.Is(err, cause) || !strings.Contains(err.Error(), "refused") || time.Since(start) != 1200*time.Millisecond {
			t.Errorf("got %v after %s", err, time.Since(start))
		}
	})
}

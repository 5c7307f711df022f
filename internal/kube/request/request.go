// Package request reads from an API server that may be busy, and whose lists come in pages. It is the one layer that
// repeats such a read.
package request

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"
)

const (
	// A request is made up to this often, after pauses that double from firstPause: for the 90 seconds that the
	// suite gives an API server to come back.
	attempts   = 10
	firstPause = 250 * time.Millisecond
	// longestPause also bounds what a server may ask for with Retry-After.
	longestPause = 30 * time.Second
)

// ErrGaveUp marks an error that has had all its attempts. A caller that tried again would multiply them.
var ErrGaveUp = errors.New("gave up")

// Get hands the answer to read, again and again while the server is busy or the connection breaks. client-go's own
// retries need a Retry-After, which load balancers do not send, and do not cover an answer that has begun.
func Get(ctx context.Context, call *rest.Request, read func(io.Reader) error) error {
	var (
		made  int
		pause time.Duration
	)
	return wait.DelayFunc(func() time.Duration { return pause }).Until(ctx, true, true,
		func(ctx context.Context) (done bool, _ error) {
			body, err := call.MaxRetries(0).Stream(ctx)
			if err == nil {
				defer body.Close()
				err = read(body)
			}
			if err == nil || !passing(err) {
				return true, err
			}
			seconds, _ := apierrors.SuggestsClientDelay(err)
			pause = min(max(firstPause<<made, time.Duration(seconds)*time.Second), longestPause)
			if made++; made == attempts {
				return true, fmt.Errorf("%w after %d attempts: %w", ErrGaveUp, made, err)
			}
			return false, nil
		})
}

// List returns what read makes of the pages of one consistent state of a list. read also returns a page's continue
// token. A list whose token expires starts again in one piece, which cannot expire.
func List[T any](ctx context.Context, call func() *rest.Request, pageSize int64,
	read func(io.Reader) ([]T, string, error),
) ([]T, error) {
	var (
		all  []T
		next string
	)
	// The pager is shown no items, so that a reader need not make objects of them.
	_, _, err := pager.New(func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
		page := call()
		if opts.Limit > 0 {
			page.Param("limit", strconv.FormatInt(opts.Limit, 10))
		}
		if opts.Continue == "" {
			all = nil
		} else {
			page.Param("continue", opts.Continue)
		}
		var items []T
		err := Get(ctx, page, func(body io.Reader) (err error) {
			items, next, err = read(body)
			return err
		})
		switch {
		case apierrors.IsGone(err): // the pager knows only the reason Expired
			err = apierrors.NewResourceExpired(err.Error())
		case err == nil && next != "" && (next == opts.Continue || opts.Limit == 0):
			err = errors.New("the server's pages do not come to an end: check any proxy in front of the API server")
		}
		all = append(all, items...)
		return &metav1.List{ListMeta: metav1.ListMeta{Continue: next}}, err
	}).List(ctx, metav1.ListOptions{Limit: pageSize})
	if err != nil {
		return nil, err
	}
	return all, nil
}

func passing(err error) bool {
	var status apierrors.APIStatus
	if errors.As(err, &status) {
		switch status.Status().Code {
		case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
			return true
		}
		_, asked := apierrors.SuggestsClientDelay(err)
		return asked
	}
	return errors.Is(err, io.ErrUnexpectedEOF) || utilnet.IsProbableEOF(err) || utilnet.IsConnectionReset(err) ||
		utilnet.IsHTTP2ConnectionLost(err)
}

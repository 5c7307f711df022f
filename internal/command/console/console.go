// Package console serves a cluster's matrix over HTTP: as the backend of the plugin for OpenShift's web console, whose
// source is in web, or as a page on loopback. It keeps nothing from one request to the next.
package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/commatrix-tests/commatrix-tests/internal/command/format"
	"github.com/commatrix-tests/commatrix-tests/internal/judge/documented"
	"github.com/commatrix-tests/commatrix-tests/internal/judge/survey"
	"github.com/commatrix-tests/commatrix-tests/internal/output/page"
	"github.com/commatrix-tests/commatrix-tests/pkg/cluster"
)

// Options is what both servers take.
type Options struct {
	Version string
	Limits  Limits
}

// Inputs is what a matrix is made from, and held against.
type Inputs struct {
	survey.Surveyor
	Documents documented.Source
	Baseline  *page.Baseline
	// DumpRead is when the dump was read, if there is one.
	DumpRead time.Time
}

// Source returns the inputs as they are now.
type Source func(context.Context) (Inputs, error)

// Fixed is the Source of inputs that never change.
func (in Inputs) Fixed(context.Context) (Inputs, error) { return in, nil }

// Limits bounds the requests that read the cluster.
type Limits struct {
	// Concurrent is how many are worked on at once. Another waits for its turn for as long as Wait.
	Concurrent int
	Wait       time.Duration
	// Time is for the wait and the reading together.
	Time time.Duration
	// AnswerBytes is the size of the largest answer.
	AnswerBytes int
}

// DefaultLimits answers before the console gives up, which it does after a minute.
func DefaultLimits() Limits {
	return Limits{Concurrent: 4, Wait: 10 * time.Second, Time: 50 * time.Second, AnswerBytes: 32 << 20}
}

var errNoNodes = errors.New("the cluster has no nodes, so there is no matrix")

// refusal is an error with its HTTP status.
type refusal struct {
	status int
	error
}

func (r refusal) Unwrap() error { return r.error }

func refuse(status int, format string, args ...any) error {
	return refusal{status, fmt.Errorf(format, args...)}
}

// statusOf takes an error without a status to be about the cluster's content, such as a group that has no node.
func statusOf(err error) int {
	if r, is := errors.AsType[refusal](err); is {
		return r.status
	}
	return http.StatusUnprocessableEntity
}

// reader reads clusters, within the limits.
type reader struct {
	Options
	turns chan struct{}
}

func newReader(opts Options) reader { return reader{opts, make(chan struct{}, opts.Limits.Concurrent)} }

// answer sends what write makes of the cluster. The turn lasts until then, which bounds the memory in use too.
func (r reader) answer(
	ctx context.Context, w http.ResponseWriter, from Source, write func(format.Subject) ([]byte, error),
) error {
	ctx, cancel := context.WithTimeout(ctx, r.Limits.Time)
	defer cancel()
	waiting, stopWaiting := context.WithTimeout(ctx, r.Limits.Wait)
	defer stopWaiting()
	select {
	case r.turns <- struct{}{}:
		defer func() { <-r.turns }()
	case <-waiting.Done():
		w.Header().Set("Retry-After", "5")
		return refuse(http.StatusServiceUnavailable, "too many matrices are being generated: try again in a moment")
	}

	found, err := r.read(ctx, from)
	if err != nil {
		return err
	}
	body, err := write(found)
	if err != nil {
		return err
	}
	if len(body) > r.Limits.AnswerBytes {
		return fmt.Errorf("the answer has %d bytes, and the limit is %d: use \"oc commatrix generate\"",
			len(body), r.Limits.AnswerBytes)
	}
	_, _ = w.Write(body) // a caller that has gone cannot be told
	return nil
}

func (r reader) read(ctx context.Context, source Source) (found format.Subject, err error) {
	from, err := source(ctx)
	if err != nil {
		return found, err
	}
	found.Place, found.Version, found.Read = from.Place(), r.Version, from.DumpRead
	// The surveyor would ride out a refusal or an outage for longer than anyone waits for a page.
	if from.Dump == nil {
		found.Read = time.Now()
		if from.Dump, err = cluster.Read(ctx, from.Client.Config); err != nil {
			return found, r.unreadable(ctx, err)
		}
	}
	if len(from.Dump.Nodes) == 0 {
		return found, errNoNodes
	}
	taken, err := from.Take(ctx)
	if err != nil {
		return found, err
	}
	found.Facts = page.FactsOf(taken, from.Documents)
	found.Baseline, found.Intent.Documents = from.Baseline, from.Documents
	return found, nil
}

func (r reader) unreadable(ctx context.Context, err error) error {
	switch {
	case apierrors.IsUnauthorized(err):
		return refuse(http.StatusUnauthorized, "the cluster refused the credential: log in again")
	case apierrors.IsForbidden(err):
		return refusal{http.StatusForbidden, err}
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return refuse(http.StatusGatewayTimeout, "the cluster could not be read within %s", r.Limits.Time)
	}
	return refuse(http.StatusBadGateway, "the cluster could not be read: %w", err)
}

// guarded sets the headers of every answer, and refuses whatever is not a plain read.
func guarded(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Cache-Control", "no-store")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Content-Security-Policy", "frame-ancestors 'none'") // the page brings the rest of its own
		if r.ContentLength != 0 {
			header.Set("Connection", "close")
			http.Error(w, "no request has a body", http.StatusRequestEntityTooLarge)
			return
		}
		next.ServeHTTP(w, r)
	})
}

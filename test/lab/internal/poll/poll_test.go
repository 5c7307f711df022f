package poll

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

var errNotYet = errors.New("not yet")

func TestTimeoutReportsTheLastRealError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := 0
		err := Until(t.Context(), time.Minute, func(ctx context.Context) error {
			if calls++; calls < 3 {
				return errNotYet
			}
			<-ctx.Done()
			return ctx.Err()
		})
		if !errors.Is(err, errNotYet) {
			t.Errorf("got %v", err)
		}
	})
}

func TestFatalEndsTheWait(t *testing.T) {
	calls := 0
	err := Until(t.Context(), time.Minute, func(context.Context) error {
		calls++
		return Fatal(errNotYet)
	})
	if !errors.Is(err, errNotYet) || calls != 1 {
		t.Errorf("got %v after %d calls", err, calls)
	}
}

func TestCancellationIsNotATimeout(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err := Until(ctx, time.Minute, func(context.Context) error { return errNotYet })
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

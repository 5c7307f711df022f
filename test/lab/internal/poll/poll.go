// Package poll waits for conditions, and says what was still wrong when time ran out.
package poll

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"
)

const interval = 250 * time.Millisecond

type fatalError struct{ error }

// Fatal marks an error that more waiting cannot cure.
func Fatal(err error) error { return fatalError{err} }

// Until calls check until it returns nil or a Fatal error, or until the timeout passes.
func Until(ctx context.Context, timeout time.Duration, check func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var last error
	for {
		err := check(limited)
		if err == nil {
			return nil
		}
		if fatal, ok := errors.AsType[fatalError](err); ok {
			return fatal.error
		}
		// An attempt that the deadline cut short says less than the one before it.
		if last == nil || limited.Err() == nil {
			last = err
		}
		select {
		case <-time.After(interval):
		case <-limited.Done():
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return fmt.Errorf("gave up after %s: %w", timeout, last)
		}
	}
}

// Forever calls sync again and again until ctx ends. An error is logged when it differs from the one before.
func Forever(ctx context.Context, name string, pause time.Duration, sync func(context.Context) error) {
	var last string
	for {
		err := sync(ctx)
		if err == nil {
			last = ""
		} else if err.Error() != last {
			last = err.Error()
			log.Printf("%s: %s", name, last)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

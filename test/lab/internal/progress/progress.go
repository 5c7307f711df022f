// Package progress reports a long operation as a list of named steps.
package progress

import (
	"context"
	"fmt"
	"io"
	"time"
)

// Step is one named part of an operation.
type Step struct {
	Name string
	Run  func(context.Context) error
}

// Log writes plain lines, each stamped with the time since the operation began.
type Log struct {
	out   io.Writer
	start time.Time
}

// New starts the clock.
func New(out io.Writer) *Log {
	return &Log{out: out, start: time.Now()}
}

// Say writes one line. Progress that cannot be shown is no reason to stop, so errors are dropped.
func (l *Log) Say(message string) {
	_, _ = fmt.Fprintf(l.out, "[%5.1fs] %s\n", time.Since(l.start).Seconds(), message)
}

// Run runs the steps in order and stops at the first that fails. The error names that step.
func (l *Log) Run(ctx context.Context, steps ...Step) error {
	for _, step := range steps {
		l.Say(step.Name)
		err := step.Run(ctx)
		if ctx.Err() != nil {
			// Whatever the step reports is only a consequence of the interruption.
			err = context.Cause(ctx)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", step.Name, err)
		}
	}
	return nil
}

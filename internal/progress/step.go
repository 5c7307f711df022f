package progress

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"time"
)

// Step is one named piece of work. A nil Step is silent.
type Step struct {
	reporter    *Reporter
	name        string
	start       time.Time
	done, total int
}

// Start begins a step.
func (r *Reporter) Start(name string) *Step {
	if r == nil {
		return nil
	}
	s := &Step{reporter: r, name: Plain(name), start: time.Now()}
	r.mu.Lock()
	r.running = append(r.running, s)
	r.mu.Unlock()
	if r.width > 0 {
		r.write("")
	} else {
		r.write(fmt.Sprintf("%s %s...\n", r.stamp(), s.name))
	}
	return s
}

// Count adds to the number of nodes that are done, and to the number that there are.
func (s *Step) Count(done, total int) {
	if s == nil {
		return
	}
	s.reporter.mu.Lock()
	s.done, s.total = s.done+done, s.total+total
	s.reporter.mu.Unlock()
	s.reporter.write("")
}

// End finishes the step, and returns err for the caller to pass on.
func (s *Step) End(err error) error {
	if s == nil {
		return err
	}
	r := s.reporter
	r.mu.Lock()
	r.running = slices.DeleteFunc(r.running, func(other *Step) bool { return other == s })
	line := s.describe()
	r.mu.Unlock()

	mark, outcome := "✓", "done"
	if err != nil {
		mark, outcome = "✗", "failed"
	}
	if seconds := time.Since(s.start).Seconds(); r.width > 0 {
		r.write(fmt.Sprintf("  %s %s, %.1fs\n", mark, line, seconds))
	} else {
		r.write(fmt.Sprintf("%s %s: %s in %.1fs\n", r.stamp(), line, outcome, seconds))
	}
	return err
}

func (s *Step) describe() string {
	if s.total == 0 {
		return s.name
	}
	return fmt.Sprintf("%s (%d/%d nodes)", s.name, s.done, s.total)
}

func (r *Reporter) stamp() string { return fmt.Sprintf("  [%4.0fs]", time.Since(r.start).Seconds()) }

// Stream returns a writer that passes another program's output on, in whole lines. Close writes what is left.
func (r *Reporter) Stream() io.WriteCloser { return &lineWriter{reporter: r} }

// maxLine bounds what is held back for a program that never ends its line.
const maxLine = 64 << 10

type lineWriter struct {
	reporter *Reporter
	pending  []byte
}

func (w *lineWriter) Write(p []byte) (int, error) {
	w.pending = append(w.pending, p...)
	if end := bytes.LastIndexByte(w.pending, '\n') + 1; end > 0 {
		w.reporter.write(string(w.pending[:end]))
		w.pending = w.pending[end:]
	}
	if len(w.pending) > maxLine {
		return len(p), w.Close()
	}
	return len(p), nil
}

func (w *lineWriter) Close() error {
	if len(w.pending) > 0 {
		w.reporter.write(string(w.pending) + "\n")
		w.pending = nil
	}
	return nil
}

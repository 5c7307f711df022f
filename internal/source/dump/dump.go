// Package dump finds the Kubernetes objects in files, folders and archives. It is the one reader of those, and of the
// JSON and YAML that audits take. It knows how they are saved, and not what they mean. docs/reference/dumps.md is the
// manual.
package dump

import (
	"context"
	"fmt"
	"runtime"
	"sync"
)

// Visitor is told what a dump holds, from several goroutines at once and in no fixed order.
type Visitor interface {
	Object(Object)
	List(List)
	Problem(Problem)
}

// Place is a line of a file, or with line 0 the whole file. A file in an archive is named as if that were a folder.
type Place struct {
	File string
	Line int
}

func (p Place) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// List is a list of objects, each of which is visited by itself.
type List struct {
	Place
	// APIVersion and Kind are those of its items. Kind is empty for a list that may hold any.
	APIVersion, Kind string
}

// Problem is something that could not be read. The walk goes on after it.
type Problem struct {
	Place
	Err error
	// Broken is set when the file itself is at fault, and not only what it says, or with ErrNotCollected.
	Broken bool
	// Kind is that of the object or of the list's items that the problem lies in, if the text shows it.
	Kind string
	// Foreign is set when the text is plainly some other program's, and no Kubernetes object.
	Foreign bool
}

func (p Problem) Error() string { return fmt.Sprintf("%s: %v", p.Place, p.Err) }

func (p Problem) Unwrap() error { return p.Err }

// Walk visits all that a file, folder or archive holds, and writes nothing. It fails if the path cannot be opened, or
// if an archive is past a limit.
func Walk(ctx context.Context, path string, visitor Visitor) error {
	return walk(ctx, path, visitor, defaultLimits)
}

// walker reads files one after another, which archives demand, and leaves the parsing to its workers.
type walker struct {
	ctx     context.Context
	visitor Visitor
	limits  limits
	// jobs is nil where there are no workers.
	jobs chan func()
	// onlyObjects makes a problem of other programs' data, which a dump is full of.
	onlyObjects bool
	// whole, unless nil, takes each document in place of the visitor, with its items still in it.
	whole func(piece)
	// stored counts the bytes that were read from disk, and expanded those that archives made of them.
	stored, expanded int64
	files            int
}

func walk(ctx context.Context, path string, visitor Visitor, l limits) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	workers := min(runtime.GOMAXPROCS(0), 8) // one reader cannot feed more
	w := &walker{ctx: ctx, visitor: visitor, limits: l, jobs: make(chan func(), 8*workers)}
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for job := range w.jobs {
				job()
			}
		})
	}
	err := w.named(path)
	close(w.jobs)
	running.Wait()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (w *walker) do(job func()) {
	if w.jobs == nil {
		job()
	} else {
		w.jobs <- job
	}
}

func (w *walker) broken(place Place, err error) {
	w.visitor.Problem(Problem{Place: place, Err: err, Broken: true})
}

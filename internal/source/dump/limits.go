package dump

import (
	"bytes"
	"errors"
	"fmt"
	"io"
)

const (
	mib = 1 << 20
	gib = 1 << 30
)

// limits are far above real use. docs/reference/dumps.md states them.
type limits struct {
	// file is the size of one file of objects. Logs are not read, and may have any size.
	file int64
	// object is the size of the text that is parsed in one piece, with its YAML aliases expanded.
	object int
	// lines is how many lines or commas YAML of one piece may have. Its parser takes half a kilobyte for each.
	lines int
	// held is how much may wait in memory: a zip inside another archive, or items whose list has not named their kind.
	held int64
	// Archives may expand to allowance bytes, and beyond that to ratio times what was read from disk. Logs reach a
	// ratio of some tens, and a run of one byte about a thousand.
	allowance, ratio int64
	// window is how much of its output a decoder of xz or zstd may keep in memory. Every preset of both programs fits.
	window int64
	// layers is the nesting of archives. A .tar.gz is two.
	layers int
	files  int
	// lists is the nesting of Lists, and depth that of brackets, which is also what the YAML parser allows.
	lists, depth int
}

var defaultLimits = limits{
	file: 16 * gib, object: 64 * mib, held: gib, allowance: 256 * mib, ratio: 400, layers: 6, files: 2_000_000,
	window: 128 * mib, lines: 750_000, lists: 8, depth: 10_000,
}

// errRefused marks the limits that end the whole walk, since going on could take for ever.
var errRefused = errors.New("refused")

func size(bytes int64) string {
	switch {
	case bytes >= gib:
		return fmt.Sprintf("%d GiB", bytes/gib)
	case bytes >= mib:
		return fmt.Sprintf("%d MiB", bytes/mib)
	}
	return fmt.Sprintf("%d bytes", bytes)
}

func (l limits) objectTooLarge() error {
	return fmt.Errorf("an object is larger than the limit of %s", size(int64(l.object)))
}

func (l limits) checkLines(yaml []byte) error {
	if max(bytes.Count(yaml, []byte("\n")), bytes.Count(yaml, []byte(","))) > l.lines {
		return fmt.Errorf(`YAML that must be parsed in one piece has more than the limit of %d lines or commas: `+
			`save it with "-o json"`, l.lines)
	}
	return nil
}

func (l limits) fileTooLarge() error {
	return fmt.Errorf("the file is larger than the limit of %s", size(l.file))
}

// meter tells count of all that is read, and fails with it.
type meter struct {
	io.Reader
	count func(bytes int64) error
}

func (m meter) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	if refusal := m.count(int64(n)); refusal != nil {
		return 0, refusal
	}
	return n, err
}

func (w *walker) countStored(bytes int64) error {
	w.stored += bytes
	return w.ctx.Err()
}

func (w *walker) countExpanded(bytes int64) error {
	if w.expanded += min(bytes, 1<<50); w.expanded > w.limits.allowance+w.limits.ratio*w.stored {
		return fmt.Errorf("%w: it expands to more than the limit of %d times its size", errRefused, w.limits.ratio)
	}
	return w.ctx.Err()
}

func (w *walker) countFile() error {
	if w.files++; w.files > w.limits.files {
		return fmt.Errorf("%w: the dump has more than the limit of %d files", errRefused, w.limits.files)
	}
	return w.ctx.Err()
}

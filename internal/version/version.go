// Package version says what a program was built from. It imports nothing of the project, so the agent and the lab can
// use it too.
package version

import (
	"cmp"
	"regexp"
	"runtime/debug"
	"strings"
)

// The linker sets these for the Makefile and for ci/release. Go's own record is missing wherever .git is not a
// directory, as in a worktree or a container's build.
var name, commit, date string

// Dirty ends the name of a build with changes that were not committed.
const Dirty = "-dirty"

const unknown = "unknown"

// Build is what a program was built from. What is not known is empty.
type Build struct {
	Name, Commit string
	// Date is the commit's, so that a build can be reproduced.
	Date  string
	Dirty bool
}

// Get returns the running program's build.
func Get() Build {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		info = &debug.BuildInfo{}
	}
	return merge(Build{name, commit, date, strings.HasSuffix(name, Dirty)}, info)
}

// pseudoVersion is all that "go install MODULE@COMMIT" records.
var pseudoVersion = regexp.MustCompile(`[-.]\d{14}-([0-9a-f]{12})$`)

// merge fills in from Go's own record what the linker was not told.
func merge(linked Build, info *debug.BuildInfo) Build {
	b := linked
	if info.Main.Version != "(devel)" {
		b.Name = cmp.Or(b.Name, info.Main.Version)
	}
	if b.Commit != "" {
		return b
	}
	for _, setting := range info.Settings {
		switch setting.Key {
		case "vcs.revision":
			b.Commit = setting.Value
		case "vcs.time":
			b.Date = setting.Value
		case "vcs.modified":
			b.Dirty = setting.Value == "true"
		}
	}
	if match := pseudoVersion.FindStringSubmatch(info.Main.Version); match != nil {
		b.Commit = cmp.Or(b.Commit, match[1])
	}
	return b
}

// Version returns the name, or "unknown".
func (b Build) Version() string { return cmp.Or(b.Name, unknown) }

// String returns what "version" prints after the program's name.
func (b Build) String() string { return b.Version() + " (commit " + cmp.Or(b.Commit, unknown) + ")" }

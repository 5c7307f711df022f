// Package waiver reads the files that excuse known findings until a date, and keeps account of what each one did.
package waiver

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/commatrix-tests/commatrix-tests/pkg/cluster"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// Grounds is what reports say of a waiver.
type Grounds struct {
	// Place is its file and line.
	Place  string `json:"place"`
	Reason string `json:"reason"`
	// Link is the ticket: its address, or any other reference to it.
	Link string `json:"link"`
	// Expires is its last day, in UTC.
	Expires string `json:"expires"`
}

// Waiver excuses some findings of one spec.
type Waiver struct {
	Grounds
	// Spec is the spec's full name.
	Spec string

	// about has the protocols and the ports. Without them the waiver is for findings that concern no port.
	about   []matrix.Flow
	kind    matrix.FindingKind
	group   string
	message *regexp.Regexp
	// spelledOut is set if the message has at least minLiteral characters.
	spelledOut bool

	platforms, topologies, releases []string
}

// waivable is the kinds that are known to be a check's result: not Unknown, and none that is added later.
var waivable = []matrix.FindingKind{matrix.Missing, matrix.Excess, "unprotected"}

func (w Waiver) covers(f matrix.Finding) bool {
	switch {
	case !slices.Contains(waivable, f.Kind),
		w.kind != "" && w.kind != f.Kind,
		w.group != "" && w.group != f.Group,
		!w.isAbout(f):
		return false
	}
	return w.message == nil || w.message.MatchString(strings.TrimSpace(f.Message))
}

// expired compares dates as text, which their form allows.
func (w Waiver) expired(now time.Time) bool { return now.UTC().Format(time.DateOnly) > w.Expires }

var minorRelease = regexp.MustCompile(`^\d+\.\d+`)

// holdsOn is false where the profile lacks what the waiver asks for.
func (w Waiver) holdsOn(p cluster.Profile) bool {
	among := func(values []string, value string) bool { return len(values) == 0 || slices.Contains(values, value) }
	return among(w.platforms, p.Platform) && among(w.topologies, string(p.Topology)) &&
		among(w.releases, minorRelease.FindString(p.Release))
}

// compile reads a pattern, in which * stands for any text within a line. A finding about a port is one problem, and
// may have the pattern anywhere. Any other may list several, so all of it must match, or one would hide the rest.
func compile(pattern string, whole bool) (*regexp.Regexp, error) {
	lines := strings.Split(pattern, "\n")
	for i, line := range lines {
		lines[i] = strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(line)), `\*`, `.*`)
	}
	expression := strings.Join(lines, `[ \t]*\n[ \t]*`)
	if whole {
		expression = "^" + expression + "$"
	}
	return regexp.Compile(expression)
}

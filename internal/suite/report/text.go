package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/internal/progress"
	"github.com/commatrix-tests/commatrix-tests/internal/suite/waiver"
)

// Console shows results as they arrive. It only announces a need that failed, and leaves the rest to Summary.Stops,
// since the specs that it stops are not known until the end.
type Console struct {
	Progress  *progress.Reporter
	announced []Stop
	shown     map[string]bool
}

// Show writes one result. Prow highlights the lines with "FAIL: ".
func (c *Console) Show(r Result) {
	line := fmt.Sprintf("%s (%.1fs)", r.Name, r.Seconds)
	switch {
	case r.stopped():
		c.announce(r.Stop)
		return
	case r.State == Passed && len(r.Waived) > 0:
		c.Progress.Label(progress.Caution, "PASS:", line+" with "+progress.Count(len(r.Waived), "waived finding"))
	case r.State == Passed:
		c.Progress.Label(progress.Good, "PASS:", line)
	case r.State == Skipped:
		c.Progress.Label(progress.Caution, "SKIP:", r.Name)
	case r.Informing:
		c.Progress.Label(progress.Caution, "INFO:", line+" does not hold, which fails the run only with --exact")
	default:
		c.Progress.Label(progress.Bad, "FAIL:", line)
	}
	if c.shown == nil {
		c.shown = map[string]bool{"": true}
	}
	if !c.shown[r.Message] {
		c.Progress.Printf("%s", indent(r.Message))
	} else if r.State == Failed && r.Message != "" {
		c.Progress.Printf("%s", indent("for the same cause as above"))
	}
	c.shown[r.Message] = true
	for _, waived := range r.Waived {
		c.Progress.Printf("%s", indent(waived.String()))
	}
	for _, warning := range r.Warnings {
		c.Progress.Warn(warning)
	}
}

func (c *Console) announce(stop Stop) {
	if !slices.Contains(c.announced, stop) {
		c.announced = append(c.announced, stop)
		c.Progress.Label(progress.Bad, "FAIL:", fmt.Sprintf("some specs cannot run without %s; the end of the run "+
			"says why, and %s does already", stop.Need.Name, SummaryName))
	}
}

// WriteVerdict writes the end of a run: the waivers, the specs that failed, the needs that did, and the verdict.
func (s *Summary) WriteVerdict(w io.Writer, artifactDir string) error {
	text := "\n" + s.waiverAccount()
	for _, failed := range s.byCause() {
		for _, r := range failed {
			text += "FAIL: " + r.Name + "\n"
		}
		text += indent(failed[0].Message) + "\n\n"
	}
	text += s.Stops()
	if cause := s.unexplained(); cause != "" {
		text += cause + "\n"
	}
	text += fmt.Sprintf("Artifacts: %s\nVerdict: %s (%s)", artifactDir, s.Verdict, s.Counts)
	_, err := fmt.Fprintf(w, "%s in %.0fs\n", progress.Plain(text), s.Seconds)
	return err
}

// waiverAccount gives every waived finding, and every waiver that waived none.
func (s *Summary) waiverAccount() (text string) {
	for _, r := range s.Specs {
		if len(r.Waived) > 0 {
			text += "WAIVED: " + r.Name + "\n"
		}
		for _, waived := range r.Waived {
			text += indent(waived.String()) + "\n"
		}
	}
	if text += s.IdleWaivers(); text != "" {
		text += "\n"
	}
	return text
}

// IdleWaivers has a line for each waiver that waived nothing.
func (s *Summary) IdleWaivers() (text string) {
	for _, outcome := range s.Waivers {
		if outcome.Stale() {
			text += "warning: " + outcome.String() + "\n"
		} else if outcome.Status != waiver.Used {
			text += "note: " + outcome.String() + "\n"
		}
	}
	return text
}

func indent(text string) string { return "    " + strings.ReplaceAll(text, "\n", "\n    ") }

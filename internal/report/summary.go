// Package report keeps a run's results, and writes them for people, for Prow and for scripts.
package report

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/commatrix-tests/commatrix-tests/internal/atomicfile"
	"github.com/commatrix-tests/commatrix-tests/internal/waiver"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// The files that a run writes. Spyglass finds JUnit by the first part of its name.
const (
	JUnitName   = "junit_commatrix.xml"
	SummaryName = "commatrix-summary.json"
)

// formatVersion changes when a field of the JSON summary goes or changes its meaning. Fields may be added.
const formatVersion = 1

// State is how a spec or a run ended.
type State string

// The states. Only a spec can be Skipped, and only a run Partial.
const (
	Passed  State = "passed"
	Failed  State = "failed"
	Skipped State = "skipped"
	Partial State = "partial"
)

// Cluster is what was tested.
type Cluster struct {
	Server       string   `json:"server"`
	Distribution string   `json:"distribution"`
	Platform     string   `json:"platform"`
	Topology     string   `json:"topology"`
	Release      string   `json:"release"`
	Nodes        []string `json:"nodes"`
}

// Counts is how many specs ended how. A failed informing spec counts as Informing only.
type Counts struct {
	Passed    int `json:"passed"`
	Failed    int `json:"failed"`
	Skipped   int `json:"skipped"`
	Informing int `json:"informing"`
	// Waived is findings, not specs.
	Waived int `json:"waived"`
}

// Summary is a whole run.
type Summary struct {
	FormatVersion int       `json:"formatVersion"`
	Verdict       State     `json:"verdict"`
	Version       string    `json:"version"`
	Started       time.Time `json:"started"`
	Seconds       float64   `json:"seconds"`
	Cluster       Cluster   `json:"cluster"`
	// Error says why the run could not start, or stopped early.
	Error  string   `json:"error"`
	Counts Counts   `json:"counts"`
	Specs  []Result `json:"specs"`
	// Waivers is the account of every waiver that was given.
	Waivers []waiver.Outcome `json:"waivers"`

	// Strict is set if a partial run fails the job.
	Strict bool `json:"-"`
}

// Record sets a spec's result, in place of any earlier one of that name.
func (s *Summary) Record(result Result) {
	if i := slices.IndexFunc(s.Specs, func(r Result) bool { return r.Name == result.Name }); i >= 0 {
		s.Specs[i] = result
	} else {
		s.Specs = append(s.Specs, result)
	}
}

// Stopped gives the cause to the specs that it kept from running.
func (s *Summary) Stopped(cause error) {
	s.Error = cause.Error()
	for i, result := range s.Specs {
		if result.Message == Unfinished && !result.Housekeeping {
			s.Specs[i].Message = "not run: " + cause.Error()
		}
	}
}

// Judge brings the counts and the verdict up to date. A run in which no spec passed has failed.
func (s *Summary) Judge() {
	s.FormatVersion, s.Counts, s.Seconds = formatVersion, Counts{}, Seconds(time.Since(s.Started))
	proved := false
	for _, r := range s.Specs {
		s.Counts.Waived += len(r.Waived)
		switch {
		case r.State == Passed:
			s.Counts.Passed++
			proved = proved || !r.Housekeeping
		case r.State == Skipped:
			s.Counts.Skipped++
		case r.Informing:
			s.Counts.Informing++
		default:
			s.Counts.Failed++
		}
	}
	switch {
	case s.Counts.Failed > 0, !proved, s.Error != "":
		s.Verdict = Failed
	case s.Counts.Skipped > 0:
		s.Verdict = Partial
	default:
		s.Verdict = Passed
	}
}

// Red reports whether the run, as last judged, fails its job.
func (s *Summary) Red() bool { return s.Verdict == Failed || s.Verdict == Partial && s.Strict }

// unexplained returns why the run failed, unless a failed spec already says so.
func (s *Summary) unexplained() string {
	explains := func(r Result) bool { return r.blocks() && strings.Contains(r.Message, s.Error) }
	switch {
	case s.Verdict == Partial && s.Strict:
		return "A spec was skipped, which fails a run with --strict."
	case s.Verdict != Failed, slices.ContainsFunc(s.Specs, explains):
		return ""
	case s.Error != "":
		return "The run stopped: " + s.Error
	}
	return "No spec passed, so nothing is known of the cluster."
}

// Seconds returns a duration to the millisecond.
func Seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }

// JSON returns the summary with every key present and no list null.
func (s *Summary) JSON() ([]byte, error) {
	whole := *s
	whole.Cluster.Nodes, whole.Specs = append([]string{}, s.Cluster.Nodes...), []Result{}
	whole.Waivers = append([]waiver.Outcome{}, s.Waivers...)
	for _, r := range s.Specs {
		r.Findings, r.Waived = append([]matrix.Finding{}, r.Findings...), append([]waiver.Waived{}, r.Waived...)
		r.Warnings, r.Notes = append([]string{}, r.Warnings...), append([]string{}, r.Notes...)
		whole.Specs = append(whole.Specs, r)
	}
	text, err := json.MarshalIndent(whole, "", "  ")
	return append(text, '\n'), err
}

// Save judges the run as it stands, and replaces its JUnit and its JSON summary in dir.
func (s *Summary) Save(dir string) error {
	return s.SaveAs(filepath.Join(dir, JUnitName), filepath.Join(dir, SummaryName))
}

// SaveAs is Save for two paths. Without the first it writes no JUnit.
func (s *Summary) SaveAs(junitPath, summaryPath string) error {
	s.Judge()
	write := func(path string, render func() ([]byte, error)) error {
		content, err := render()
		if err != nil || path == "" {
			return err
		}
		return atomicfile.Write(path, content, 0o644)
	}
	if err := write(junitPath, s.junit); err != nil {
		return err
	}
	return write(summaryPath, s.JSON)
}

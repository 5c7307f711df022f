package page

import (
	"fmt"
	"io"
	"slices"

	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// view is what the templates read.
type view struct {
	Page
	// out is where the page goes.
	out io.Writer

	Groups           []derive.Group
	Rows             []row
	Decisions        []decision
	Picture          picture
	Stated, Observed diagram
	Comparison       *comparison
	Change           *change
	Since            *since
	Additions        *additions
	Policy           *policyView
	Ungoverned       []string
	LeftOut          []difference
}

func viewOf(p Page) *view {
	v := &view{Page: p, Change: changeOf(&p.Facts)}
	if p.Survey == nil {
		return v
	}
	var failures []matrix.Finding
	if p.Run != nil {
		failures = p.Run.Failures
	}
	// These copy the matrix for a moment, and so come while the rows take none.
	v.Comparison = compare(p.Survey, p.Document, p.Operator != "")
	v.Since, v.Policy, v.Ungoverned = sinceOf(&p.Facts), policyOf(p.Survey), ungoverned(&p.Facts)
	v.Groups = groupsOf(&p.Facts)
	v.Rows, v.Decisions = rowsOf(&p.Facts, v.Groups, failures), decisionsOf(&p.Facts)
	v.Stated, v.Picture = diagramOf(statedTalks(v.Rows)), pictureOf(v.Groups, v.Rows)
	observed, _ := p.Usage.apart()
	v.Observed = diagramOf(slices.Values(observed))
	v.Additions = additionsOf(v)
	if leftOut := p.Survey.LeftOut; p.Operator == "" {
		if p.Group != "" {
			leftOut = leftOut.For(p.Group)
		}
		v.LeftOut = differences(leftOut, firstReason)
	}
	return v
}

// Class returns the tone's class in the style sheet.
func (t Tone) Class() string {
	if t != Good && t != Caution {
		return string(Bad)
	}
	return string(t)
}

// Ports counts the rows that are the matrix's own.
func (v *view) Ports() int { return len(v.Rows) - v.unlisted() }

func (v *view) unlisted() (n int) {
	for _, r := range v.Rows {
		if r.Unlisted {
			n++
		}
	}
	return n
}

// Gaps returns what the matrix may lack, each behind its kind.
func (v *view) Gaps() (lines []string) {
	if v.Survey != nil {
		for _, gap := range v.Survey.Matrix.Gaps() {
			lines = append(lines, string(gap.Kind)+": "+gap.Message)
		}
	}
	return lines
}

// Doubts returns whatever else may make the matrix incomplete.
func (v *view) Doubts() []string {
	if v.Survey == nil {
		return nil
	}
	doubts := slices.Clone(v.Survey.Warnings)
	if len(v.Survey.Unread) > 0 {
		doubts = append(doubts, "listeners may be missing on "+v.Survey.Unread.Error())
	}
	return doubts
}

// ungoverned returns what the rules leave open beyond the matrix's word.
func ungoverned(f *Facts) []string {
	lines := f.Survey.Ungoverned(f.RuleOptions)
	if f.Rules != nil {
		if ports := f.Rules.ForTests.For(matrix.EveryGroup, f.Rules.ForTests.Groups()...).Flows(); len(ports) > 0 {
			lines = append(lines, fmt.Sprintf("the rules also opened %v, for the tests alone", ports))
		}
	}
	return lines
}

// tally is one question's answers over all rows.
type tally struct {
	Question, Meaning string
	Counts            []count
}

type count struct {
	Answer answer
	N      int
}

// Tallies is the legend, with how many rows gave each answer.
func (v *view) Tallies() (tallies []tally) {
	meanings := [len(questions)]string{
		"the document has it", "ss shows it on the nodes", "the loaded rules open it",
		"a TCP probe passed the rules", "a client sent data to it",
	}
	for i, question := range questions {
		t, counts := tally{Question: question, Meaning: meanings[i]}, map[answer]int{}
		for _, r := range v.Rows {
			counts[r.marks[i].answer]++
		}
		for _, a := range answers {
			if counts[a] > 0 {
				t.Counts = append(t.Counts, count{a, counts[a]})
			}
		}
		tallies = append(tallies, t)
	}
	return tallies
}

func more(n int) string { return fmt.Sprintf("and %d more", n) }

package page

import (
	"strings"

	"github.com/commatrix-tests/commatrix-tests/internal/progress"
)

// Steps returns what to do next. For a matrix alone, that follows from its differences.
func (v *view) Steps() (steps []Step) {
	if v.Run != nil {
		return v.Run.Steps
	}
	if len(v.Gaps()) > 0 {
		steps = append(steps, Step{
			Title: "Close the gaps", Advice: "Each gap above says what is lacking. Supply that, and read the cluster again.",
		})
	}
	if doubts := v.Doubts(); len(doubts) > 0 {
		steps = append(steps, Step{Title: "Read the warnings", Messages: doubts})
	}
	if n := v.unlisted(); n > 0 {
		steps = append(steps, Step{
			Title:  "The matrix lacks " + progress.Count(n, "listening port"),
			Advice: "Stop each listener, or give it a row that allows or denies it. They are under “Rows to add”.",
		})
	}
	if n := len(v.Policy.Waiting); n > 0 {
		steps = append(steps, Step{
			Title:  "Decide " + progress.Count(n, "waiting port"),
			Advice: "Tenants ask for them beyond the policy's ceiling. They are under “The policy”: allow or deny each.",
		})
	}
	if v.Since != nil && len(v.Since.Wider) > 0 {
		steps = append(steps, Step{
			Title:  "Review " + progress.Count(len(v.Since.Wider), "widening") + " since the baseline",
			Advice: "The matrix admits traffic that the earlier one did not. See “Changes since the baseline”.",
		})
	}
	if c := v.Comparison; c != nil && len(c.Undocumented) > 0 {
		steps = append(steps, Step{
			Title:  "Review " + progress.Count(len(c.Undocumented), "port") + " that the document lacks",
			Advice: "A firewall made from the document would close what it lacks. One made from this matrix would not.",
		})
	}
	if c := v.Comparison; c != nil && len(c.Unused) > 0 {
		steps = append(steps, Step{
			Title:  "Review " + progress.Count(len(c.Unused), "required port") + " that only the document has",
			Advice: "Rules made from this matrix close what it lacks. Check that the component is not merely down.",
		})
	}
	return append(steps, Step{
		Title:   "Check the matrix before you enforce it",
		Advice:  "No firewall was loaded and no packet was sent for this page. This gives a verdict, and changes no rule:",
		Command: "commatrix-tests run --suite validation",
	})
}

// message is a first line in prose, and further ones that must keep their form, such as a row to copy.
type message struct{ First, Rest string }

// messages shows the first few and folds the others, so that a flood of them cannot bury the next step.
type messages struct{ Shown, Folded []message }

func messagesOf(texts []string) messages {
	const shown = 3
	var all []message
	for _, text := range texts {
		first, rest, _ := strings.Cut(strings.TrimSpace(text), "\n")
		all = append(all, message{first, rest})
	}
	return messages{all[:min(len(all), shown)], all[min(len(all), shown):]}
}

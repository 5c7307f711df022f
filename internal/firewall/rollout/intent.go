package rollout

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/commatrix-tests/commatrix-tests/internal/finding"
	"github.com/commatrix-tests/commatrix-tests/internal/judge"
	"github.com/commatrix-tests/commatrix-tests/internal/judge/documented"
	"github.com/commatrix-tests/commatrix-tests/internal/nftable"
	"github.com/commatrix-tests/commatrix-tests/internal/node/agent/wire"
	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
	"github.com/commatrix-tests/commatrix-tests/pkg/ruleset"
)

// Intent is what the user asked of the rules.
type Intent struct {
	Rules ruleset.Options
	// From, unless nil, is rendered in place of the live matrix.
	From *matrix.Matrix
	// ForRelease also opens what Documents adds by that release.
	ForRelease string
	Documents  documented.Source

	// Only, unless nil, names the nodes that get the rules.
	Only []string

	// Force lifts the guard on vital ports and the trial of the pod network. CutUndecided takes the receivers that no
	// row speaks of as denied.
	Force, CutUndecided bool
	// WatchFor is how long real traffic is watched before the rules are confirmed.
	WatchFor, ConfirmWithin time.Duration
	Persist                 bool
	// PersistWith is Auto, MachineConfig or Systemd.
	PersistWith string
	// StallAfter is how long OpenShift's operators may make no progress.
	StallAfter time.Duration
}

// Plan is an Intent as it applies to one cluster.
type Plan struct {
	// Open is the matrix from which the rules are rendered. Ahead is the part of it that a later release needs.
	Open, Ahead matrix.Matrix
	Rules       ruleset.Options
	// Warnings says what the rules cannot do.
	Warnings []string

	// Survey is the cluster for which the plan was made.
	Survey *judge.Survey
	// Cut denies the undecided receivers that only the node-port range would have left open. Open is Asked with those
	// rows.
	Asked, Cut matrix.Matrix

	intent Intent
	// standby is what the first node of an empty pool needs.
	standby matrix.Matrix
}

// For works out the plan. It does not judge it: see Plan.Refuse.
func (in Intent) For(survey *judge.Survey) (*Plan, error) {
	p := &Plan{Rules: survey.Complete(in.Rules), Survey: survey, intent: in, standby: survey.Standby}
	if in.ForRelease != "" {
		ahead := judge.Survey{Result: &derive.Result{Groups: survey.Groups}, Profile: survey.Profile}
		note, err := ahead.AddRelease(in.Documents, in.ForRelease)
		if err != nil {
			return nil, err
		}
		p.Ahead, p.standby, p.Warnings = ahead.Matrix, p.standby.Union(ahead.Standby), []string{note}
	}
	if p.Open = survey.Matrix.Union(p.Ahead); in.From != nil {
		p.Open = UnderDefaults(*in.From, survey).Union(p.Ahead)
	}
	if p.Asked = p.Open; in.CutUndecided && !in.Rules.Audit {
		p.cutUndecided()
	}
	p.Warnings = append(p.Warnings, survey.Ungoverned(in.Rules)...)
	for _, flow := range survey.Matrix.Without(p.Open).Flows() {
		// Probes cannot show the loss of a row that is not TCP, and it may be quiet for hours.
		if !flow.Optional() && flow.Protocol != matrix.TCP {
			p.Warnings = append(p.Warnings, fmt.Sprintf("the rules lack %s, which the live matrix requires on group %s",
				finding.Describe(flow), flow.Group))
		}
	}
	if in.Force {
		if closed := p.lockouts(); closed != "" {
			p.Warnings = append(p.Warnings, "--force: the rules close "+closed+"; the undo notices only a closed TCP port")
		}
	}
	stated := func(f matrix.Flow) bool { return f.Sources() != matrix.Sources{} }
	if in.From != nil && in.Rules.RestrictSources && !slices.ContainsFunc(in.From.Flows(), stated) {
		p.Warnings = append(p.Warnings, "the file of --matrix states no sources, so the rules restrict none: "+
			"generate it as json or yaml, or with --wide")
	}
	return p, nil
}

// UnderDefaults holds the rows of a file to the live matrix's denies, and to the sources that it always enforces unless
// the file states others. A file does not say which of its sources those are, and the default CSV has none.
func UnderDefaults(file matrix.Matrix, survey *judge.Survey) matrix.Matrix {
	var narrowed, rest []matrix.Flow
	live := survey.Matrix.Flows()
	file = InGroupsOf(survey.Groups, file)
	for _, row := range file.Flows() {
		i := slices.IndexFunc(live, func(l matrix.Flow) bool {
			return l.Group == row.Group && l.Protocol == row.Protocol && l.Ports == row.Ports &&
				(l.Enforced() != matrix.Sources{} || l.Restricted() != l.Sources()) &&
				(row.Sources() == matrix.Sources{} || row.Sources() == l.Sources())
		})
		if i >= 0 && row.Direction == matrix.Ingress {
			narrowed = append(narrowed, live[i])
		} else {
			rest = append(rest, row)
		}
	}
	rest = matrix.New(rest...).Without(survey.Overruled).Flows()
	return matrix.New(slices.Concat(narrowed, rest, file.Denied(), survey.Matrix.Denied())...).
		WithGaps(survey.OpenGaps(file)...)
}

// InGroupsOf gives a file's rows for "control-plane" to "master", unless there is a group of that name.
func InGroupsOf(groups []derive.Group, file matrix.Matrix) matrix.Matrix {
	const alias = "control-plane"
	if slices.ContainsFunc(groups, func(g derive.Group) bool { return g.Name == alias }) {
		return file
	}
	rows := file.Rows()
	for i := range rows {
		if rows[i].Group == alias {
			rows[i].Group = "master"
		}
	}
	return file.WithRows(rows...)
}

// Refuse returns why the rules must not be tried, if there is a reason.
func (p *Plan) Refuse() error {
	if err := p.RefuseUnsound(); err != nil {
		return err
	}
	return p.RefuseUndecided()
}

// RefuseUnsound is the part of Refuse that needs no node: a gap, or a vital port that the rules close.
func (p *Plan) RefuseUnsound() error {
	if gaps := p.Open.Gaps(); len(gaps) > 0 && !p.Rules.AllowIncomplete {
		return gaps
	}
	return p.RefuseLockout()
}

// Intent returns what was asked for.
func (p *Plan) Intent() Intent { return p.intent }

// Render returns each node's rules, with the holder's mark and whatever more returns for its group.
func (p *Plan) Render(nodes []string, holder string, more func(group string) string) (map[string]string, error) {
	byGroup, byNode := map[string]string{}, map[string]string{}
	for _, node := range nodes {
		group := p.Survey.GroupOf(node)
		if group == "" {
			return nil, fmt.Errorf("node %s joined after the matrix was derived: run again once the cluster is stable", node)
		}
		if byGroup[group] == "" {
			text, err := p.render(group, holder, more)
			if err != nil {
				return nil, err
			}
			byGroup[group] = text
		}
		byNode[node] = byGroup[group]
	}
	return byNode, nil
}

// RenderPools is Render for each group, empty pools included.
func (p *Plan) RenderPools(holder string, more func(group string) string) (byGroup map[string]string, err error) {
	byGroup = map[string]string{}
	for _, group := range p.Survey.Groups {
		if byGroup[group.Name], err = p.render(group.Name, holder, more); err != nil {
			return nil, err
		}
	}
	return byGroup, nil
}

func (p *Plan) render(group, holder string, more func(group string) string) (string, error) {
	open := p.Open
	if slices.ContainsFunc(p.Survey.Groups, func(g derive.Group) bool { return g.Name == group && len(g.Nodes) == 0 }) {
		open = open.Union(p.standby)
	}
	text, err := ruleset.Render(open, group, p.Rules)
	if text += wire.Mark(holder); more != nil {
		text += more(group)
	}
	return text, err
}

// TestPorts returns the lines that open ports for tests alone.
func TestPorts(ports matrix.Matrix) string {
	var lines strings.Builder
	for _, protocol := range []matrix.Protocol{matrix.TCP, matrix.UDP, matrix.SCTP} {
		for _, r := range ports.Ports(matrix.EveryGroup, protocol).Ranges() {
			fmt.Fprintf(&lines, "add element inet %s %s%s { %s }\n",
				nftable.Table, nftable.TestPorts, strings.ToLower(string(protocol)), r)
		}
	}
	return lines.String()
}

package targets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/commatrix-tests/commatrix-tests/internal/audit"
	"github.com/commatrix-tests/commatrix-tests/internal/kube"
	"github.com/commatrix-tests/commatrix-tests/internal/target"
	"github.com/commatrix-tests/commatrix-tests/internal/verdict"
	"github.com/commatrix-tests/commatrix-tests/pkg/cluster"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// Cluster is what rules are made for, or held against.
type Cluster struct {
	audit.Cluster
	// Sourceless is set if the rows are from a file that has lost their sources.
	Sourceless bool
	// Client is for a Reading that NeedsClient.
	Client *kube.Client
	// infraID is the default of --infra-id.
	infraID string
	// gaps says why the matrix may be incomplete, in which case no audit may pass.
	gaps []matrix.Finding
}

// ClusterOf returns the cluster of a survey.
func ClusterOf(s *verdict.Survey) Cluster {
	return Cluster{
		Cluster: audit.FromResult(&cluster.Snapshot{Nodes: s.Nodes}, s.Result),
		infraID: s.Profile.InfraID, gaps: s.Generated().Findings,
	}
}

func (c Cluster) complete(opts target.Options, heeded Option) target.Options {
	if heeded&InfraID != 0 {
		opts.InfraID = cmp.Or(opts.InfraID, c.infraID)
	}
	return opts
}

// gapsFor returns why a target may need more than the matrix asks of it.
func (c Cluster) gapsFor(e Entry) []matrix.Finding {
	if !c.Sourceless || !e.OutsideOnly {
		return c.gaps
	}
	return append(slices.Clone(c.gaps), matrix.Finding{
		Kind:    matrix.Unknown,
		Message: "the matrix states no sources, so it is not known which of its rows cross this firewall",
	})
}

// Generate renders a cluster's rules.
func (e Entry) Generate(c Cluster, opts target.Options) (target.Rendering, error) {
	rendering, err := e.Render(c.Cluster, c.complete(opts, e.RenderOptions()))
	rendering.Findings = append(rendering.Findings, c.gapsFor(e)...)
	audit.Sort(rendering.Findings)
	return rendering, err
}

// Reading is a user's files of one target.
type Reading struct {
	entry  Entry
	inputs []target.Input
	opts   target.Options
	rules  target.Rules
}

// Open reads files, so that a bad one is refused before any cluster is asked.
func (e Entry) Open(inputs []target.Input, opts target.Options) (*Reading, error) {
	rules, err := e.Read(inputs, opts)
	if err != nil {
		return nil, err
	}
	return &Reading{e, inputs, opts, rules}, nil
}

// NeedsMatrix is false if the zero Cluster will do.
func (r *Reading) NeedsMatrix() bool { return target.NeedsMatrix(r.rules) }

// Inquires reports whether the rules are held against the objects of a cluster or a dump.
func (r *Reading) Inquires() bool {
	_, is := r.rules.(target.Inquirer)
	return is
}

// NeedsClient reports whether those are a live cluster's.
func (r *Reading) NeedsClient() bool {
	inquirer, is := r.rules.(target.Inquirer)
	return is && inquirer.NeedsClient()
}

// CanPlan reports whether the target has plans.
func (r *Reading) CanPlan() bool {
	_, can := r.rules.(target.Planner)
	return can
}

// rulesFor reads the files again if the cluster supplies an option.
func (r *Reading) rulesFor(c Cluster) (target.Rules, error) {
	if opts := c.complete(r.opts, r.entry.AuditOptions()); opts.InfraID != r.opts.InfraID {
		return r.entry.Read(r.inputs, opts)
	}
	return r.rules, nil
}

// Audit returns the findings, worst first.
func (r *Reading) Audit(ctx context.Context, c Cluster) (v verdict.Verdict, _ error) {
	rules, err := r.rulesFor(c)
	if err != nil {
		return verdict.Verdict{}, err
	}
	switch rules := rules.(type) {
	case target.Inquirer:
		v, err = rules.Inquire(ctx, c.Client)
	case target.Live:
		v, err = rules.AuditLive(ctx, c.Cluster)
	default:
		v, err = rules.Audit(c.Cluster)
	}
	if gaps := c.gapsFor(r.entry); len(gaps) > 0 {
		v.Findings = append(v.Findings, gaps...)
		audit.Sort(v.Findings)
	}
	return v, err
}

// Plan returns the commands that mend the findings. Check CanPlan first.
func (r *Reading) Plan(c Cluster, mode target.Mode) (target.Plan, error) {
	if mode == target.Reset && len(c.gaps) > 0 {
		return target.Plan{}, fmt.Errorf("a reset could close ports that are needed: %s", c.gaps[0].Message)
	}
	ignoresSources := r.entry.AuditOptions()&RestrictSources != 0 && !r.opts.RestrictSources
	if mode == target.Reset && c.Sourceless && !ignoresSources {
		return target.Plan{}, errors.New("a reset would shut out the API's clients and the load balancers, since the " +
			"file of --matrix states no sources: generate it as json or yaml, or with --wide")
	}
	rules, err := r.rulesFor(c)
	if err != nil {
		return target.Plan{}, err
	}
	plan, err := rules.(target.Planner).Plan(c.Cluster, mode)
	plan.Left.Findings = append(plan.Left.Findings, c.gapsFor(r.entry)...)
	return plan, err
}

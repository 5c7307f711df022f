package gate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/internal/agent/wire"
	"github.com/commatrix-tests/commatrix-tests/internal/debugpod"
	"github.com/commatrix-tests/commatrix-tests/internal/fanout"
	"github.com/commatrix-tests/commatrix-tests/internal/kube"
	"github.com/commatrix-tests/commatrix-tests/internal/output"
	"github.com/commatrix-tests/commatrix-tests/internal/probe"
	"github.com/commatrix-tests/commatrix-tests/internal/recorder"
	"github.com/commatrix-tests/commatrix-tests/internal/rollout"
	"github.com/commatrix-tests/commatrix-tests/internal/roster"
	"github.com/commatrix-tests/commatrix-tests/internal/verdict"
	"github.com/commatrix-tests/commatrix-tests/internal/watch"
	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
	"github.com/commatrix-tests/commatrix-tests/pkg/ruleset"
)

// Firewall is the rules in force on the cluster.
type Firewall struct {
	run    *Run
	survey *verdict.Survey
	// open is the matrix from which the rules were rendered.
	open matrix.Matrix
	// members and before are the nodes and their tables just before the rules.
	members roster.Roster
	before  map[string]wire.State

	rollout *rollout.Rollout
	prober  *probe.Prober
	// watch is nil until every node has confirmed the rules.
	watch *watch.Watch
}

// Firewall applies the current release's rules to every node.
func (r *Run) Firewall(ctx context.Context) (*Firewall, error) {
	return r.firewall.get(ctx, func(ctx context.Context) (*Firewall, error) {
		f := &Firewall{run: r}
		for _, step := range []func(context.Context) error{f.plan, f.render, f.claimNodes, f.apply} {
			if err := step(ctx); err != nil {
				return nil, fmt.Errorf("the firewall was not applied: %w", err)
			}
		}
		return f, nil
	})
}

// PoolKey spells a group's name as it stands in the name of an environment variable.
func PoolKey(group string) string {
	return strings.NewReplacer("-", "_", ".", "_").Replace(strings.ToUpper(group))
}

// plan decides what the rules open.
func (f *Firewall) plan(ctx context.Context) (err error) {
	r := f.run
	if f.survey, err = r.Current.Survey(ctx); err != nil {
		return err
	}
	if f.members, err = r.Nodes(ctx); err != nil {
		return err
	}
	ahead := verdict.Survey{Result: &derive.Result{Groups: f.survey.Groups}, Profile: f.survey.Profile}
	if r.ForRelease != "" {
		if err := ahead.AddRelease(r.Documents, r.ForRelease); err != nil {
			return err
		}
	}
	f.open = cmp.Or(r.RulesFrom, &f.survey.Matrix).Union(ahead.Matrix)
	reserved := r.TestPorts.Union(ahead.Matrix)
	for pool, extra := range r.ExtraRules {
		reserved = reserved.Union(extra.Ports())
		if !slices.ContainsFunc(f.survey.Groups, func(g derive.Group) bool { return PoolKey(g.Name) == pool }) {
			r.Progress.Warn("EXTRA_NFTABLES_" + pool + "_FILE is for no group of this cluster")
		}
	}
	f.prober = &probe.Prober{
		Agents: r.agents, Progress: r.Progress, Survey: f.survey, Reserved: reserved, OwnDrop: f.ownDrop,
	}
	if r.Force {
		return nil
	}
	return rollout.RefuseLockout(f.survey.Matrix, f.open)
}

func (f *Firewall) render(context.Context) error {
	r := f.run
	f.rollout = &rollout.Rollout{
		Agents: r.agents, Progress: r.Progress, Rules: map[string]string{},
		ConfirmWithin: r.ConfirmWithin, Persist: r.Persist,
	}
	byGroup := map[string]string{}
	for _, node := range f.members.Names() {
		group := f.survey.GroupOf(node)
		if group == "" {
			return fmt.Errorf("node %s joined after the matrix was derived: run again once the cluster is stable", node)
		}
		if byGroup[group] == "" {
			text, err := ruleset.Render(f.open, group, r.Rules)
			if err != nil {
				return err
			}
			byGroup[group] = rollout.ForRun(text, r.fleet.Namespace, r.TestPorts) + r.ExtraRules[PoolKey(group)].Lines()
			file := output.File{Name: "applied-" + group + ".nft", Content: []byte(byGroup[group])}
			if err := output.Write(r.ArtifactDir, file); err != nil {
				return err
			}
		}
		f.rollout.Rules[node] = byGroup[group]
	}
	return nil
}

// claimNodes makes sure that no node has the table, since probes must first be made without it. Only rules that an
// earlier run was told to keep are taken away.
func (f *Firewall) claimNodes(ctx context.Context) error {
	r := f.run
	runs, err := debugpod.Namespaces(ctx, r.Client)
	if err != nil {
		return err
	}
	var (
		refused fanout.Errors
		kept    []string
	)
	f.before, refused = rollout.Inspect(ctx, r.agents, f.members.Names())
	for node, state := range f.before {
		switch {
		case !state.Loaded:
		case state.Holder == "":
			refused[node] = fmt.Errorf("there is a table inet %s that the suite did not load, and will not replace: "+
				"remove that firewall first, or run only --suite validation", recorder.Table)
		case slices.Contains(runs, state.Holder):
			refused[node] = fmt.Errorf("the rules of the run %s are in force: wait for it to end or, if it was killed, "+
				"run \"commatrix-tests cleanup\"", state.Holder)
		default:
			kept = append(kept, node)
		}
	}
	if err := refused.Err(); err != nil {
		return err
	}
	if err := f.rollout.Check(ctx); err != nil {
		return err
	}
	if len(kept) > 0 {
		slices.Sort(kept)
		r.Progress.Warn("the rules that an earlier run left on " + fanout.Name(kept) + " are replaced")
	}
	return rollout.Remove(ctx, r.agents, r.Progress, kept, kube.Patience)
}

func (f *Firewall) apply(ctx context.Context) error {
	r := f.run
	if err := f.prober.TakeBaseline(ctx, f.members); err != nil {
		return err
	}
	r.touched = f
	if err := f.rollout.Apply(ctx, f.prober.Vital); err != nil {
		return err
	}
	f.watch = watch.Start(ctx, r.agents, r.sockets, f.members.Names())
	return nil
}

func (f *Firewall) ownDrop(ctx context.Context, node string, probes []probe.Sent) error {
	if len(probes) == 0 {
		return nil
	}
	return f.watch.Read(ctx, node, func(log *watch.Log) {
		for _, sent := range probes {
			log.Forget(sent.Target, sent.Result.Source)
		}
	})
}

package plugin

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/commatrix-tests/commatrix-tests/internal/command/cli"
	"github.com/commatrix-tests/commatrix-tests/internal/command/format"
	"github.com/commatrix-tests/commatrix-tests/internal/firewall/rollout"
	"github.com/commatrix-tests/commatrix-tests/internal/progress"
	"github.com/commatrix-tests/commatrix-tests/internal/source/policy"
	"github.com/commatrix-tests/commatrix-tests/internal/target/audit"
	"github.com/commatrix-tests/commatrix-tests/internal/target/targets"
	"github.com/commatrix-tests/commatrix-tests/pkg/api/v1alpha1"
	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// subject is the flags that say what a target's rules are made for, or held against.
type subject struct {
	source
	rules   cli.RuleFlags
	options cli.TargetFlags
	// keepsMode is set where the policy is shown, and no rules are written.
	keepsMode bool
}

// survey reads the cluster or the dump, with the rows of a later release if one is asked for, and completes the intent
// from the policy. As in "firewall apply", a stored audit mode does not stick.
func (s *subject) survey(cmd *cobra.Command, intent *rollout.Intent, report *progress.Reporter) (found, error) {
	f, err := s.read(cmd, report, func(asked *policy.Asked) {
		cli.Amend(asked, cmd.Flags(), *intent)
		mode := v1alpha1.Enforce
		if intent.Rules.Audit {
			mode = v1alpha1.Audit
		}
		if intent.Rules.Audit || asked.Spec == nil && !s.keepsMode {
			asked.Changes = append(asked.Changes, func(spec *v1alpha1.Spec) { policy.SetMode(spec, mode) })
		}
	})
	if err != nil {
		return f, err
	}
	if *intent = intent.Under(f.Survey); intent.ForRelease == "" {
		return f, nil
	}
	note, err := f.AddRelease(intent.Documents, intent.ForRelease)
	if err == nil {
		report.Warn(note)
	}
	return f, err
}

// cluster takes the rows from --matrix if that is given, and the groups and addresses from the cluster or the dump.
// With --matrix and no --from, no cluster is asked. closing says that rules will be made of it.
func (s *subject) cluster(cmd *cobra.Command, closing bool, report *progress.Reporter) (targets.Cluster, error) {
	intent, err := s.rules.Resolve()
	if err != nil {
		return targets.Cluster{}, err
	}
	c, err := s.rows(cmd, intent, closing, report)
	if intent.Rules.AllowIncomplete {
		c.Matrix = c.Matrix.WithGaps()
	}
	return c, err
}

func (s *subject) rows(
	cmd *cobra.Command, intent rollout.Intent, closing bool, report *progress.Reporter,
) (c targets.Cluster, err error) {
	if intent.From == nil {
		f, err := s.survey(cmd, &intent, report)
		if err == nil && closing {
			err = format.RefuseLockout(f.Survey, intent)
		}
		if err != nil {
			return c, err
		}
		c = targets.ClusterOf(f.Survey)
		c.Matrix = format.WithListeners(f.Survey, report.Warn)
		report.Printf("%s (%s): %d rows", f.place, f.Profile, len(c.Matrix.Flows()))
		return c, nil
	}

	if s.hostOpenPorts || len(s.files.Sockets) > 0 || intent.ForRelease != "" {
		return c, errors.New("--matrix gives the rows, so --host-open-ports, --sockets and --for-release would add none")
	}
	asked, err := s.matrix.Resolve()
	if err != nil {
		return c, err
	}
	if asked.Spec != nil {
		return c, errors.New("--matrix gives the rows, so --policy would not be used: generate the file with that policy")
	}
	custom := policy.Policy{Spec: v1alpha1.Spec{Groups: asked.Groups}, Asked: asked}.Options(derive.Options{}, time.Now())
	rows := audit.AsGenerated(*intent.From).Union(custom.CustomEntries)
	if len(rows.Flows()) == 0 {
		return c, fmt.Errorf(`--matrix: %s has no rows: "oc commatrix generate" writes a matrix`, s.rules.Origin())
	}
	stated := func(f matrix.Flow) bool { return f.Sources() != matrix.Sources{} }
	sourceless := !slices.ContainsFunc(intent.From.Flows(), stated)
	if sourceless {
		report.Warn("the file of --matrix states no sources, so a perimeter takes every row to be for the cluster " +
			"alone: generate it as json or yaml, or with --wide")
	}
	c = targets.Cluster{Cluster: audit.FromMatrix(rollout.InGroupsOf(nil, rows))}
	vital := rows
	switch {
	case len(s.files.From) > 0:
		f, err := s.place(cmd, rows, report)
		if err != nil {
			return c, err
		}
		c, vital = targets.ClusterOf(f.Survey), rows.Union(f.VitalFlows())
		rows = rollout.InGroupsOf(f.Groups, rows)
		c.Matrix = rollout.UnderDefaults(audit.AsGenerated(*intent.From), f.Survey).
			Union(rollout.InGroupsOf(f.Groups, custom.CustomEntries))
	case len(custom.CustomGroups) > 0:
		return c, errors.New("--custom-node-group has no nodes to choose from: add --from, or leave out --matrix")
	}
	if c.Sourceless = sourceless; closing && !intent.Force {
		err = rollout.RefuseVitalDenies(vital, rows)
	}
	return c, err
}

// place reads the dump that gives the rows their groups and addresses.
func (s *subject) place(cmd *cobra.Command, rows matrix.Matrix, report *progress.Reporter) (found, error) {
	f, err := s.read(cmd, report)
	if err != nil {
		return f, err
	}
	for _, name := range rollout.InGroupsOf(f.Groups, rows).Groups() {
		if !slices.ContainsFunc(f.Groups, func(g derive.Group) bool { return g.Name == name }) {
			return f, fmt.Errorf("--matrix has rows for the group %q, which %s does not have", name, f.place)
		}
	}
	return f, nil
}

// inputs returns the files that the flags name.
func (s *subject) inputs() []string {
	return slices.Concat(s.matrix.Files(), s.files.Files(), s.rules.Files(), s.options.Files())
}

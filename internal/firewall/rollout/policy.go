package rollout

import (
	"cmp"
	"time"

	"github.com/commatrix-tests/commatrix-tests/internal/judge"
	"github.com/commatrix-tests/commatrix-tests/internal/source/policy"
	"github.com/commatrix-tests/commatrix-tests/pkg/api/v1alpha1"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

const (
	// DefaultConfirmWithin rides out a restart of the API server.
	DefaultConfirmWithin = 90 * time.Second
	// DefaultWatchFor covers several of the hellos of VRRP, OSPF and BFD.
	DefaultWatchFor = 30 * time.Second
	// DefaultStallAfter fits an operator that rolls out a static pod to each master in turn.
	DefaultStallAfter = 20 * time.Minute
)

// Under takes all that a policy can say from the one that a survey was made under, which has been validated.
func (in Intent) Under(survey *judge.Survey) Intent {
	spec := survey.Policy.Spec
	duration := func(text v1alpha1.Duration, otherwise time.Duration) time.Duration {
		if value, err := time.ParseDuration(string(text)); err == nil {
			return value
		}
		return otherwise
	}
	in.Rules.RestrictSources, in.Rules.GuardNAT, in.Rules.LogRate = spec.RestrictSources, spec.GuardNAT, spec.LogRate
	in.ForRelease, in.PersistWith = spec.ForRelease, cmp.Or(spec.Rollout.PersistWith, Auto)
	in.WatchFor = duration(spec.Rollout.WatchFor, DefaultWatchFor)
	in.ConfirmWithin = duration(spec.Rollout.ConfirmWithin, DefaultConfirmWithin)
	in.StallAfter = duration(spec.Rollout.StallAfter, DefaultStallAfter)

	in.Rules.AuditGroups = nil
	for _, group := range survey.Groups {
		if policy.ModeOf(spec, group) == v1alpha1.Audit {
			in.Rules.AuditGroups = append(in.Rules.AuditGroups, group.Name)
		}
	}
	in.Rules.Audit = len(in.Rules.AuditGroups) == len(survey.Groups)

	if in.From, _ = policy.Pinned(spec); in.From != nil {
		var own []matrix.Flow
		for _, flow := range survey.Matrix.Flows() {
			if row, has := flow.From(matrix.FromFile); has {
				own = append(own, row)
			}
		}
		in.From = new(in.From.Union(matrix.New(own...)))
	}
	return in
}

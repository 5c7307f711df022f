// Package perimeter judges the files of other enforcement points as the gate does, where excess only warns.
package perimeter

import (
	"context"
	"fmt"

	"github.com/commatrix-tests/commatrix-tests/internal/check"
	"github.com/commatrix-tests/commatrix-tests/internal/finding"
	"github.com/commatrix-tests/commatrix-tests/internal/firewall/rollout"
	"github.com/commatrix-tests/commatrix-tests/internal/judge"
	"github.com/commatrix-tests/commatrix-tests/internal/kube"
	"github.com/commatrix-tests/commatrix-tests/internal/target/audit"
	"github.com/commatrix-tests/commatrix-tests/internal/target/targets"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// Files is what was read for each target and each check, by its name.
type Files struct {
	Audits map[string]*targets.Reading
	Checks map[string]check.Check
}

// Audit holds the files of a target against the matrix, which it asks for only if the target needs one.
func (f Files) Audit(
	ctx context.Context, name string, intent rollout.Intent, take func(context.Context) (*judge.Survey, error),
) (v finding.Verdict, err error) {
	reading := f.Audits[name]
	if reading == nil {
		return v, fmt.Errorf("there is no --audit for %s", name)
	}
	var c targets.Cluster
	if reading.NeedsMatrix() {
		survey, err := take(ctx)
		if err != nil {
			return v, err
		}
		plan, err := intent.For(survey)
		if err != nil {
			return v, err
		}
		c = targets.ClusterOf(survey)
		if c.Matrix = c.Matrix.Union(plan.Ahead); intent.Rules.AllowIncomplete {
			c.Matrix = c.Matrix.WithGaps()
		}
		v.Warnings = append(v.Warnings, survey.Warnings...)
	}
	found, err := reading.Audit(c)
	if err != nil {
		return v, err
	}
	v.Add(judged(found))
	return v, nil
}

// Check runs a check.
func (f Files) Check(ctx context.Context, name string, client *kube.Client) (finding.Verdict, error) {
	ready := f.Checks[name]
	if ready == nil {
		return finding.Verdict{}, fmt.Errorf("there is no --audit for %s", name)
	}
	found, err := ready.Run(ctx, func() (*kube.Client, error) { return client, nil })
	return judged(found), err
}

// judged makes warnings of excess that is not open to the world, and of a selector that matches no pod: any harm that
// it does is a finding of another kind.
func judged(found finding.Verdict) (v finding.Verdict) {
	var harmless []matrix.Finding
	for _, f := range found.Findings {
		if audit.Fails(f) && f.Kind != check.Unmatched {
			v.Findings = append(v.Findings, f)
		} else {
			harmless = append(harmless, f)
		}
	}
	for _, cause := range finding.ByCause(harmless) {
		v.Warnf("%s: %s", cause.Kind, cause)
	}
	v.Add(finding.Verdict{Warnings: found.Warnings, Notes: found.Notes})
	return v
}

package gate

import (
	"context"
	"fmt"

	"github.com/commatrix-tests/commatrix-tests/internal/firewall/probe"
	"github.com/commatrix-tests/commatrix-tests/internal/judge"
	"github.com/commatrix-tests/commatrix-tests/internal/suite/artifact"
	"github.com/commatrix-tests/commatrix-tests/internal/suite/driver"
	"github.com/commatrix-tests/commatrix-tests/internal/suite/e2e"
)

// Release is the cluster on one side of the upgrade. The same specs run on both.
type Release struct {
	Artifacts artifact.Folder

	run *Run

	survey   once[*judge.Survey]
	workload once[*e2e.Workload]
}

// Survey returns the live matrix and the nodes' sockets.
func (rel *Release) Survey(ctx context.Context) (*judge.Survey, error) {
	return rel.survey.get(ctx, NeedMatrix, rel.takeSurvey)
}

// Workload returns the pods of the built-in e2e specs, which were started under the rules.
func (rel *Release) Workload(ctx context.Context) (*e2e.Workload, error) {
	return rel.workload.get(ctx, NeedWorkload, rel.startWorkload)
}

func (rel *Release) takeSurvey(ctx context.Context) (*judge.Survey, error) {
	survey, err := rel.run.surveyor.Take(ctx)
	if err != nil {
		return nil, err
	}
	survey.Excused, survey.Strict = rel.run.Excused, rel.run.Strict
	return survey, rel.Artifacts.SaveSurvey(survey, rel.run.Rules)
}

func (rel *Release) startWorkload(ctx context.Context) (*e2e.Workload, error) {
	f, err := rel.run.Firewall(ctx)
	if err != nil {
		return nil, err
	}
	return rel.run.startPods(ctx, f.ports)
}

func (r *Run) startPods(ctx context.Context, ports probe.PodPorts) (*e2e.Workload, error) {
	nodes, err := r.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	w := &e2e.Workload{
		Fleet: r.fleet, Agents: r.agents, Progress: r.Progress, HostPort: ports.Host, NodePort: ports.Node,
	}
	if err := w.Start(ctx, nodes); err != nil {
		return nil, err
	}
	r.published = append(r.published, w.Published()...)
	return w, nil
}

// closeWorkload takes the e2e pods out of the way of a command, which may drain nodes or want their hostPort.
func (rel *Release) closeWorkload(ctx context.Context) error {
	w := rel.workload.value
	if w == nil {
		return nil
	}
	rel.workload = once[*e2e.Workload]{}
	return w.Close(ctx)
}

// Shell returns the shell of the user's commands, once the e2e pods are out of their way.
func (rel *Release) Shell(ctx context.Context) (driver.Shell, error) {
	r := rel.run
	if err := rel.closeWorkload(ctx); err != nil {
		return driver.Shell{}, fmt.Errorf("deleting the e2e pods: %w", err)
	}
	return driver.Shell{Connection: r.connection, Client: r.Client, ArtifactDir: r.ArtifactDir, Progress: r.Progress}, nil
}

func (rel *Release) runCommand(ctx context.Context, kind, command string) error {
	shell, err := rel.Shell(ctx)
	if err != nil {
		return err
	}
	return shell.Run(ctx, kind, command)
}

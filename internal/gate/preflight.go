package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/commatrix-tests/commatrix-tests/internal/debugpod"
	"github.com/commatrix-tests/commatrix-tests/internal/fanout"
	"github.com/commatrix-tests/commatrix-tests/internal/kube"
	"github.com/commatrix-tests/commatrix-tests/internal/roster"
	"github.com/commatrix-tests/commatrix-tests/internal/workload"
	"github.com/commatrix-tests/commatrix-tests/pkg/cluster"
	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
)

var readPermissions = []kube.Permission{
	{Resource: "services", Verbs: []string{"list"}},
	{Resource: "endpointslices.discovery.k8s.io", Verbs: []string{"list"}},
}

// Reach says how far a run goes.
type Reach struct {
	Firewall, Workload bool
}

// Preflight finds out, without a change, all that can keep the run from starting. It sets Profile, and returns the
// nodes.
func (r *Run) Preflight(ctx context.Context, reach Reach) (roster.Roster, error) {
	permissions := slices.Concat(readPermissions, debugpod.Permissions)
	if reach.Workload {
		permissions = append(permissions, workload.Permissions...)
	}
	if err := r.Client.Require(ctx, permissions...); err != nil {
		return roster.Roster{}, err
	}
	snapshot, err := cluster.Read(ctx, r.Client.Config)
	if err != nil {
		return roster.Roster{}, r.Client.Explain(err)
	}
	r.Profile = snapshot.Profile
	if _, err := derive.Derive(snapshot, r.Derive); err != nil {
		return roster.Roster{}, err
	}
	nodes, err := r.Nodes(ctx)
	if err == nil && reach.Firewall {
		err = r.findAgents(nodes)
	}
	return nodes, err
}

func (r *Run) findAgents(nodes roster.Roster) error {
	for _, node := range nodes.Nodes {
		if err := r.agents.Supports(node.Architecture); err != nil {
			return err
		}
	}
	return nil
}

// Namespace returns the name of the run's temporary namespace.
func (r *Run) Namespace() string { return r.fleet.Namespace }

// Open makes the run's first change: its namespace and a debug pod on every node. It fails only if no node can have
// one; trouble with some nodes is for the specs to report.
func (r *Run) Open(ctx context.Context, nodes roster.Roster) error {
	r.opened = true
	step := r.Progress.Start("starting debug pods")
	if err := r.fleet.Open(ctx); err != nil {
		return step.End(r.Client.Explain(err))
	}
	pods, failed := fanout.Map(ctx, step, nodes.Names(), func(ctx context.Context, node string) (bool, error) {
		_, err := r.fleet.OnHost(node).Pod(ctx)
		return true, err
	})
	var image *debugpod.ImageError
	switch err := step.End(failed.Err()); {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case len(pods) > 0:
		return nil
	case errors.As(err, &image):
		return image
	default:
		return fmt.Errorf("no debug pod can start: %w", err)
	}
}

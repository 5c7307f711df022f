// Package commatrix is the way into the library: one call from a kubeconfig or a dump to the matrix that the plugin
// makes, and one from that to its rules. The other packages of pkg are the steps, and the types.
package commatrix

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/commatrix-tests/commatrix-tests/internal/firewall/rollout"
	"github.com/commatrix-tests/commatrix-tests/internal/judge"
	"github.com/commatrix-tests/commatrix-tests/internal/judge/survey"
	"github.com/commatrix-tests/commatrix-tests/internal/kube"
	"github.com/commatrix-tests/commatrix-tests/pkg/cluster"
	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
	"github.com/commatrix-tests/commatrix-tests/pkg/ruleset"
)

// Cluster is a cluster's matrix, with its groups, gaps and warnings.
type Cluster struct {
	*derive.Result
	Profile cluster.Profile

	survey *judge.Survey
}

// FromKubeconfig reads a live cluster, and changes nothing in it. An empty path stands for $KUBECONFIG, ~/.kube/config
// or a pod's own service account, as it does for the plugin.
func FromKubeconfig(ctx context.Context, path string, opts derive.Options) (*Cluster, error) {
	client, err := kube.FromKubeconfig(path).Connect(ctx)
	if err != nil {
		return nil, err
	}
	return take(ctx, survey.Surveyor{Client: client, Derive: opts})
}

// FromDump reads a must-gather or other saved objects. Several paths add up to one cluster.
func FromDump(ctx context.Context, paths []string, opts derive.Options) (*Cluster, error) {
	snapshot, err := cluster.Load(ctx, paths...)
	if err != nil {
		return nil, err
	}
	return take(ctx, survey.Surveyor{Files: survey.Files{Dump: snapshot}, Derive: opts})
}

func take(ctx context.Context, from survey.Surveyor) (*Cluster, error) {
	taken, err := from.Take(ctx)
	if err != nil {
		return nil, err
	}
	return &Cluster{taken.Result, taken.Profile, taken}, nil
}

// RuleOptions is the flags of "generate --format nft". The cluster fills in Networks, NodePorts and IPVS, and its
// stored policy adds to the rest.
type RuleOptions struct {
	ruleset.Options
	// Force takes rules that close or deny the API server, the kubelet, etcd or the pod network.
	Force bool
}

// Rules returns a group's firewall, as input for "nft -f". An empty pool gets what its first node would need. While
// the matrix has gaps, the error is a matrix.Gaps.
func (c *Cluster) Rules(group string, opts RuleOptions) (string, error) {
	if !slices.ContainsFunc(c.Groups, func(g derive.Group) bool { return g.Name == group }) {
		return "", fmt.Errorf("the cluster has no group %q, and rules for it would close every port", group)
	}
	stored := c.survey.Policy
	opts.RestrictSources, opts.GuardNAT = opts.RestrictSources || stored.RestrictSources, opts.GuardNAT || stored.GuardNAT
	opts.LogRate = cmp.Or(opts.LogRate, stored.LogRate)
	plan, err := rollout.Intent{Rules: opts.Options, Force: opts.Force}.For(c.survey)
	if err == nil {
		err = plan.RefuseUnsound()
	}
	if err != nil {
		return "", err
	}
	return ruleset.Render(c.Matrix.Union(c.Standby), group, plan.Rules)
}

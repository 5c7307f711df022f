// Package mco has OpenShift's Machine Config Operator keep rules on the nodes: one MachineConfig for each pool, rolled
// out and taken away without a reboot. All that a later command needs to finish or undo the work is kept on the
// cluster's own objects.
package mco

import (
	"context"
	"fmt"
	"slices"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	mcfgclient "github.com/openshift/client-go/machineconfiguration/clientset/versioned/typed/machineconfiguration/v1"
	operatorclient "github.com/openshift/client-go/operator/clientset/versioned/typed/operator/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/commatrix-tests/commatrix-tests/internal/kube"
	"github.com/commatrix-tests/commatrix-tests/internal/openshift/machineconfig"
	"github.com/commatrix-tests/commatrix-tests/internal/progress"
)

const (
	// holderKey names whose a MachineConfig is. On the disruption policy it names a command that has not finished.
	holderKey = "commatrix.openshift.io/holder"
	// savedKey holds what ours has taken the place of. One write makes both, so nothing is lost in between.
	savedKey = "commatrix.openshift.io/saved"

	fieldManager = "commatrix"
)

// Permissions is what an Operator needs to change anything.
var Permissions = []kube.Permission{
	{Resource: "machineconfigs." + mcfgv1.GroupName, Verbs: []string{"get", "list", "create", "update", "delete"}},
	{Resource: "machineconfigurations.operator.openshift.io", Verbs: []string{"get", "patch"}},
}

// Operator is the Machine Config Operator of one cluster.
type Operator struct {
	Client *kube.Client

	configs  mcfgclient.MachineConfigInterface
	pools    mcfgclient.MachineConfigPoolInterface
	policies operatorclient.MachineConfigurationInterface
	progress *progress.Reporter
	// stallAfter is how long the pools may make no progress.
	stallAfter time.Duration
	// written is when a MachineConfig was last given our rules.
	written time.Time
	// holder is the command that is at work on the pools through this Operator, if any, and held the entries it needs.
	holder string
	held   entries
	// only, unless nil, names the pools that are looked at.
	only []string
}

// Find returns the cluster's operator, or nil if it has none.
func Find(
	ctx context.Context, client *kube.Client, report *progress.Reporter, stallAfter time.Duration,
) (*Operator, error) {
	if served, err := client.Serves(ctx, mcfgv1.GroupVersion.String(), "machineconfigpools"); !served {
		return nil, err
	}
	machines, err := mcfgclient.NewForConfig(client.Config)
	if err != nil {
		return nil, err
	}
	operators, err := operatorclient.NewForConfig(client.Config)
	if err != nil {
		return nil, err
	}
	return &Operator{
		Client: client, configs: machines.MachineConfigs(), pools: machines.MachineConfigPools(),
		policies: operators.MachineConfigurations(), progress: report, stallAfter: stallAfter,
	}, nil
}

// StallAfter sets how long the pools may make no progress.
func (o *Operator) StallAfter(patience time.Duration) { o.stallAfter = patience }

func (o *Operator) listPools(ctx context.Context) ([]mcfgv1.MachineConfigPool, error) {
	list, err := kube.Fetch(ctx, func() (*mcfgv1.MachineConfigPoolList, error) {
		return o.pools.List(ctx, metav1.ListOptions{})
	})
	if err != nil {
		return nil, fmt.Errorf("listing MachineConfigPools: %w", err)
	}
	return slices.DeleteFunc(list.Items, o.passesOver), nil
}

// listConfigs returns the MachineConfigs that have a role, or that a pool selects. That leaves out the rendered ones,
// which are many and large.
func (o *Operator) listConfigs(ctx context.Context, pools ...mcfgv1.MachineConfigPool) ([]mcfgv1.MachineConfig, error) {
	selectors := []string{machineconfig.RoleLabel}
	for _, pool := range pools {
		selector, err := metav1.LabelSelectorAsSelector(pool.Spec.MachineConfigSelector)
		if err == nil && selector.String() != "" {
			selectors = append(selectors, selector.String()+",!"+machineconfig.RoleLabel)
		}
	}
	var configs []mcfgv1.MachineConfig
	for _, selector := range selectors {
		list, err := kube.Fetch(ctx, func() (*mcfgv1.MachineConfigList, error) {
			return o.configs.List(ctx, metav1.ListOptions{LabelSelector: selector})
		})
		if err != nil {
			return nil, fmt.Errorf("listing MachineConfigs: %w", err)
		}
		for _, config := range list.Items {
			if !slices.ContainsFunc(configs, func(seen mcfgv1.MachineConfig) bool { return seen.Name == config.Name }) {
				configs = append(configs, config)
			}
		}
	}
	return configs, nil
}

// custom reports whether a pool inherits the worker pool's MachineConfigs.
func custom(pool string) bool {
	return !slices.Contains([]string{"master", "worker", "arbiter"}, pool)
}

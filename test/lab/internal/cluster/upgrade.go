//go:build linux

package cluster

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubectl/pkg/drain"

	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/node"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/progress"
)

// drainGraceSeconds replaces each pod's own grace period. A shell or sleep as a container's first process ignores
// SIGTERM, and would cost every node 30 seconds.
const drainGraceSeconds = 2

// UpgradeSteps is kubeadm's documented upgrade, one node at a time and the control plane first. The nodes must have
// the new images; programs is the cache's directory of the new version.
func (c Cluster) UpgradeSteps(version, programs string) []progress.Step {
	var steps []progress.Step
	for _, n := range c.Nodes {
		steps = append(steps,
			progress.Step{Name: "Running kubeadm upgrade on " + n.Name, Run: func(ctx context.Context) error {
				return c.upgradeConfiguration(ctx, n, version, programs)
			}},
			progress.Step{Name: "Draining " + n.Name, Run: func(ctx context.Context) error {
				return c.drain(ctx, n)
			}},
			progress.Step{Name: "Replacing kubelet on " + n.Name, Run: func(ctx context.Context) error {
				return c.upgradeKubelet(ctx, n, version, programs)
			}},
		)
	}
	return steps
}

func (c Cluster) upgradeConfiguration(ctx context.Context, n node.Node, version, programs string) error {
	if err := n.Install(programs, "kubeadm"); err != nil {
		return err
	}
	if n.Host != c.Plan.ControlPlane() {
		return kubeadm(ctx, n, "upgrade", "node")
	}
	return kubeadm(ctx, n, "upgrade", "apply", "v"+version, "--yes",
		// The cluster does not remember patches.
		"--patches=/etc/lab/patches",
		// The lab has one version of etcd, and its certificates are minutes old.
		"--etcd-upgrade=false", "--certificate-renewal=false",
		// These checks run even though kubeadm does not manage CoreDNS here.
		"--ignore-preflight-errors=CoreDNSUnsupportedPlugins,CoreDNSMigration")
}

// drain evicts the pods that are on the node now. Pods that name the node may keep coming, and are left alone.
func (c Cluster) drain(ctx context.Context, n node.Node) error {
	api, err := c.connect()
	if err != nil {
		return err
	}
	if err := api.cordon(ctx, n.Name, true); err != nil {
		return err
	}
	log, err := n.OpenLog("drain")
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	return drain.RunNodeDrain(&drain.Helper{
		Ctx: ctx, Client: api, Out: log, ErrOut: log,
		Force: true, IgnoreAllDaemonSets: true, DeleteEmptyDirData: true,
		GracePeriodSeconds: drainGraceSeconds, Timeout: readyTimeout, EvictErrorRetryDelay: time.Second,
	}, n.Name)
}

func (c Cluster) upgradeKubelet(ctx context.Context, n node.Node, version, programs string) error {
	api, err := c.connect()
	if err != nil {
		return err
	}
	if err := n.Install(programs, "kubelet"); err != nil {
		return err
	}
	if err := restartKubelet(ctx, n); err != nil {
		return err
	}
	if err := c.AwaitNode(ctx, n, version); err != nil {
		return err
	}
	if n.Host == c.Plan.ControlPlane() {
		if err := c.settleControlPlane(ctx); err != nil {
			return err
		}
	}
	return api.cordon(ctx, n.Name, false)
}

func restartKubelet(ctx context.Context, n node.Node) error {
	_, err := n.Run(ctx, "systemctl", "restart", "kubelet")
	return err
}

func (c client) cordon(ctx context.Context, name string, unschedulable bool) error {
	patch := fmt.Appendf(nil, `{"spec": {"unschedulable": %t}}`, unschedulable)
	_, err := c.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

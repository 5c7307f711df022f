//go:build linux

package cluster

import (
	"context"
	"fmt"

	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/node"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/poll"
)

// Machine is a node as an operator maintains it. Another node may be taking the API server away meanwhile, so each
// operation is repeated until it succeeds or its time is up.
type Machine struct {
	node.Node
	Cluster Cluster
}

// Drain cordons the node and evicts its pods.
func (m Machine) Drain(ctx context.Context) error {
	return poll.Until(ctx, readyTimeout, func(ctx context.Context) error { return m.Cluster.drain(ctx, m.Node) })
}

// Uncordon lets pods be scheduled on the node again.
func (m Machine) Uncordon(ctx context.Context) error {
	api, err := m.Cluster.connect()
	if err != nil {
		return err
	}
	return poll.Until(ctx, readyTimeout, func(ctx context.Context) error { return api.cordon(ctx, m.Name, false) })
}

// Reboot shuts the node down in order, and waits until it is Ready again. Somebody must be calling ObeyReboot.
func (m Machine) Reboot(ctx context.Context) error {
	before, err := m.BootID()
	if err != nil {
		return err
	}
	// The node may be gone before systemctl has ended, so its error counts only if the node stays.
	_, refusal := m.Run(ctx, "systemctl", "reboot")
	err = poll.Until(ctx, readyTimeout, func(context.Context) error {
		now, err := m.BootID()
		if err != nil || now != before {
			return err
		}
		if refusal != nil {
			return refusal
		}
		return fmt.Errorf("%s has not rebooted", m.Name)
	})
	if err != nil {
		return err
	}
	if err := m.Cluster.AwaitNode(ctx, m.Node, ""); err != nil || m.Host != m.Cluster.Plan.ControlPlane() {
		return err
	}
	return m.Cluster.settleControlPlane(ctx)
}

// StageKubelet makes the node run the kubelet of a version from its next boot. The control plane must run it already.
func (m Machine) StageKubelet(ctx context.Context, version, programs string) error {
	if m.Host != m.Cluster.Plan.ControlPlane() {
		err := poll.Until(ctx, readyTimeout, func(ctx context.Context) error {
			return m.Cluster.upgradeConfiguration(ctx, m.Node, version, programs)
		})
		if err != nil {
			return err
		}
	}
	return m.Install(programs, "kubelet")
}

// UpgradeControlPlane replaces the static pods and kube-proxy, and leaves every kubelet at its version.
func (c Cluster) UpgradeControlPlane(ctx context.Context, version, programs string) error {
	if err := c.upgradeConfiguration(ctx, c.Nodes[0], version, programs); err != nil {
		return err
	}
	return c.settleControlPlane(ctx)
}

// settleControlPlane waits until the API server is back to stay, and the workers know it.
func (c Cluster) settleControlPlane(ctx context.Context) error {
	api, err := c.connect()
	if err != nil {
		return err
	}
	err = poll.Until(ctx, readyTimeout, func(ctx context.Context) error {
		return api.staticPodsSettled(ctx, c.Nodes[0].Name)
	})
	if err != nil {
		return err
	}
	// Absences of the API server push the workers' watches into a back-off that can last over a minute, in which they
	// would not notice a drain. A restart ends it, and leaves their containers running.
	return Each(ctx, c.Nodes[1:], func(ctx context.Context, n node.Node) error {
		// The worker may be in a reboot of its own.
		return poll.Until(ctx, readyTimeout, func(ctx context.Context) error { return restartKubelet(ctx, n) })
	})
}

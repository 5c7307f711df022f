//go:build linux

package cluster

import (
	"context"
	_ "embed"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/network"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/node"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/poll"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/render"
)

// workerLabel gives workers the role that they have on OpenShift. A kubelet may not set it on its own node.
const workerLabel = `{"metadata": {"labels": {"node-role.kubernetes.io/worker": ""}}}`

var (
	//go:embed cni.txtar.tmpl
	cniText     string
	cniTemplate = render.Must[cniData]("the pod network", cniText)

	//go:embed coredns.yaml.tmpl
	dnsText     string
	dnsTemplate = render.Must[dnsData]("CoreDNS", dnsText)
)

type cniData struct {
	Subnets   []string
	Routes    []route
	DualStack bool
}

type route struct{ Subnet, Via string }

type dnsData struct {
	Plan     network.Plan
	Image    string
	Replicas int
}

// ConnectPods sets up the pod network. It has to follow the join, whose order decides which node gets which subnet.
func (c Cluster) ConnectPods(ctx context.Context) error {
	api, err := c.connect()
	if err != nil {
		return err
	}
	subnets := map[string][]string{}
	for _, n := range c.Nodes {
		err := poll.Until(ctx, readyTimeout, func(ctx context.Context) error {
			object, err := api.CoreV1().Nodes().Get(ctx, n.Name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			if subnets[n.Name] = object.Spec.PodCIDRs; len(object.Spec.PodCIDRs) != len(c.Plan.PodSubnets()) {
				return fmt.Errorf("node %s has the pod subnets %v", n.Name, object.Spec.PodCIDRs)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return Each(ctx, c.Nodes, func(ctx context.Context, n node.Node) error {
		files, err := cniTemplate.Files(podNetwork(c.Plan, n.Host, subnets))
		if err != nil {
			return err
		}
		if err := n.Write(files); err != nil {
			return err
		}
		_, err = n.Run(ctx, "ip", "-batch", "/etc/lab/routes")
		return err
	})
}

// podNetwork describes one node's part. Each node's subnets are in the plan's order of families.
func podNetwork(plan network.Plan, host network.Host, subnets map[string][]string) cniData {
	data := cniData{Subnets: subnets[host.Name], DualStack: plan.DualStack}
	for _, other := range plan.Nodes {
		if other == host {
			continue
		}
		for family, via := range plan.Addresses(other) {
			data.Routes = append(data.Routes, route{Subnet: subnets[other.Name][family], Via: via})
		}
	}
	return data
}

// LabelWorkers marks every node but the control plane as a worker.
func (c Cluster) LabelWorkers(ctx context.Context) error {
	api, err := c.connect()
	if err != nil {
		return err
	}
	return Each(ctx, c.Nodes[1:], func(ctx context.Context, n node.Node) error {
		// From 1.34, kubeadm join may return before kubelet has registered the node.
		return poll.Until(ctx, readyTimeout, func(ctx context.Context) error {
			_, err := api.CoreV1().Nodes().
				Patch(ctx, n.Name, types.MergePatchType, []byte(workerLabel), metav1.PatchOptions{})
			return err
		})
	})
}

// DeployDNS deploys CoreDNS from the given image.
func (c Cluster) DeployDNS(ctx context.Context, image string) error {
	manifest, err := dnsTemplate.Bytes(dnsData{Plan: c.Plan, Image: image, Replicas: c.dnsReplicas()})
	if err != nil {
		return err
	}
	return c.Create(ctx, manifest)
}

func (c Cluster) dnsReplicas() int { return min(2, len(c.Nodes)) }

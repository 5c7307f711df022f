//go:build linux

package cluster

import (
	"context"
	_ "embed"
	"fmt"
	"net"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/image"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/network"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/node"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/poll"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/render"
)

// checkLabel marks the check's pods and Services, and starts their names. They are in the default namespace, because
// deleting one of their own would take five seconds more.
const checkLabel = "lab-check"

var (
	//go:embed check.yaml.tmpl
	checkText     string
	checkTemplate = render.Must[checkData]("the traffic check", checkText)
)

type checkData struct {
	Plan  network.Plan
	Image string
}

// CheckTraffic proves that exec, DNS and Services work. A pod on each node serves its own name behind a Service. Every
// pod fetches every page by DNS name and by each ClusterIP, and so does every node by ClusterIP. On success nothing of
// the check is left; on failure its pods stay, for their logs.
func (c Cluster) CheckTraffic(ctx context.Context) error {
	api, err := c.connect()
	if err != nil {
		return err
	}
	err = poll.Until(ctx, readyTimeout, func(ctx context.Context) error {
		// Pods are refused until the controller manager has made this.
		_, err := api.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		return err
	})
	if err != nil {
		return err
	}
	manifest, err := checkTemplate.Bytes(checkData{Plan: c.Plan, Image: image.ToolsTag})
	if err != nil {
		return err
	}
	if err := api.create(ctx, manifest); err != nil {
		return err
	}
	err = Each(ctx, c.Nodes, func(ctx context.Context, from node.Node) error {
		for _, to := range c.Nodes {
			// Endpoints reach kube-proxy and CoreDNS a moment after the pod is Ready, and nothing says when.
			err := poll.Until(ctx, readyTimeout, func(ctx context.Context) error { return api.reach(ctx, from, to) })
			if err != nil {
				return fmt.Errorf("from %s to %s: %w", from.Name, to.Name, err)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return c.removeCheck(ctx, api)
}

func checkName(n node.Node) string { return checkLabel + "-" + n.Name }

func (c client) reach(ctx context.Context, from, to node.Node) error {
	for _, n := range []node.Node{from, to} {
		pod, err := c.CoreV1().Pods(metav1.NamespaceDefault).Get(ctx, checkName(n), metav1.GetOptions{})
		if err != nil {
			return err
		}
		if err := podProblem(pod); err != nil {
			return err
		}
	}
	service, err := c.CoreV1().Services(metav1.NamespaceDefault).Get(ctx, checkName(to), metav1.GetOptions{})
	if err != nil {
		return err
	}
	hosts := service.Spec.ClusterIPs
	pages, err := from.Run(ctx, fetchPages(hosts)...)
	if err != nil {
		return err
	}
	if err := expectPages(string(pages), service.Name, hosts); err != nil {
		return err
	}
	hosts = append([]string{service.Name + ".default.svc.cluster.local"}, hosts...)
	fromPod, err := c.exec(ctx, checkName(from), fetchPages(hosts)...)
	if err != nil {
		return err
	}
	return expectPages(fromPod, service.Name, hosts)
}

func fetchPages(hosts []string) []string {
	args := []string{"busybox", "timeout", "3", "busybox", "wget", "-q", "-O", "-"}
	for _, host := range hosts {
		args = append(args, "http://"+net.JoinHostPort(host, "80"))
	}
	return args
}

func expectPages(pages, pod string, hosts []string) error {
	if pages != strings.Repeat(pod+"\n", len(hosts)) {
		return fmt.Errorf("%s answered %q, and not each with %s", strings.Join(hosts, ", "), pages, pod)
	}
	return nil
}

func (c Cluster) removeCheck(ctx context.Context, api client) error {
	pods, services := api.CoreV1().Pods(metav1.NamespaceDefault), api.CoreV1().Services(metav1.NamespaceDefault)
	for _, n := range c.Nodes {
		if err := services.Delete(ctx, checkName(n), metav1.DeleteOptions{}); err != nil {
			return err
		}
		if err := pods.Delete(ctx, checkName(n), metav1.DeleteOptions{}); err != nil {
			return err
		}
	}
	// EndpointSlices carry their Service's labels.
	marked := metav1.ListOptions{LabelSelector: checkLabel}
	return poll.Until(ctx, readyTimeout, func(ctx context.Context) error {
		podsLeft, err := pods.List(ctx, marked)
		if err != nil {
			return err
		}
		slicesLeft, err := api.DiscoveryV1().EndpointSlices(metav1.NamespaceDefault).List(ctx, marked)
		if err != nil {
			return err
		}
		if len(podsLeft.Items)+len(slicesLeft.Items) > 0 {
			return fmt.Errorf("%d pods and %d EndpointSlices of the check are still there",
				len(podsLeft.Items), len(slicesLeft.Items))
		}
		return nil
	})
}

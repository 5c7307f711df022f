//go:build linux

// Package cluster makes a Kubernetes cluster of booted nodes with kubeadm, checks it and upgrades it.
package cluster

import (
	"context"
	_ "embed"
	"encoding/base64"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/network"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/node"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/render"
)

// readyTimeout bounds each wait for the cluster to reach a state. On an idle machine each takes seconds.
const readyTimeout = 3 * time.Minute

// Components are the Kubernetes programs that run as static pods on the control plane.
var Components = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"}

var (
	//go:embed kubeadm.txtar.tmpl
	kubeadmText     string
	kubeadmTemplate = render.Must[kubeadmData]("kubeadm's configuration", kubeadmText)

	//go:embed join.txtar.tmpl
	joinText     string
	joinTemplate = render.Must[joinData]("a worker's kubeadm configuration", joinText)
)

// Cluster is the Kubernetes cluster on a lab's nodes.
type Cluster struct {
	Plan network.Plan
	// Nodes starts with the control plane.
	Nodes []node.Node
	// Kubeconfig is the path of the administrator's kubeconfig for use on the machine.
	Kubeconfig string
}

// Settings are the choices that kubeadm init is given.
type Settings struct {
	Version   string
	ProxyMode string
	EtcdTag   string
}

type kubeadmData struct {
	Settings
	Plan         network.Plan
	Components   []string
	MaxOpenFiles uint64
}

type joinData struct{ APIServer, Token, CA string }

// Init starts the control plane.
func (c Cluster) Init(ctx context.Context, settings Settings) error {
	maxOpenFiles, err := node.MaxOpenFiles()
	if err != nil {
		return err
	}
	files, err := kubeadmTemplate.Files(kubeadmData{settings, c.Plan, Components, maxOpenFiles})
	if err != nil {
		return err
	}
	if err := c.Nodes[0].Write(files); err != nil {
		return err
	}
	return kubeadm(ctx, c.Nodes[0], "init", "--config=/etc/lab/kubeadm.yaml", "--skip-token-print")
}

// WriteKubeconfig saves the administrator's credentials, for the API server at the given address.
func (c Cluster) WriteKubeconfig(path, address string) error {
	admin, err := c.Nodes[0].Read("etc/kubernetes/admin.conf")
	if err != nil {
		return err
	}
	kubeconfig, err := clientcmd.Load(admin)
	if err != nil {
		return fmt.Errorf("admin.conf: %w", err)
	}
	for _, cluster := range kubeconfig.Clusters {
		cluster.Server = "https://" + address
	}
	return clientcmd.WriteToFile(*kubeconfig, path)
}

// Join adds the workers.
func (c Cluster) Join(ctx context.Context) error {
	// The workers find the cluster in a kubeconfig, so no token appears in a command line or a log, and nobody waits
	// for the controller manager to sign cluster-info.
	token, err := c.Nodes[0].Run(ctx, "kubeadm", "token", "create", "--ttl=10m")
	if err != nil {
		return err
	}
	ca, err := c.Nodes[0].Read("etc/kubernetes/pki/ca.crt")
	if err != nil {
		return err
	}
	files, err := joinTemplate.Files(joinData{
		APIServer: c.Plan.APIServer(), Token: strings.TrimSpace(string(token)),
		CA: base64.StdEncoding.EncodeToString(ca),
	})
	if err != nil {
		return err
	}
	return Each(ctx, c.Nodes[1:], func(ctx context.Context, n node.Node) error {
		if err := n.Write(files); err != nil {
			return err
		}
		return kubeadm(ctx, n, "join", "--config=/etc/lab/kubeadm.yaml")
	})
}

// Each does something on all the nodes at once, and returns the first error when all have ended.
func Each(ctx context.Context, nodes []node.Node, do func(context.Context, node.Node) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, n := range nodes {
		group.Go(func() error { return do(ctx, n) })
	}
	return group.Wait()
}

func kubeadm(ctx context.Context, n node.Node, args ...string) error {
	return n.RunLogged(ctx, "kubeadm", append([]string{"kubeadm"}, args...)...)
}

package cluster

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	operatorv1 "github.com/openshift/api/operator/v1"
	corev1 "k8s.io/api/core/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/commatrix-tests/commatrix-tests/internal/cmdline"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

var defaultNodePorts = matrix.PortRange{Min: 30000, Max: 32767}

// String describes the cluster for people, as in "openshift 4.20.1 on aws, mno".
func (p Profile) String() string {
	text := strings.TrimSpace(string(p.Distribution) + " " + p.Release)
	if p.Platform != "" {
		text += " on " + p.Platform
	}
	return text + ", " + string(p.Topology)
}

func (b *builder) profile() Profile {
	p := Profile{
		Distribution: b.distribution(), Topology: MultiNode, NodePorts: b.nodePorts(), IPsec: b.ipsec(),
		IPv6: slices.ContainsFunc(b.kept.Nodes, hasIPv6),
	}
	if len(b.kept.Nodes) == 1 {
		p.Topology = SingleNode
	}
	switch p.Distribution {
	case OpenShift, CRC:
		b.describeOpenShift(&p)
	case MicroShift: // its API server reports the Kubernetes version, which is not its release
	default:
		if len(b.kept.Nodes) > 0 {
			p.Release = b.kept.Nodes[0].Status.NodeInfo.KubeletVersion
		}
		p.Release = strings.TrimPrefix(cmp.Or(b.serverVersion, p.Release), "v")
	}
	return p
}

func (b *builder) describeOpenShift(p *Profile) {
	lacks := func(object, consequence string) { b.warnf("the cluster shows no %s, so %s", object, consequence) }
	if b.infrastructure == nil {
		lacks("Infrastructure", "its platform is not known")
	} else {
		status := b.infrastructure.Status
		if status.PlatformStatus != nil {
			p.Platform = strings.ToLower(string(status.PlatformStatus.Type))
		}
		p.Platform = cmp.Or(p.Platform, strings.ToLower(string(b.infrastructure.Spec.PlatformSpec.Type)), "none")
		if status.ControlPlaneTopology == configv1.ExternalTopologyMode {
			p.Topology = MultiNode // a hosted cluster's only node is a worker
		}
	}
	if b.clusterVersion == nil {
		lacks("ClusterVersion", "its release is taken to be the newest")
	} else {
		p.Release = b.clusterVersion.Status.Desired.Version
	}
	if b.network == nil {
		lacks("Network of "+configv1.GroupName, "its network plugin and node-port range are taken to be the default")
	} else {
		p.NetworkType = cmp.Or(b.network.Status.NetworkType, b.network.Spec.NetworkType)
	}
	if b.networkOperator == nil {
		lacks("Network of "+operatorv1.GroupName, "IPsec is taken to be off")
	}
}

func (b *builder) distribution() Distribution {
	anyNode := func(is func(corev1.Node) bool) bool { return slices.ContainsFunc(b.kept.Nodes, is) }
	switch {
	case b.infrastructure != nil && strings.Contains(b.infrastructure.Status.APIServerURL, "//api.crc.testing"):
		return CRC
	case b.infrastructure != nil, b.clusterVersion != nil, len(b.kept.Pools) > 0:
		return OpenShift
	case anyNode(func(n corev1.Node) bool { return n.Labels[corev1.LabelInstanceTypeStable] == "rhde" }):
		return MicroShift
	case anyNode(func(n corev1.Node) bool { return strings.HasPrefix(n.Spec.ProviderID, "kind://") }):
		return Kind
	case slices.ContainsFunc(b.kept.Pods, madeByKubeadm):
		return Kubeadm
	}
	return Kubernetes
}

func madeByKubeadm(pod corev1.Pod) bool {
	for key := range pod.Annotations {
		if strings.HasPrefix(key, "kubeadm.kubernetes.io/") {
			return true
		}
	}
	return false
}

func hasIPv6(node corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Addresses, func(a corev1.NodeAddress) bool {
		ip, err := netip.ParseAddr(a.Address)
		return err == nil && ip.Is6()
	})
}

func (b *builder) ipsec() bool {
	if b.networkOperator == nil {
		return false
	}
	ovn := b.networkOperator.Spec.DefaultNetwork.OVNKubernetesConfig
	// Before there were modes, an empty ipsecConfig turned IPsec on.
	return ovn != nil && ovn.IPsecConfig != nil && ovn.IPsecConfig.Mode != operatorv1.IPsecModeDisabled
}

func (b *builder) nodePorts() matrix.PortRange {
	var text string
	if b.network != nil {
		text = b.network.Spec.ServiceNodePortRange
	}
	for _, pod := range b.kept.Pods {
		for _, c := range pod.Spec.Containers {
			if pod.Namespace == "kube-system" && c.Name == "kube-apiserver" {
				text = cmp.Or(text, cmdline.Parse(c.Command, c.Args).Value("service-node-port-range"))
			}
		}
	}
	if text == "" {
		return defaultNodePorts
	}
	// The API server's own parser, since it also takes "30000+2767" and a range that starts at 0.
	ports, err := utilnet.ParsePortRange(text)
	if err != nil || ports.Size == 0 || ports.Base+ports.Size <= 1 {
		b.warnf("the cluster's node-port range is taken to be %s, since %q is not a range", defaultNodePorts, text)
		return defaultNodePorts
	}
	return matrix.PortRange{Min: uint16(max(ports.Base, 1)), Max: uint16(ports.Base + ports.Size - 1)}
}

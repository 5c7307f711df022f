// Package cluster takes a snapshot of the objects from which a cluster's communication matrix is derived.
package cluster

import (
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/commatrix-tests/commatrix-tests/internal/source/component"
	"github.com/commatrix-tests/commatrix-tests/pkg/api/v1alpha1"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// Snapshot is a cluster at one moment. Its objects are sorted by namespace and name, and hold only the fields that
// bear on node ports.
type Snapshot struct {
	Profile Profile
	Nodes   []corev1.Node
	// Pods holds those that use the host's network or a hostPort.
	Pods           []corev1.Pod
	Services       []corev1.Service
	EndpointSlices []discoveryv1.EndpointSlice
	Pools          []Pool
	// Operators holds the add-ons that OLM has installed.
	Operators []Operator
	// NFSv3Volumes names the PersistentVolumes that are mounted with version 3 of NFS.
	NFSv3Volumes []string
	// Networks holds the address ranges that the cluster was configured with.
	Networks Networks
	// Monitors holds the ServiceMonitors that name ports of their own.
	Monitors []Monitor
	// Configuration holds the settings of network plugins and their kin that are not in their pods or on the nodes.
	Configuration Configuration
	// Policy is the stored FirewallPolicy, if there is one.
	Policy *v1alpha1.FirewallPolicy
	// Gaps says what could not be read and may hide a port. Assumed says what could not be read and hides none.
	Gaps    matrix.Gaps
	Assumed []string
	// Warnings names whatever was strange.
	Warnings []string
}

// Configuration is values from ConfigMaps and custom resources. It has only those that say which ports a component
// uses, and so no secret.
type Configuration = component.Configuration

// Pool is an OpenShift MachineConfigPool.
type Pool struct {
	Name         string
	NodeSelector *metav1.LabelSelector
	// ServesTime is set when the pool's chronyd is configured to answer other machines.
	ServesTime bool
}

// Operator is an add-on that OLM has installed.
type Operator struct {
	// Name is its package, such as "metallb-operator".
	Name      string
	Namespace string
}

// Profile says what kind of cluster this is.
type Profile struct {
	Distribution Distribution
	// Platform is OpenShift's platform type in lower case, such as "aws" or "none". It is empty elsewhere.
	Platform string
	// InfraID is OpenShift's infrastructure name, which starts the names of its cloud resources. It is empty elsewhere.
	InfraID  string
	Topology Topology
	// ControlPlane is OpenShift's control plane topology as it spells it, such as "External" for a hosted cluster.
	ControlPlane string
	// Release is OpenShift's or MicroShift's version there. Elsewhere it is the API server's, if that runs as a pod, or
	// else the newest kubelet's. It has no leading "v".
	Release string
	// Upgrading is set while Release is only the target of an upgrade, which has not completed.
	Upgrading bool
	// NetworkType is OpenShift's network plugin, such as "OVNKubernetes". It is empty elsewhere.
	NetworkType string
	// ServiceBypass says why netfilter does not see traffic to node ports. It is empty where it does.
	ServiceBypass string
	// IPVS is set when Services are proxied by IPVS, which makes their addresses each node's own.
	IPVS bool
	// IPv6 is set when a node has an IPv6 address.
	IPv6  bool
	IPsec bool
	// ManagedProvisioning is set when the cluster serves DHCP and TFTP to the machines that it provisions.
	ManagedProvisioning bool
	// MayServeTime is set when it could not be read whether any pool's chronyd answers other machines.
	MayServeTime bool
	// BFD is set when MetalLB or frr-k8s has a BFD profile.
	BFD bool
	// NodePorts is the range from which Services take their node ports.
	NodePorts matrix.PortRange
}

// Distribution is the product that made a cluster.
type Distribution string

// The distributions that are named in code. Those that their nodes show, such as "k3s", "rke2", "talos", "eks" and
// "gke", have those names. Kubernetes stands for one that is not known.
const (
	OpenShift  Distribution = "openshift"
	CRC        Distribution = "crc"
	MicroShift Distribution = "microshift"
	Kubeadm    Distribution = "kubeadm"
	Kind       Distribution = "kind"
	Kubernetes Distribution = "kubernetes"
)

// Family returns Kubernetes for a distribution that is not named in code, and else the distribution itself.
func (d Distribution) Family() Distribution {
	switch d {
	case "", OpenShift, CRC, MicroShift, Kubeadm, Kind:
		return d
	}
	return Kubernetes
}

// Topology says whether a cluster has one node or several.
type Topology string

// The topologies.
const (
	MultiNode  Topology = "mno"
	SingleNode Topology = "sno"
)

package cluster

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const currentConfig = "machineconfiguration.openshift.io/currentConfig"

// keptAnnotations are the prefixes of the annotations that derivation reads. Others can be very large.
var keptAnnotations = []string{
	currentConfig,
	"commatrix.openshift.io/sources",
	"olm.",
	corev1.AnnotationLoadBalancerSourceRangesKey,
	"kubeadm.kubernetes.io/",
	corev1.MirrorPodAnnotationKey,
	"k8s.ovn.org/host-", "k8s.ovn.org/node-", ovnGateway, "cloud.network.openshift.io/egress-ipconfig",
}

func usesNodePorts(pod *corev1.Pod) bool {
	publishes := func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.HostPort != 0 })
	}
	return pod.Spec.HostNetwork ||
		slices.ContainsFunc(pod.Spec.Containers, publishes) || slices.ContainsFunc(pod.Spec.InitContainers, publishes)
}

func trimMeta(meta *metav1.ObjectMeta) metav1.ObjectMeta {
	var annotations map[string]string
	for key, value := range meta.Annotations {
		if slices.ContainsFunc(keptAnnotations, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
			if annotations == nil {
				annotations = map[string]string{}
			}
			annotations[key] = value
		}
	}
	return metav1.ObjectMeta{
		Namespace: meta.Namespace, Name: meta.Name, GenerateName: meta.GenerateName, UID: meta.UID,
		Labels: meta.Labels, Annotations: annotations, OwnerReferences: meta.OwnerReferences,
	}
}

func trimNode(node *corev1.Node) corev1.Node {
	return corev1.Node{
		ObjectMeta: trimMeta(&node.ObjectMeta),
		Spec: corev1.NodeSpec{
			ProviderID: node.Spec.ProviderID, Taints: node.Spec.Taints,
			PodCIDR: node.Spec.PodCIDR, PodCIDRs: node.Spec.PodCIDRs,
		},
		Status: corev1.NodeStatus{
			Addresses: node.Status.Addresses, DaemonEndpoints: node.Status.DaemonEndpoints, NodeInfo: node.Status.NodeInfo,
		},
	}
}

func trimPod(pod *corev1.Pod) corev1.Pod {
	spec := corev1.PodSpec{
		NodeName: pod.Spec.NodeName, HostNetwork: pod.Spec.HostNetwork,
		NodeSelector: pod.Spec.NodeSelector, Tolerations: pod.Spec.Tolerations,
		Containers: trimContainers(pod.Spec.Containers), InitContainers: trimContainers(pod.Spec.InitContainers),
	}
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil {
		spec.Affinity = &corev1.Affinity{NodeAffinity: affinity.NodeAffinity}
	}
	return corev1.Pod{ObjectMeta: trimMeta(&pod.ObjectMeta), Spec: spec, Status: corev1.PodStatus{Phase: pod.Status.Phase}}
}

func trimContainers(containers []corev1.Container) []corev1.Container {
	var trimmed []corev1.Container
	for _, c := range containers {
		trimmed = append(trimmed, corev1.Container{
			Name: c.Name, Command: c.Command, Args: c.Args, Ports: c.Ports, RestartPolicy: c.RestartPolicy,
		})
	}
	return trimmed
}

func trimService(service *corev1.Service) corev1.Service {
	return corev1.Service{ObjectMeta: trimMeta(&service.ObjectMeta), Spec: corev1.ServiceSpec{
		Type: service.Spec.Type, Selector: service.Spec.Selector, Ports: service.Spec.Ports,
		HealthCheckNodePort: service.Spec.HealthCheckNodePort, ExternalTrafficPolicy: service.Spec.ExternalTrafficPolicy,
		LoadBalancerSourceRanges: service.Spec.LoadBalancerSourceRanges, ClusterIPs: service.Spec.ClusterIPs,
	}}
}

func trimSlice(slice *discoveryv1.EndpointSlice) discoveryv1.EndpointSlice {
	return discoveryv1.EndpointSlice{
		ObjectMeta: trimMeta(&slice.ObjectMeta), AddressType: slice.AddressType,
		Endpoints: slice.Endpoints, Ports: slice.Ports,
	}
}

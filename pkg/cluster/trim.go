package cluster

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// keptAnnotations are the prefixes of the annotations that derivation reads. Others can be very large.
var keptAnnotations = []string{
	"machineconfiguration.openshift.io/currentConfig",
	"kubeadm.kubernetes.io/",
	corev1.MirrorPodAnnotationKey,
}

func usesNodePorts(pod *corev1.Pod) bool {
	publishes := func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.HostPort != 0 })
	}
	return pod.Spec.HostNetwork ||
		slices.ContainsFunc(pod.Spec.Containers, publishes) || slices.ContainsFunc(pod.Spec.InitContainers, publishes)
}

func hasNodePort(service *corev1.Service) bool {
	return service.Spec.HealthCheckNodePort != 0 ||
		slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.NodePort != 0 })
}

func trimMeta(meta *metav1.ObjectMeta) metav1.ObjectMeta {
	annotations := maps.Clone(meta.Annotations)
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		return !slices.ContainsFunc(keptAnnotations, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
	return metav1.ObjectMeta{
		Namespace: meta.Namespace, Name: meta.Name, GenerateName: meta.GenerateName, UID: meta.UID,
		Labels: meta.Labels, Annotations: annotations, OwnerReferences: meta.OwnerReferences,
	}
}

func trimNode(node *corev1.Node) corev1.Node {
	return corev1.Node{
		ObjectMeta: trimMeta(&node.ObjectMeta),
		Spec:       corev1.NodeSpec{ProviderID: node.Spec.ProviderID, Taints: node.Spec.Taints},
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
	return corev1.Service{ObjectMeta: trimMeta(&service.ObjectMeta), Spec: service.Spec}
}

func trimSlice(slice *discoveryv1.EndpointSlice) discoveryv1.EndpointSlice {
	return discoveryv1.EndpointSlice{
		ObjectMeta: trimMeta(&slice.ObjectMeta), AddressType: slice.AddressType,
		Endpoints: slice.Endpoints, Ports: slice.Ports,
	}
}

package derive_test

import (
	"fmt"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	operatorv1 "github.com/openshift/api/operator/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// This file builds the objects of small clusters.

type objects = []runtime.Object

const (
	masterIP = "192.0.2.1"
	workerIP = "192.0.2.2"
	role     = "node-role.kubernetes.io/"
)

func with[T runtime.Object](object T, edits ...func(T)) T {
	for _, edit := range edits {
		edit(object)
	}
	return object
}

func node(name string, roles ...string) *corev1.Node {
	n := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}}}
	for _, r := range roles {
		n.Labels[role+r] = ""
	}
	return n
}

func at(addresses ...string) func(*corev1.Node) {
	return func(n *corev1.Node) {
		for _, address := range addresses {
			n.Status.Addresses = append(n.Status.Addresses, corev1.NodeAddress{Address: address})
		}
	}
}

func labelled(key, value string) func(*corev1.Node) {
	return func(n *corev1.Node) { n.Labels[key] = value }
}

func tainted(key string, effect corev1.TaintEffect) func(*corev1.Node) {
	return func(n *corev1.Node) { n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key, Effect: effect}) }
}

func configured(rendered string) func(*corev1.Node) {
	return func(n *corev1.Node) {
		n.Annotations = map[string]string{"machineconfiguration.openshift.io/currentConfig": rendered}
	}
}

// usualNodes is a tainted master m, the workers w1 and w2, and e in the group edge.
func usualNodes() objects {
	return objects{
		with(node("m", "control-plane"), at(masterIP), tainted(role+"control-plane", corev1.TaintEffectNoSchedule)),
		with(node("w1", "worker"), at(workerIP, "2001:db8::2", "w1.example")), node("w2", "worker"), node("e", "edge"),
	}
}

func pool(name string) *mcfgv1.MachineConfigPool {
	return &mcfgv1.MachineConfigPool{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: mcfgv1.MachineConfigPoolSpec{
			NodeSelector: &metav1.LabelSelector{MatchLabels: map[string]string{role + name: ""}},
		},
	}
}

func openShift(release, networkType string, more ...runtime.Object) objects {
	return append(objects{
		&configv1.Infrastructure{}, &operatorv1.Network{},
		&configv1.Network{Spec: configv1.NetworkSpec{NetworkType: networkType}},
		&configv1.ClusterVersion{Status: configv1.ClusterVersionStatus{Desired: configv1.Release{Version: release}}},
	}, more...)
}

// onPlatform is OpenShift 4.20 with this platform and control plane topology.
func onPlatform(platform configv1.PlatformType, topology configv1.TopologyMode, more ...runtime.Object) objects {
	all := openShift("4.20.1", "OVNKubernetes", more...)
	all[0] = &configv1.Infrastructure{Status: configv1.InfrastructureStatus{
		PlatformStatus: &configv1.PlatformStatus{Type: platform}, ControlPlaneTopology: topology,
	}}
	return all
}

type podEdit = func(*corev1.Pod)

// pod returns the bare host-network pod ns/app-<node>, whose one container, app, declares TCP 9000.
func pod(nodeName string, edits ...podEdit) *corev1.Pod {
	return with(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "app-" + nodeName},
		Spec: corev1.PodSpec{
			NodeName: nodeName, HostNetwork: true,
			Containers: []corev1.Container{{Name: "app", Ports: []corev1.ContainerPort{{ContainerPort: 9000}}}},
		},
	}, edits...)
}

// static returns a static pod, whose one container has the pod's name and declares nothing.
func static(nodeName, namespace, name string, edits ...podEdit) *corev1.Pod {
	p := pod(nodeName, ownedBy("Node", nodeName))
	p.Namespace, p.Name, p.Spec.Containers = namespace, name+"-"+nodeName, []corev1.Container{{Name: name}}
	return with(p, edits...)
}

func ownedBy(kind, name string) podEdit {
	return func(p *corev1.Pod) {
		p.OwnerReferences = append(p.OwnerReferences, metav1.OwnerReference{Kind: kind, Name: name, Controller: new(true)})
	}
}

var movable = ownedBy("StatefulSet", "app")

// ofDaemonSet pins the pod to a node, as the DaemonSet controller does.
func ofDaemonSet(nodeName string) podEdit {
	pin := corev1.NodeSelectorRequirement{Key: "metadata.name", Operator: "In", Values: []string{nodeName}}
	return func(p *corev1.Pod) {
		with(p, ownedBy("DaemonSet", "app"), requires(corev1.NodeSelectorTerm{MatchFields: requirements{pin}}))
	}
}

type requirements = []corev1.NodeSelectorRequirement

func requires(terms ...corev1.NodeSelectorTerm) podEdit {
	return func(p *corev1.Pod) {
		p.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: terms},
		}}
	}
}

func selects(key, value string) podEdit {
	return func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{key: value} }
}

func toleratesAll(p *corev1.Pod) { p.Spec.Tolerations = []corev1.Toleration{{Operator: "Exists"}} }

func onPodNetwork(p *corev1.Pod) { p.Spec.HostNetwork = false }

func inPhase(phase corev1.PodPhase) podEdit { return func(p *corev1.Pod) { p.Status.Phase = phase } }

func declares(ports ...corev1.ContainerPort) podEdit {
	return func(p *corev1.Pod) { p.Spec.Containers[0].Ports = ports }
}

func tcp(port int32) corev1.ContainerPort { return corev1.ContainerPort{ContainerPort: port} }

func runs(args ...string) podEdit { return func(p *corev1.Pod) { p.Spec.Containers[0].Args = args } }

func beside(args ...string) podEdit {
	return func(p *corev1.Pod) {
		p.Spec.Containers = append(p.Spec.Containers, corev1.Container{Name: "other", Args: args})
	}
}

// slice returns an EndpointSlice of the Service ns/<service>.
func slice(service string, port int32, endpoints ...discoveryv1.Endpoint) *discoveryv1.EndpointSlice {
	return &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "ns", Name: fmt.Sprint(service, "-", port),
			Labels: map[string]string{discoveryv1.LabelServiceName: service},
		},
		Ports: []discoveryv1.EndpointPort{{Port: &port}}, Endpoints: endpoints,
	}
}

func in(namespace string) func(*discoveryv1.EndpointSlice) {
	return func(s *discoveryv1.EndpointSlice) { s.Namespace = namespace }
}

func optional(value string) func(*discoveryv1.EndpointSlice) {
	return func(s *discoveryv1.EndpointSlice) { s.Labels["optional"] = value }
}

func address(addresses ...string) discoveryv1.Endpoint {
	return discoveryv1.Endpoint{Addresses: addresses}
}

func target(kind, name string, addresses ...string) discoveryv1.Endpoint {
	return discoveryv1.Endpoint{Addresses: addresses, TargetRef: &corev1.ObjectReference{Kind: kind, Name: name}}
}

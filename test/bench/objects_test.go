//go:build linux

package bench

import (
	"fmt"
	"iter"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/commatrix-tests/commatrix-tests/test/internal/apiserver"
)

const (
	// daemons is how many host-network DaemonSets run on every node. Each has a Service.
	daemons    = 4
	namespaces = 100
	// sliceSize is where the controller starts another slice.
	sliceSize = 100
)

// shape makes up a cluster. Its first pods are those of the DaemonSets, and the rest are dealt out to the Services,
// of which every twentieth has a node port and every fiftieth runs on the host's network.
type shape struct {
	nodes, services, pods int
	// realistic gives objects the bulk that real ones have.
	realistic bool
	// idle counts further pods, which use no port of a node and belong to no Service.
	idle int
}

// large is the cluster for which the budgets are set.
var large = shape{nodes: 500, services: 2000, pods: 10_000}

func each(count int, object func(int) apiserver.Object) iter.Seq[apiserver.Object] {
	return func(yield func(apiserver.Object) bool) {
		for i := range count {
			if !yield(object(i)) {
				return
			}
		}
	}
}

func meta(namespace, name string, labels map[string]string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: labels, UID: types.UID("uid-of-" + name)}
}

func nodeName(i int) string               { return fmt.Sprintf("node-%d", i) }
func nodeAddress(i int) string            { return fmt.Sprintf("10.0.%d.%d", i/250, 1+i%250) }
func appName(app int) string              { return fmt.Sprintf("app-%d", app) }
func namespaceOf(app int) string          { return fmt.Sprintf("team-%d", app%namespaces) }
func portOf(app int) int32                { return int32(9000 + app%1000) }
func onHostNetwork(app int) bool          { return app < daemons || app%50 == 0 }
func podName(app, pod int) string         { return fmt.Sprintf("%s-5d9c7b8f6d-%05d", appName(app), pod) }
func appLabels(app int) map[string]string { return map[string]string{"app": appName(app)} }

func (s shape) node(i int) apiserver.Object {
	role := "worker"
	if i < 3 {
		role = "control-plane"
	}
	node := &corev1.Node{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Node"},
		ObjectMeta: meta("", nodeName(i), map[string]string{
			"node-role.kubernetes.io/" + role: "", corev1.LabelHostname: nodeName(i), corev1.LabelOSStable: "linux",
		}),
		Status: corev1.NodeStatus{
			Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: nodeAddress(i)}},
			NodeInfo:  corev1.NodeSystemInfo{KubeletVersion: "v" + apiserver.Version},
		},
	}
	if i < 3 {
		node.Spec.Taints = []corev1.Taint{{Key: "node-role.kubernetes.io/" + role, Effect: corev1.TaintEffectNoSchedule}}
	}
	if s.realistic {
		fattenNode(node)
	}
	return node
}

func (s shape) service(app int) apiserver.Object {
	service := &corev1.Service{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Service"},
		ObjectMeta: meta(namespaceOf(app), appName(app), appLabels(app)),
		Spec: corev1.ServiceSpec{Selector: appLabels(app), Ports: []corev1.ServicePort{
			{Name: "http", Protocol: corev1.ProtocolTCP, Port: 80, TargetPort: intstr.FromInt32(portOf(app))},
		}},
	}
	if app%20 == 19 {
		service.Spec.Type, service.Spec.Ports[0].NodePort = corev1.ServiceTypeNodePort, int32(30000+app/20)
	}
	return service
}

// appOf gives the idle pods an application that no Service has.
func (s shape) appOf(pod int) int {
	switch {
	case pod < daemons*s.nodes:
		return pod / s.nodes
	case pod < s.pods:
		return daemons + (pod-daemons*s.nodes)%(s.services-daemons)
	}
	return s.services*50 + 1
}

func (s shape) nodeOf(pod int) int {
	if pod < daemons*s.nodes {
		return pod % s.nodes
	}
	return 3 + pod%(s.nodes-3)
}

func (s shape) addressOf(pod int) string {
	if onHostNetwork(s.appOf(pod)) {
		return nodeAddress(s.nodeOf(pod))
	}
	return fmt.Sprintf("10.%d.%d.%d", 128+pod>>16, pod>>8&255, pod&255)
}

func (s shape) pod(i int) apiserver.Object {
	app := s.appOf(i)
	pod := &corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: meta(namespaceOf(app), podName(app, i), appLabels(app)),
		Spec: corev1.PodSpec{
			NodeName: nodeName(s.nodeOf(i)), HostNetwork: onHostNetwork(app),
			Containers: []corev1.Container{{
				Name: "main", Image: "registry.example/" + appName(app),
				Ports: []corev1.ContainerPort{{Name: "http", Protocol: corev1.ProtocolTCP, ContainerPort: portOf(app)}},
			}},
		},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, PodIP: s.addressOf(i)},
	}
	owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: "DaemonSet", Name: appName(app), Controller: new(true)}
	if app >= daemons {
		owner.Kind, owner.Name, pod.Labels["pod-template-hash"] = "ReplicaSet", appName(app)+"-5d9c7b8f6d", "5d9c7b8f6d"
	}
	pod.GenerateName, pod.OwnerReferences = owner.Name+"-", []metav1.OwnerReference{owner}
	if s.realistic {
		fattenPod(pod)
	}
	return pod
}

func (s shape) slices() iter.Seq[apiserver.Object] {
	var all []*discoveryv1.EndpointSlice
	filling := map[int]*discoveryv1.EndpointSlice{}
	for pod := range s.pods {
		app := s.appOf(pod)
		if slice := filling[app]; slice == nil || len(slice.Endpoints) == sliceSize {
			filling[app] = &discoveryv1.EndpointSlice{
				TypeMeta: metav1.TypeMeta{APIVersion: "discovery.k8s.io/v1", Kind: "EndpointSlice"},
				ObjectMeta: meta(namespaceOf(app), fmt.Sprintf("%s-%d", appName(app), pod),
					map[string]string{discoveryv1.LabelServiceName: appName(app)}),
				AddressType: discoveryv1.AddressTypeIPv4,
				Ports:       []discoveryv1.EndpointPort{{Name: new("http"), Port: new(portOf(app))}},
			}
			all = append(all, filling[app])
		}
		name := podName(app, pod)
		filling[app].Endpoints = append(filling[app].Endpoints, discoveryv1.Endpoint{
			Addresses: []string{s.addressOf(pod)}, NodeName: new(nodeName(s.nodeOf(pod))),
			Conditions: discoveryv1.EndpointConditions{Ready: new(true), Serving: new(true), Terminating: new(false)},
			TargetRef: &corev1.ObjectReference{
				Kind: "Pod", Namespace: namespaceOf(app), Name: name, UID: types.UID("uid-of-" + name),
			},
		})
	}
	return each(len(all), func(i int) apiserver.Object { return all[i] })
}

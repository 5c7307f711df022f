package derive_test

import (
	"slices"
	"strings"
	"testing"

	operatorv1 "github.com/openshift/api/operator/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// This file holds faults that people have reported of other lists of ports.

// wantDetail wants some reason of a flow to say this.
func wantDetail(t *testing.T, flow matrix.Flow, want string) {
	t.Helper()
	if !slices.ContainsFunc(flow.Reasons, func(r matrix.Reason) bool { return strings.Contains(r.Detail, want) }) {
		t.Errorf("%s on %s: no reason says %q: %+v", flow, flow.Group, want, flow.Reasons)
	}
}

func TestARouterThatMovesFindsItsPortOpen(t *testing.T) {
	const couldMove = "does not run in this group now"
	result := derived(t, derive.Options{}, onPlatform("AWS", "",
		node("m1", "master"), node("w1", "worker"), node("w2", "worker", "worker-cnf"),
		with(node("w3", "worker", "gpu"), tainted("gpu", corev1.TaintEffectNoSchedule)),
		pod("w1", ownedBy("ReplicaSet", "router"), declares(tcp(443)), selects(role+"worker", "")),
		static("m1", "openshift-etcd", "etcd", declares(tcp(2379)), toleratesAll))...)
	wantRows(t, "router", flowsOn(result.Matrix, "tcp/443"), "worker:tcp/443 worker-cnf:tcp/443")
	wantRows(t, "etcd", flowsOn(result.Matrix, "tcp/2379"), "master:tcp/2379")
	wantDetail(t, flowOf(t, result.Matrix, "worker-cnf", "tcp/443"), couldMove)
	if got := flowOf(t, result.Matrix, "worker", "tcp/443").Reasons[0].Detail; strings.Contains(got, couldMove) {
		t.Errorf("where it runs, got %q", got)
	}
}

func TestABackendPortIsAHostPortOnlyOnTheHostNetwork(t *testing.T) {
	backend := func(ip string, edits ...podEdit) objects {
		return objects{
			with(pod("w1", declares(tcp(8080))), edits...), slice("s", 8080, target("Pod", "app-w1", ip)),
			service(0, corev1.ServicePort{Port: 80, NodePort: 31080}),
		}
	}
	const nodePort = "edge:tcp/31080 master:tcp/31080 "
	scenarios{
		"pod network":  {backend("10.128.0.5", onPodNetwork), nodePort + "worker:tcp/31080", ""},
		"host network": {backend(workerIP), nodePort + "worker:tcp/8080 worker:tcp/31080", ""},
	}.run(t)
}

func TestAServiceWithoutASelectorBorrowsNoPod(t *testing.T) {
	result := gcpCluster(t)
	for _, r := range flowOf(t, result.Matrix, "worker", "tcp/10250").Reasons {
		if r.Owner.Service != "kubelet" || r.Owner.Pod != "" {
			t.Errorf("10250 is credited to %+v", r.Owner)
		}
	}
	for _, dead := range []string{"tcp/4194", "tcp/10255"} {
		wantDetail(t, flowOf(t, result.LeftOut, "worker", dead), "left out because the kubelet no longer serves")
	}
}

func TestAnUnusualObjectLosesNoPort(t *testing.T) {
	unnamed := slice("", 7000, address(masterIP))
	result := onUsualNodes(t, with(slice("kubernetes", 6443, address(masterIP)), in("default")), unnamed,
		pod("w1", declares()), slice("s", 9099, target("Pod", "app-w1", workerIP)),
		pod("e", ownedBy("ReplicationController", "old"), selects(role+"edge", "")))
	wantRows(t, "matrix", declared(result.Matrix), "edge:tcp/9000 master:tcp/6443 master:tcp/7000 worker:tcp/9099")
	wantWarning(t, result, "")

	api, quiet := flowOf(t, result.Matrix, "master", "tcp/6443"), flowOf(t, result.Matrix, "worker", "tcp/9099")
	if api.Owner().Pod != "" || quiet.Owner().Container != "" {
		t.Errorf("got the invented names %+v and %+v", api.Owner(), quiet.Owner())
	}
	wantDetail(t, api, "Service default/kubernetes, at a node's address; the pod and container")
	wantDetail(t, quiet, "Service ns/s, served by host-network pod ns/app; no container declares the port")
	wantDetail(t, flowOf(t, result.Matrix, "master", "tcp/7000"), "EndpointSlice ns/-7000")
}

func TestAPortWithoutAServiceIsFound(t *testing.T) {
	for _, group := range []string{"master", "worker"} {
		best := flowOf(t, gcpCluster(t).Matrix, group, "tcp/9637").Reasons[0]
		if best.Evidence != matrix.FromPod || best.Owner.Pod != "kube-rbac-proxy-crio" {
			t.Errorf("%s: got %+v", group, best)
		}
	}
}

func TestAHostPortIsListedAndNeedsNoSocket(t *testing.T) {
	published := declares(corev1.ContainerPort{ContainerPort: 8080, HostPort: 18443})
	result := onUsualNodes(t, pod("w1", onPodNetwork, published))
	wantRows(t, "matrix", declared(result.Matrix), "worker:tcp/18443")
	wantRows(t, "host services", result.HostServices["w1"], "worker:tcp/10250")
	if !flowOf(t, result.Matrix, "worker", "tcp/18443").Translated() {
		t.Error("it is not marked as translated")
	}
}

func TestALoopbackPortIsNotPublished(t *testing.T) {
	local := declares(corev1.ContainerPort{ContainerPort: 9191, HostIP: "127.0.0.1"})
	wantDetail(t, flowOf(t, onUsualNodes(t, pod("w1", local)).LeftOut, "worker", "tcp/9191"), "hostIP is 127.0.0.1")
	wantDetail(t, flowOf(t, gcpCluster(t).LeftOut, "master", "tcp/9257"), "127.0.0.1:9257")
}

func TestPoolsAndNotRolesAreTheGroups(t *testing.T) {
	result := load(t, "data", "clusters", "nodes-only-bare-metal")
	wantGroups(t, result, "master:1 worker:1 worker-cnf:1")
	for _, group := range result.Groups {
		wantOpen(t, result.Matrix, group.Name, true, "tcp/22", "tcp/9107", "tcp/9637", "tcp/10250", "tcp/10256", "udp/6081")
		wantOpen(t, result.Matrix, group.Name, group.Name == "master", "tcp/2379", "tcp/6443")
	}
}

func TestAHostedClusterHasNoMasterAndNoAPIPort(t *testing.T) {
	const proxyIP = "172.20.0.1"
	inPool := labelled("hypershift.openshift.io/nodePool", "np1")
	for name, c := range map[string]struct {
		node   *corev1.Node
		groups string
	}{
		"a node pool":                     {with(node("n", "worker"), inPool), "np1:1"},
		"a node that reports the address": {with(node("n", "worker"), inPool, at(proxyIP)), "np1:1"},
		"a worker labelled as a master":   {node("n", "master", "worker"), "worker:1"},
	} {
		t.Run(name, func(t *testing.T) {
			// ss does not say that the proxy's address is on the loopback device.
			opts := derive.Options{Listeners: map[string][]derive.Listener{"n": {wide(6443)}}}
			result := derived(t, opts, onPlatform("AWS", "External", c.node, pool("master"),
				static("n", "kube-system", "kube-apiserver-proxy", declares(tcp(6443))),
				static("n", "kube-system", "konnectivity-agent"),
				with(slice("kubernetes", 6443, address(proxyIP)), in("default")))...)
			group := result.GroupOf("n")
			wantGroups(t, result, c.groups)
			wantOpen(t, result.Matrix, group, false, "tcp/6443", "tcp/2379", "tcp/22623")
			wantOpen(t, result.Matrix, group, true, "tcp/2041", "tcp/10250", "udp/6081")
			wantDetail(t, flowOf(t, result.LeftOut, group, "tcp/6443"), "loopback device")
			wantRows(t, "must listen", flowsOn(matrix.New(result.HostServices["n"]...), "tcp/6443"), "")
		})
	}
}

func TestAnArbiterGetsWhatEveryNodeAndEtcdNeed(t *testing.T) {
	result := derived(t, derive.Options{}, onPlatform("BareMetal", "HighlyAvailableArbiter",
		node("m1", "master"), node("m2", "master"), node("a", "arbiter"), pool("master"), pool("arbiter"))...)
	wantOpen(t, result.Matrix, "arbiter", true,
		"tcp/10250", "tcp/10256", "tcp/9107", "tcp/9637", "udp/6081", "tcp/2379-2380")
	wantOpen(t, result.Matrix, "arbiter", false, "tcp/6443", "tcp/22623")
	wantSources(t, result, "master", "tcp/2380", "arbiter,master")
	wantWarning(t, result, "")
}

func TestTwoMastersCanFenceEachOther(t *testing.T) {
	result := derived(t, derive.Options{},
		onPlatform("BareMetal", "DualReplica", node("m1", "master"), node("m2", "master"), node("w"))...)
	wantOpen(t, result.Matrix, "master", true, "tcp/2224", "udp/5405")
	wantOpen(t, result.Matrix, "worker", false, "tcp/2224", "udp/5405")
	wantWarning(t, result, "")
}

func TestLeasesAndNodeDNSAreListedWithoutASocket(t *testing.T) {
	opts := derive.Options{Listeners: map[string][]derive.Listener{"w": {wide(22)}}}
	result := derived(t, opts, onPlatform("None", "", with(node("w"), at(workerIP, "2001:db8::2")))...)
	wantOpen(t, result.Matrix, "worker", true, "udp/53", "tcp/53")
	wantSources(t, result, "worker", "udp/68", "any")
	wantSources(t, result, "worker", "udp/546", "any")
}

func TestVRRPHasARowWhereKeepalivedRuns(t *testing.T) {
	result := derived(t, derive.Options{}, onPlatform("BareMetal", "", node("m", "master"), node("w"), node("e", "edge"),
		static("m", "openshift-kni-infra", "keepalived"), static("w", "openshift-kni-infra", "keepalived"))...)
	wantRows(t, "VRRP", flowsOn(result.Matrix, "vrrp"), "master:vrrp worker:vrrp")
	wantRows(t, "IGMP", flowsOn(result.Matrix, "igmp"), "master:igmp? worker:igmp?")
	wantDetail(t, flowOf(t, result.Matrix, "master", "vrrp"), "static pod openshift-kni-infra/keepalived")
}

func TestIPsecIsOpenOnEveryGroupOrOnNone(t *testing.T) {
	for mode, open := range map[operatorv1.IPsecMode]bool{"Full": true, "External": true, "Disabled": false} {
		all := onPlatform("GCP", "", append(usualNodes(), pool("spare"))...)
		all[1] = with(&operatorv1.Network{}, func(n *operatorv1.Network) {
			ipsec := &operatorv1.IPsecConfig{Mode: mode}
			n.Spec.DefaultNetwork.OVNKubernetesConfig = &operatorv1.OVNKubernetesConfig{IPsecConfig: ipsec}
		})
		result := derived(t, derive.Options{}, all...)
		for _, group := range []string{"master", "worker", "edge", "spare"} {
			wantOpen(t, result.Matrix.Union(result.Standby), group, open, "esp", "udp/500", "udp/4500")
		}
	}
}

func TestOneNumberOnTwoProtocolsIsTwoRows(t *testing.T) {
	speaker := pod("w1", declares(tcp(7946), corev1.ContainerPort{ContainerPort: 7946, Protocol: corev1.ProtocolUDP}))
	entries := matrix.New(matrix.Flow{Group: "worker", Protocol: matrix.SCTP, Ports: matrix.Port(38412)})
	result := derived(t, derive.Options{CustomEntries: entries}, append(usualNodes(), speaker)...)
	wantRows(t, "matrix", declared(result.Matrix), "worker:sctp/38412 worker:tcp/7946 worker:udp/7946")
}

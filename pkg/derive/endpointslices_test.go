package derive_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
)

func TestEndpointSlices(t *testing.T) {
	const open = "worker:tcp/9000"
	quiet, behind := pod("w1", declares()), target("Pod", "app-w1", workerIP)
	unready, foreign := behind, target("Pod", "app-w1")
	unready.Conditions.Ready = new(false)
	foreign.TargetRef.Namespace = "ns"
	udp, allPorts := slice("s", 53, behind), slice("s", 0, behind)
	udp.Ports[0].Protocol, allPorts.Ports[0].Port = new(corev1.ProtocolUDP), nil
	to := func(endpoints ...discoveryv1.Endpoint) *discoveryv1.EndpointSlice {
		return slice("s", 9000, endpoints...)
	}

	scenarios{
		"a port that the pod does not declare": {objects{quiet, to(behind)}, open, ""},
		"not ready":                            {objects{quiet, to(unready)}, open, ""},
		"UDP":                                  {objects{quiet, udp}, "worker:udp/53", ""},
		"a pod of another namespace":           {objects{quiet, with(to(foreign), in("other"))}, open, ""},
		"a pod that can move": {
			objects{pod("w1", declares(), movable), to(behind)}, "edge:tcp/9000 " + open, "",
		},
		"a finished pod":          {objects{pod("w1", inPhase(corev1.PodFailed)), to(behind)}, "", ""},
		"a pod-network pod":       {objects{pod("w1", onPodNetwork), to(target("Pod", "app-w1", "10.0.0.5"))}, "", ""},
		"a pod that is gone":      {objects{to(behind)}, open, ""},
		"every endpoint":          {objects{to(address(masterIP), address(workerIP))}, "master:tcp/9000 " + open, ""},
		"every address":           {objects{to(address("10.0.0.5", workerIP))}, open, ""},
		"IPv6, spelled otherwise": {objects{to(address("2001:DB8:0::2"))}, open, ""},
		"a node's name":           {objects{to(address("W1.example."))}, open, ""},
		"a node's other address":  {objects{to(target("Node", "w2", "198.51.100.7"))}, open, ""},
		"an address of two nodes": {
			objects{with(node("a", "edge"), at(workerIP)), to(address(workerIP))}, "edge:tcp/9000 " + open, "",
		},
		"an outside address":    {objects{to(address("198.51.100.7"))}, "", ""},
		"no port number":        {objects{quiet, allPorts}, "", "EndpointSlice ns/s-0 names no port number"},
		"a port out of range":   {objects{slice("s", 70000, behind)}, "", "EndpointSlice ns/s-70000"},
		"optional":              {objects{pod("w1"), with(to(behind), optional("true"))}, open + "?", ""},
		"optional, no value":    {objects{pod("w1"), with(to(behind), optional(""))}, open + "?", ""},
		"optional=false":        {objects{pod("w1"), with(to(behind), optional("false"))}, open, ""},
		"optional for one only": {objects{pod("w1"), with(to(behind), optional("")), slice("t", 9000, behind)}, open, ""},
		"optional, with a replica that is no endpoint yet": {
			objects{pod("w1"), pod("w2"), with(to(behind), optional(""))}, open + "?", "",
		},
	}.run(t)
}

func TestAnEndpointsOwnerIsNeverBorrowed(t *testing.T) {
	for name, c := range map[string]struct {
		slice *discoveryv1.EndpointSlice
		want  string
	}{
		"a declared port":   {slice("s", 9000, target("Pod", "app-w1")), "{ns s app app }"},
		"an undeclared one": {slice("s", 8000, target("Pod", "app-w1")), "{ns s app  }"},
		"a node's address":  {slice("s", 8000, address(workerIP)), "{ns s   }"},
	} {
		if got := fmt.Sprint(declared(onUsualNodes(t, pod("w1"), c.slice).Matrix)[0].Owner()); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestTheAPIServerMustListenWhereItsEndpointIs(t *testing.T) {
	apiSlice := with(slice("kubernetes", 443, address(masterIP)), in("default"))
	wantRows(t, "one node", onUsualNodes(t, apiSlice).HostServices["m"], "master:tcp/443 master:tcp/10250")
	shared := onUsualNodes(t, apiSlice, with(node("z"), at(masterIP)))
	wantRows(t, "a shared address", shared.HostServices["z"], "worker:tcp/10250")
}

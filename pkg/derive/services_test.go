package derive_test

import (
	"testing"

	configv1 "github.com/openshift/api/config/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

func service(healthCheck int32, ports ...corev1.ServicePort) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "s"},
		Spec:       corev1.ServiceSpec{HealthCheckNodePort: healthCheck, Ports: ports},
	}
}

func TestServices(t *testing.T) {
	everywhere := func(flow string) string { return "edge:" + flow + " master:" + flow + " worker:" + flow }
	type port = corev1.ServicePort
	scenarios{
		"cluster IP":             {objects{service(0, port{Port: 80})}, "", ""},
		"node port":              {objects{service(0, port{Port: 80, NodePort: 31080})}, everywhere("tcp/31080"), ""},
		"SCTP":                   {objects{service(0, port{Protocol: "SCTP", NodePort: 1})}, everywhere("sctp/1"), ""},
		"health check":           {objects{service(32000, port{Protocol: "UDP"})}, everywhere("tcp/32000"), ""},
		"a bad port, and a good": {objects{service(32000, port{NodePort: -1})}, everywhere("tcp/32000"), "Service ns/s"},
	}.run(t)

	flows := declared(onUsualNodes(t, service(32000, port{NodePort: 31080})).Matrix)
	if !flows[0].Translated() || flows[1].Translated() {
		t.Errorf("got %s: the node port is translated, and a host process answers the health check", rows(flows[:2]...))
	}
}

func TestTheClustersOwnNodePortRangeIsOpenOnEveryGroup(t *testing.T) {
	result := onUsualNodes(t, &configv1.Network{Spec: configv1.NetworkSpec{ServiceNodePortRange: "20000-20100"}})
	wantRows(t, "every group", result.Matrix.For(matrix.EveryGroup).Flows(), ":tcp/20000-20100? :udp/20000-20100?")
}

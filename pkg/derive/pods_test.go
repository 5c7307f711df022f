package derive_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestPods(t *testing.T) {
	const open = "worker:tcp/9000"
	published := func(hostIP string) *corev1.Pod {
		port := corev1.ContainerPort{ContainerPort: 80, HostPort: 9000, HostIP: hostIP}
		return pod("w1", onPodNetwork, declares(port, tcp(81)))
	}
	asInit := func(policy *corev1.ContainerRestartPolicy) podEdit {
		return func(p *corev1.Pod) {
			p.Spec.InitContainers, p.Spec.Containers = p.Spec.Containers, nil
			p.Spec.InitContainers[0].RestartPolicy = policy
		}
	}
	over := func(protocol corev1.Protocol) corev1.ContainerPort {
		return corev1.ContainerPort{ContainerPort: 9000, Protocol: protocol}
	}
	scenarios{
		"host network":             {objects{pod("w1")}, open, ""},
		"two protocols":            {objects{pod("w1", declares(over("UDP"), over("TCP")))}, open + " worker:udp/9000", ""},
		"SCTP":                     {objects{pod("w1", declares(over("SCTP")))}, "worker:sctp/9000", ""},
		"pod network":              {objects{pod("w1", onPodNetwork)}, "", ""},
		"hostPort":                 {objects{published("")}, open, ""},
		"hostPort on an address":   {objects{published(workerIP)}, open, ""},
		"hostPort on loopback":     {objects{published("127.0.0.2")}, "", ""},
		"hostPort on ::1":          {objects{published("::1")}, "", ""},
		"flags of a hostPort pod":  {objects{with(published(""), runs("--listen=127.0.0.1:9000"))}, open, ""},
		"sidecar":                  {objects{pod("w1", asInit(new(corev1.ContainerRestartPolicyAlways)))}, open, ""},
		"init container":           {objects{pod("w1", asInit(nil))}, "", ""},
		"pending":                  {objects{pod("w1", inPhase(corev1.PodPending))}, open, ""},
		"succeeded":                {objects{pod("w1", inPhase(corev1.PodSucceeded))}, "", ""},
		"failed":                   {objects{pod("w1", inPhase(corev1.PodFailed))}, "", ""},
		"a bad port, and a good":   {objects{pod("w1", declares(tcp(65536+22), tcp(9000)))}, open, "pod ns/app has a port"},
		"port 0":                   {objects{pod("w1", declares(tcp(0)))}, "", "TCP 0 is not a port"},
		"an unknown protocol":      {objects{pod("w1", declares(over("QUIC")))}, "", `protocol "QUIC"`},
		"a protocol without ports": {objects{pod("w1", declares(over("ESP")))}, "", "ESP 9000 is not a port"},
	}.run(t)

	if !declared(onUsualNodes(t, published("")).Matrix)[0].Translated() ||
		declared(onUsualNodes(t, pod("w1")).Matrix)[0].Translated() {
		t.Error("a hostPort, and only that, is translated before the input hook")
	}
}

func TestThePodColumnIsTheWorkloadsStableName(t *testing.T) {
	label := func(key, value string) podEdit {
		return func(p *corev1.Pod) { p.Labels = map[string]string{key: value} }
	}
	mirrored := func(p *corev1.Pod) { p.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "x"} }
	generated := func(p *corev1.Pod) { p.GenerateName, p.Name = "probe-", "probe-x7k2p" }
	coOwned := func(p *corev1.Pod) { p.OwnerReferences = []metav1.OwnerReference{{Kind: "ConfigMap", Name: "c"}} }
	for name, c := range map[string]struct {
		edits []podEdit
		want  string
	}{
		"bare":             {nil, "app"},
		"bare, generated":  {[]podEdit{generated}, "probe"},
		"static":           {[]podEdit{ownedBy("Node", "w1")}, "app"},
		"mirrored":         {[]podEdit{mirrored}, "app"},
		"Deployment":       {[]podEdit{ownedBy("ReplicaSet", "web-5d8f"), label("pod-template-hash", "5d8f")}, "web"},
		"ReplicaSet":       {[]podEdit{ownedBy("ReplicaSet", "web-2")}, "web-2"},
		"DeploymentConfig": {[]podEdit{ownedBy("ReplicationController", "web-3"), label("deploymentconfig", "web")}, "web"},
		"CronJob":          {[]podEdit{ownedBy("Job", "backup-29123456")}, "backup"},
		"Job":              {[]podEdit{ownedBy("Job", "backup-2")}, "backup-2"},
		"the controller":   {[]podEdit{coOwned, ownedBy("Widget", "w")}, "w"},
	} {
		if got := declared(onUsualNodes(t, pod("w1", c.edits...)).Matrix)[0].Owner().Pod; got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

package cluster

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"
)

func TestSkippingPodsOnTheWireAgreesWithTheDecoder(t *testing.T) {
	number := rapid.SampledFrom([]int32{0, 0, 0, 0, 0, 1, 8080, -1})
	ports := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) corev1.ContainerPort {
		return corev1.ContainerPort{HostPort: number.Draw(t, "hostPort"), ContainerPort: number.Draw(t, "containerPort")}
	}), 0, 2)
	containers := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) corev1.Container {
		return corev1.Container{Name: rapid.String().Draw(t, "name"), Ports: ports.Draw(t, "ports"), TTY: true}
	}), 0, 2)
	rapid.Check(t, func(t *rapid.T) {
		pod := corev1.Pod{Spec: corev1.PodSpec{
			HostNetwork: number.Draw(t, "hostNetwork") != 0, HostPID: true, HostIPC: true,
			Containers: containers.Draw(t, "containers"), InitContainers: containers.Draw(t, "initContainers"),
		}}
		data, err := pod.Marshal()
		if err != nil {
			t.Fatal(err)
		}
		if got := mayUseNodePorts(data); got != usesNodePorts(&pod) {
			t.Fatalf("got %v", got)
		}
	})
}

func FuzzNoPodThatIsNeededIsSkipped(f *testing.F) {
	published := []corev1.Container{{Ports: []corev1.ContainerPort{{HostPort: 80}}}}
	for _, spec := range []corev1.PodSpec{{}, {HostNetwork: true}, {Containers: published}, {InitContainers: published}} {
		data, err := (&corev1.Pod{Spec: spec}).Marshal()
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var pod corev1.Pod
		if !mayUseNodePorts(data) && pod.Unmarshal(data) == nil && usesNodePorts(&pod) {
			t.Errorf("skipped %v", pod.Spec)
		}
	})
}

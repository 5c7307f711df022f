//go:build linux

package bench

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var someTime = metav1.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// digest gives each object text that does not compress, as its IDs are.
func digest(of string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(of))) }

func managed(manager string, names []string) metav1.ManagedFieldsEntry {
	var fields []string
	for _, name := range names {
		fields = append(fields, fmt.Sprintf(`"k:{\"name\":\"%s\"}":{".":{},"f:name":{},"f:value":{}}`, name))
	}
	return metav1.ManagedFieldsEntry{
		Manager: manager, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: "v1", Time: &someTime,
		FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(`{"f:spec":{` + strings.Join(fields, ",") + `}}`),
	}
}

func fattenNode(node *corev1.Node) {
	for i := range 40 {
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{
			Names: []string{"registry.example/image@sha256:" + digest(fmt.Sprint(i))}, SizeBytes: 400 << 20,
		})
	}
}

func fattenPod(pod *corev1.Pod) {
	c := &pod.Spec.Containers[0]
	c.Command, c.Args = []string{"/usr/bin/server"}, []string{"--config=/etc/server/config.yaml", "--v=2"}
	c.Image += "@sha256:" + digest(c.Image)
	c.Resources.Requests = corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("256Mi"),
	}
	var names []string
	for i := range 16 {
		name := fmt.Sprintf("SERVER_SETTING_%d", i)
		names, c.Env = append(names, name), append(c.Env, corev1.EnvVar{Name: name, Value: "https://backend.example/" + name})
	}
	for i := range 5 {
		name := fmt.Sprintf("configuration-%d", i)
		names = append(names, name)
		c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: "/etc/" + name})
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{
			Name: name, VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: name}},
		})
	}
	for _, taint := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{
			Key: taint, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute,
		})
	}
	for _, condition := range []corev1.PodConditionType{
		corev1.PodScheduled, corev1.PodInitialized, corev1.PodReadyToStartContainers, corev1.ContainersReady, corev1.PodReady,
	} {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{
			Type: condition, Status: corev1.ConditionTrue, LastTransitionTime: someTime,
		})
	}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
		Name: c.Name, Image: c.Image, ImageID: c.Image, ContainerID: "cri-o://" + digest(pod.Name), Ready: true,
		State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: someTime}},
	}}
	pod.Annotations = map[string]string{"example.com/network-status": strings.Repeat(digest(pod.Status.PodIP), 6)}
	pod.ManagedFields = []metav1.ManagedFieldsEntry{
		managed("kube-controller-manager", names), managed("kubelet", names[:12]),
	}
}

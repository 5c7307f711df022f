package debugpod

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/commatrix-tests/commatrix-tests/internal/kube"
	"github.com/commatrix-tests/commatrix-tests/internal/node/agent/wire"
)

// HostShell starts a script for a debug pod. It defines "host", which runs one of the node's own programs.
const HostShell = `host() { PATH=$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin chroot ` +
	wire.HostRoot + ` "$@"; }` + "\n"

// lifetime ends a privileged pod that a killed run left behind. A longer run gets a new one.
const lifetime = int64(12 * 60 * 60)

func (f *Fleet) plainPod(prefix, node string) *corev1.Pod {
	name := prefix + "-" + rand.String(8)
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: f.Namespace, Name: name, Labels: kube.TemporaryLabels(),
			Annotations: map[string]string{
				"openshift.io/required-scc": "privileged", "cluster-autoscaler.kubernetes.io/safe-to-evict": "true",
			},
			OwnerReferences: []metav1.OwnerReference{f.owner},
		},
		Spec: corev1.PodSpec{
			NodeName:                      node,
			RestartPolicy:                 corev1.RestartPolicyNever,
			Tolerations:                   []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			ActiveDeadlineSeconds:         new(lifetime),
			TerminationGracePeriodSeconds: new(int64(1)),
			AutomountServiceAccountToken:  new(false),
			EnableServiceLinks:            new(false),
			Volumes: []corev1.Volume{
				{Name: "agent", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
			},
			Containers: []corev1.Container{{
				Name: "debug", Image: f.Image(), ImagePullPolicy: corev1.PullIfNotPresent,
				Command: []string{"sh", "-c", wire.Idle, name, wire.Dir}, Stdin: true,
				TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
				VolumeMounts:             []corev1.VolumeMount{{Name: "agent", MountPath: wire.Dir}},
				// Small enough for a full node. With no request at all, openshift-tests would flag the pod.
				Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
					corev1.ResourceCPU: resource.MustParse("5m"), corev1.ResourceMemory: resource.MustParse("16Mi"),
				}},
				SecurityContext: &corev1.SecurityContext{
					RunAsUser: new(int64(0)), AllowPrivilegeEscalation: new(false),
					Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				},
			}},
		},
	}
}

func (f *Fleet) hostPod(node string) *corev1.Pod {
	pod := f.plainPod("debug", node)
	// Without the node's PID namespace, ss cannot name processes and systemctl cannot reach systemd.
	pod.Spec.HostNetwork, pod.Spec.HostPID = true, true
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{
		Name: "host", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/"}},
	})
	container := &pod.Spec.Containers[0]
	container.SecurityContext = &corev1.SecurityContext{RunAsUser: new(int64(0)), Privileged: new(true)}
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{
		Name: "host", MountPath: wire.HostRoot,
		// Otherwise the pod would keep other pods' volumes mounted after the node has let them go.
		MountPropagation: new(corev1.MountPropagationHostToContainer),
	})
	return pod
}

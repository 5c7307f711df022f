package derive

import (
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

const (
	staticPod = "static pod"
	barePod   = "pod"
	daemonSet = "DaemonSet"
)

// scheduleSuffix is what a CronJob adds to the names of its Jobs.
var scheduleSuffix = regexp.MustCompile(`-\d{8,}$`)

// pod is an unfinished pod, with the workload that it belongs to.
type pod struct {
	*corev1.Pod
	kind, workload string
	// containers holds those that run for the pod's whole life, sidecars included.
	containers []corev1.Container
}

func (d *deriver) indexPods() {
	d.podByName = map[string]*pod{}
	for i := range d.snapshot.Pods {
		p := &pod{Pod: &d.snapshot.Pods[i]}
		p.kind, p.workload = workloadOf(p.Pod)
		p.containers = slices.Clone(p.Spec.Containers)
		for _, c := range p.Spec.InitContainers {
			if c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
				p.containers = append(p.containers, c)
			}
		}
		d.podByName[p.Namespace+"/"+p.Name] = p
		if !p.finished() {
			d.pods = append(d.pods, p)
		}
	}
}

func (p *pod) finished() bool {
	return p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
}

func (p *pod) String() string { return p.kind + " " + p.Namespace + "/" + p.workload }

func (p *pod) owner(container string) matrix.Owner {
	return matrix.Owner{Namespace: p.Namespace, Pod: p.workload, Container: container}
}

// workloadOf returns a name that stays the same when the pod is replaced.
func workloadOf(p *corev1.Pod) (kind, name string) {
	owner := metav1.GetControllerOfNoCopy(p)
	if owner == nil && len(p.OwnerReferences) > 0 {
		owner = &p.OwnerReferences[0]
	}
	_, mirrored := p.Annotations[corev1.MirrorPodAnnotationKey]
	hash, deploymentConfig := p.Labels[appsv1.DefaultDeploymentUniqueLabelKey], p.Labels["deploymentconfig"]
	switch {
	case mirrored || owner != nil && owner.Kind == "Node":
		return staticPod, strings.TrimSuffix(p.Name, "-"+p.Spec.NodeName)
	case owner == nil && p.GenerateName != "":
		return barePod, strings.TrimSuffix(p.GenerateName, "-")
	case owner == nil:
		return barePod, strings.TrimSuffix(p.Name, "-"+p.Spec.NodeName)
	case owner.Kind == "ReplicaSet" && hash != "":
		return "Deployment", strings.TrimSuffix(owner.Name, "-"+hash)
	case owner.Kind == "ReplicationController" && deploymentConfig != "":
		return "DeploymentConfig", deploymentConfig
	case owner.Kind == "Job":
		return owner.Kind, scheduleSuffix.ReplaceAllString(owner.Name, "")
	}
	return owner.Kind, owner.Name
}

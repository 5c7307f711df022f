package cluster

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/commatrix-tests/commatrix-tests/internal/kube"
	"github.com/commatrix-tests/commatrix-tests/pkg/api/v1alpha1"
)

func nodeFact(node *corev1.Node) fact {
	if node.Name == "" {
		return warning("a Node has no name, and was passed over")
	}
	r, trimmed := revisionOf(&node.ObjectMeta), trimNode(node)
	return func(b *builder) { b.nodes.put(r, &trimmed) }
}

// imageVersion matches the tag of an image that has one, before any digest.
var imageVersion = regexp.MustCompile(`:v(\d+\.\d+\.\d+[\w.-]*)(@|$)`)

func podFact(pod *corev1.Pod) fact {
	if !usesNodePorts(pod) || kube.IsTemporary(pod.Labels) {
		return nil
	}
	r, trimmed := revisionOf(&pod.ObjectMeta), trimPod(pod)
	var version []string
	if c := apiServerOf(pod); c != nil {
		version = imageVersion.FindStringSubmatch(c.Image)
	}
	return func(b *builder) {
		b.pods.put(r, &trimmed)
		if version != nil {
			b.apiServers.put(r, &version[1])
		}
	}
}

func apiServerOf(pod *corev1.Pod) *corev1.Container {
	i := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == "kube-apiserver" })
	if i < 0 || pod.Namespace != metav1.NamespaceSystem {
		return nil
	}
	return &pod.Spec.Containers[i]
}

func serviceFact(service *corev1.Service) fact {
	if kube.IsTemporary(service.Labels) {
		return nil
	}
	r, trimmed := revisionOf(&service.ObjectMeta), trimService(service)
	return func(b *builder) {
		b.services.put(r, &trimmed)
		if r.objectName == apiService {
			b.identify("the UID of the Service default/kubernetes", string(trimmed.UID))
		}
	}
}

func sliceFact(slice *discoveryv1.EndpointSlice) fact {
	if kube.IsTemporary(slice.Labels) {
		return nil
	}
	r, trimmed := revisionOf(&slice.ObjectMeta), trimSlice(slice)
	return func(b *builder) { b.slices.put(r, &trimmed) }
}

func policyFact(policy *v1alpha1.FirewallPolicy) fact {
	if policy.Name != v1alpha1.Name {
		return nil
	}
	return func(b *builder) { b.policy.put(sole(&policy.ObjectMeta), policy) }
}

func namespaceFact(namespace *corev1.Namespace) fact {
	if namespace.Name != metav1.NamespaceSystem {
		return nil
	}
	uid := string(namespace.UID)
	return func(b *builder) { b.identify("the UID of the namespace kube-system", uid) }
}

// nfsVersion3 matches one mount option. Alone, "v3" is what mount.nfs also takes.
var nfsVersion3 = regexp.MustCompile(`(^|[,\s])((nfs)?vers=3(\.0)?|v3)($|[,\s])`)

func volumeFact(volume *corev1.PersistentVolume) fact {
	options := append(slices.Clone(volume.Spec.MountOptions), volume.Annotations[corev1.MountOptionAnnotation])
	switch csi := volume.Spec.CSI; {
	case csi == nil && volume.Spec.NFS == nil:
		return nil
	// SMB has a version 3 too, and spells it the same.
	case csi != nil && (strings.Contains(csi.Driver, "smb") ||
		csi.Driver == "file.csi.azure.com" && csi.VolumeAttributes["protocol"] != "nfs"):
		return nil
	case csi != nil:
		options = append(options, csi.VolumeAttributes["mountOptions"])
	}
	if !slices.ContainsFunc(options, nfsVersion3.MatchString) {
		return nil
	}
	name := volume.Name
	return func(b *builder) { b.kept.NFSv3Volumes = append(b.kept.NFSv3Volumes, name) }
}

package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// standardNamespaces is how many namespaces every cluster has.
const standardNamespaces = 4

// apiService is in every cluster.
var apiService = objectName{metav1.NamespaceDefault, "kubernetes"}

// identity is the value of something that tells one cluster from another.
type identity struct{ what, value string }

func (b *builder) identify(what, value string) {
	if b.identities == nil {
		b.identities = map[identity]bool{}
	}
	if value != "" {
		b.identities[identity{what, value}] = true
	}
}

func (b *builder) oneCluster() error {
	sorted := slices.SortedFunc(maps.Keys(b.identities), func(x, y identity) int {
		return cmp.Or(cmp.Compare(x.what, y.what), cmp.Compare(x.value, y.value))
	})
	for i := 1; i < len(sorted); i++ {
		if x, y := sorted[i-1], sorted[i]; x.what == y.what {
			return fmt.Errorf("the objects are of more than one cluster, as %s is both %q and %q: name the dump of one",
				x.what, x.value, y.value)
		}
	}
	return nil
}

func (l *loader) noteMissingKinds() {
	for _, needed := range []struct {
		kind        *kind
		consequence string
	}{
		{podKind, "the ports of host-network pods and all hostPorts are missing"},
		{serviceKind, "node ports are missing"},
		{sliceKind, "Endpoints and the Services' selectors stand in for them, and may not show every port"},
	} {
		if !l.present[needed.kind] {
			l.kept.Missing = append(l.kept.Missing, needed.kind.name)
			l.warnf("the dump has no %ss, so the matrix is incomplete: %s", needed.kind.name, needed.consequence)
		}
	}
}

func (l *loader) noteMissingNamespaces() {
	if why := l.whyPartial(); why != "" {
		l.warnf("the dump covers only some namespaces (%s), so the matrix is incomplete if pods or Services in others "+
			"use the nodes' ports", why)
	}
}

// whyPartial returns the plainest sign that namespaces are missing, or "". Objects with no resource version were not
// saved from a cluster but written, and what they leave out means nothing.
func (l *loader) whyPartial() string {
	namespaces, saved := maps.Clone(l.podNamespaces), false
	for name, service := range l.services {
		namespaces[name.namespace], saved = true, saved || service.version != ""
	}
	names := slices.Sorted(maps.Keys(namespaces))
	_, hasAPIService := l.services[apiService]
	switch podless := l.podlessNamespaces(); {
	case l.controllerLists > 0 && l.controllerLists < standardNamespaces:
		return fmt.Sprintf("it has the lists of %d, and was not made with --all-namespaces", l.controllerLists)
	case l.byNamespace && !slices.ContainsFunc(names, isAddedNamespace):
		return "only the platform's own, as a must-gather does"
	case l.byNamespace:
		return "those that were inspected"
	case saved && len(names) == 1:
		return "only " + names[0]
	case saved && !hasAPIService:
		return "it lacks the Service default/kubernetes"
	case l.present[podKind] && len(podless) > 0:
		return "it has endpoints but no pods in " + some("namespace", podless)
	}
	return ""
}

func isAddedNamespace(name string) bool {
	return name != metav1.NamespaceDefault && !strings.HasPrefix(name, "kube-") && !strings.HasPrefix(name, "openshift")
}

func (l *loader) podlessNamespaces() []string {
	podless := map[string]bool{}
	for name, slice := range l.slices {
		for _, endpoint := range slice.value.Endpoints {
			if ref := endpoint.TargetRef; ref != nil && ref.Kind == "Pod" && slice.version != "" {
				if namespace := cmp.Or(ref.Namespace, name.namespace); !l.podNamespaces[namespace] {
					podless[namespace] = true
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(podless))
}

// noteMissingSettings names the kinds that a live cluster would have been asked for, where they could hide a port.
// The profile does so for OpenShift's own configuration.
func (l *loader) noteMissingSettings() {
	lacks := func(k *kind, consequence string) {
		if !l.present[k] {
			l.warnf("the dump has no %ss, so %s", k.name, consequence)
		}
	}
	if infrastructure := l.infrastructure.only(); infrastructure != nil &&
		infrastructure.Status.ControlPlaneTopology != configv1.ExternalTopologyMode {
		lacks(poolKind, "a pool with no nodes gets no rules, and "+machineConfigKind.without)
		if platformOf(infrastructure) == "baremetal" {
			lacks(provisioningKind, provisioningKind.without)
		}
	}
	runsFRR := func(c corev1.Container) bool { return c.Name == "frr" }
	for _, pod := range l.pods {
		if slices.ContainsFunc(pod.value.Spec.Containers, runsFRR) && !l.present[frrKind] {
			lacks(bfdProfileKind, bfdProfileKind.without)
			break
		}
	}
}

// some names the first few of many, as in "the pools a, b and 3 more".
func some(noun string, names []string) string {
	const shown = 5
	switch last := len(names) - 1; {
	case last == 0:
		return "the " + noun + " " + names[0]
	case last < shown:
		return fmt.Sprintf("the %ss %s and %s", noun, strings.Join(names[:last], ", "), names[last])
	}
	return fmt.Sprintf("the %ss %s and %d more", noun, strings.Join(names[:shown], ", "), len(names)-shown)
}

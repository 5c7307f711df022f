package enforce

import (
	"slices"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/internal/judge"
	"github.com/commatrix-tests/commatrix-tests/pkg/api/v1alpha1"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// Waiting returns the tenants' ports that exceed the ceiling.
func Waiting(survey *judge.Survey) []v1alpha1.Port {
	return slices.Concat(Ports(survey.Waiting.Without(survey.Unenforceable), false), Ports(survey.Unenforceable, true))
}

// Ports lists each port of each owner once, with its groups.
func Ports(m matrix.Matrix, notEnforceable bool) (ports []v1alpha1.Port) {
	type key struct {
		port  string
		owner matrix.Owner
	}
	index := map[key]int{}
	for _, flow := range m.Flows() {
		k := key{flow.String(), flow.Owner()}
		if _, seen := index[k]; !seen {
			index[k] = len(ports)
			ports = append(ports, v1alpha1.Port{Port: k.port, Owner: v1alpha1.Owner(k.owner), NotEnforceable: notEnforceable})
		}
		ports[index[k]].Groups = append(ports[index[k]].Groups, flow.Group)
	}
	return ports
}

// Names lists the ports in one line.
func Names(m matrix.Matrix) string {
	var list []string
	for _, flow := range m.Flows() {
		list = append(list, flow.String())
	}
	return strings.Join(list, ", ")
}

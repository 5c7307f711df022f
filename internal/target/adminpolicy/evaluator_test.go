package adminpolicy

import (
	"slices"
	"strings"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/network-policy-api/apis/v1alpha1"
	"sigs.k8s.io/network-policy-api/apis/v1alpha2"
	"sigs.k8s.io/yaml"

	"github.com/commatrix-tests/commatrix-tests/internal/target"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// stored is an object of either API, as read back from its text.
type stored struct {
	priority int32
	subject  labels.Selector
	rules    []storedRule
}

type storedRule struct {
	action string
	nodes  []labels.Selector
	// ports is empty for all traffic.
	ports []span
}

type span struct {
	protocol   matrix.Protocol
	start, end int32
}

// parse also requires what the APIs and OVN-Kubernetes do.
func parse(g Gomega, r target.Rendering) (objects []stored) {
	for text := range strings.SplitSeq(string(r.Files[0].Content), "---\n") {
		o, limit := stored{}, 25
		if strings.Contains(text, "kind: AdminNetworkPolicy") {
			o, limit = parseAdmin(g, text), 100
		} else {
			o = parseClusterWide(g, text)
		}
		g.Expect(len(o.rules)).To(BeNumerically("<=", limit))
		for _, rule := range o.rules {
			g.Expect(len(rule.ports)).To(BeNumerically("<=", limit))
		}
		g.Expect(o.priority).To(And(BeNumerically(">=", 0), BeNumerically("<=", 99)))
		if len(objects) > 0 {
			g.Expect(o.priority).To(BeNumerically(">", objects[len(objects)-1].priority))
		}
		objects = append(objects, o)
	}
	return objects
}

func selectorOf(g Gomega, s *metav1.LabelSelector) labels.Selector {
	g.Expect(s).NotTo(BeNil())
	selector, err := metav1.LabelSelectorAsSelector(s)
	g.Expect(err).NotTo(HaveOccurred())
	return selector
}

func parseAdmin(g Gomega, text string) stored {
	var object v1alpha1.AdminNetworkPolicy
	g.Expect(yaml.UnmarshalStrict([]byte(text), &object)).To(Succeed())
	o := stored{priority: object.Spec.Priority, subject: selectorOf(g, object.Spec.Subject.Namespaces)}
	for _, egress := range object.Spec.Egress {
		rule := storedRule{action: string(egress.Action)}
		for _, peer := range egress.To {
			rule.nodes = append(rule.nodes, selectorOf(g, peer.Nodes))
		}
		for _, port := range *egress.Ports {
			if one := port.PortNumber; one != nil {
				rule.ports = append(rule.ports, span{matrix.Protocol(one.Protocol), one.Port, one.Port})
			} else {
				r := port.PortRange
				rule.ports = append(rule.ports, span{matrix.Protocol(r.Protocol), r.Start, r.End})
			}
		}
		o.rules = append(o.rules, rule)
	}
	return o
}

func parseClusterWide(g Gomega, text string) stored {
	var object v1alpha2.ClusterNetworkPolicy
	g.Expect(yaml.UnmarshalStrict([]byte(text), &object)).To(Succeed())
	g.Expect(object.Spec.Tier).To(Equal(v1alpha2.AdminTier))
	o := stored{priority: object.Spec.Priority, subject: selectorOf(g, object.Spec.Subject.Namespaces)}
	for _, egress := range object.Spec.Egress {
		rule := storedRule{action: string(egress.Action)}
		for _, peer := range egress.To {
			rule.nodes = append(rule.nodes, selectorOf(g, peer.Nodes))
		}
		add := func(protocol matrix.Protocol, port *v1alpha2.Port) {
			if port.Range == nil {
				rule.ports = append(rule.ports, span{protocol, port.Number, port.Number})
				return
			}
			g.Expect(port.Range.Start).To(BeNumerically("<", port.Range.End))
			rule.ports = append(rule.ports, span{protocol, port.Range.Start, port.Range.End})
		}
		for _, p := range egress.Protocols {
			switch {
			case p.TCP != nil:
				add(matrix.TCP, p.TCP.DestinationPort)
			case p.UDP != nil:
				add(matrix.UDP, p.UDP.DestinationPort)
			default:
				add(matrix.SCTP, p.SCTP.DestinationPort)
			}
		}
		o.rules = append(o.rules, rule)
	}
	return o
}

// decide returns the action of the first rule that matches a pod's packet to a node, or "" if none does.
func decide(objects []stored, namespace, node labels.Set, protocol matrix.Protocol, port int) string {
	for _, o := range objects {
		if !o.subject.Matches(namespace) {
			continue
		}
		for _, rule := range o.rules {
			covers := func(s span) bool { return s.protocol == protocol && int(s.start) <= port && port <= int(s.end) }
			if slices.ContainsFunc(rule.nodes, func(s labels.Selector) bool { return s.Matches(node) }) &&
				(len(rule.ports) == 0 || slices.ContainsFunc(rule.ports, covers)) {
				return rule.action
			}
		}
	}
	return ""
}

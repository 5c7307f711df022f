package networkpolicy

import (
	"slices"

	"github.com/commatrix-tests/commatrix-tests/internal/target"
	"github.com/commatrix-tests/commatrix-tests/internal/target/networkpolicy/inventory"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// checkSelectors finds those of a NetworkPolicy that match no pod.
func (a *auditor) checkSelectors(n *inventory.Namespace, p policy) {
	if p.idle {
		a.Warnf("the ingress rules of %s do nothing, since its policyTypes lack Ingress", p)
	}
	requirements, _ := p.subject.pods.Requirements()
	for _, r := range requirements {
		if inventory.Unstable(r.Key()) {
			a.Warnf("%s selects by %s, which the next pod or release may not share", p, r.Key())
		}
	}
	if len(n.Workloads) == 0 {
		return
	}
	if matched, miss := search(p.subject, n.Name, []*inventory.Namespace{n}); !matched {
		a.unmatched(p, "podSelector", p.subject, miss)
	}
	for _, r := range slices.Concat(p.ingress, p.egress) {
		for _, peer := range r.peers {
			among := a.namespaces
			if peer.namespaces == nil {
				among = []*inventory.Namespace{n}
			}
			// Files need not hold the other namespaces, so there only a misspelt key tells.
			matched, miss := search(peer, n.Name, among)
			if !matched && (a.complete || peer.namespaces == nil || miss.Nearness == inventory.WrongKey) {
				a.unmatched(p, r.name, peer, miss)
				a.slips[peer] = miss.Nearness >= inventory.WrongValue
			}
		}
	}
}

// checkAdminSubject reports only a slip, since such a policy is often there before its pods.
func (a *auditor) checkAdminSubject(p policy, scope []string) {
	if matched, _ := search(p.subject, "", a.namespaces); matched {
		return
	}
	judged := slices.DeleteFunc(slices.Clone(a.namespaces), func(n *inventory.Namespace) bool {
		return !slices.Contains(scope, n.Name)
	})
	if _, miss := search(p.subject, "", judged); miss.Nearness >= inventory.WrongValue {
		a.unmatched(p, "subject", p.subject, miss)
	}
}

func (a *auditor) unmatched(p policy, field string, peer *peer, miss inventory.Miss) {
	rule, hint := p.String()+" "+field, ""
	if miss.Text != "" {
		hint = "; " + miss.Text
	}
	a.Failf(target.Unmatched, matrix.Flow{Group: p.Namespace}, "%s matches no pod: it asks for %s%s", rule, peer, hint)
	a.Findings[len(a.Findings)-1].Rule = rule
}

// search reports whether a peer of a policy in home may match a pod, and otherwise what comes nearest. A whole
// namespace counts even if it is empty: OpenShift has one that stands for the nodes.
func search(p *peer, home string, among []*inventory.Namespace) (matched bool, miss inventory.Miss) {
	var entered []*inventory.Namespace
	var onHost *inventory.Workload
	for _, n := range among {
		if p.matchNamespace(home, n) == inventory.No {
			continue
		}
		if entered = append(entered, n); p.pods.Empty() {
			return true, miss
		}
		for _, w := range n.Workloads {
			switch answer := w.Match(p.pods); {
			case answer == inventory.No, answer == inventory.Maybe && n.Running:
			case w.HostNetwork:
				onHost = w
			default:
				return true, miss
			}
		}
	}
	if onHost != nil {
		return false, inventory.Miss{Text: onHost.String() + " has these labels, but is on the host's network"}
	}
	for _, n := range entered {
		for _, w := range n.Workloads {
			for _, pod := range w.Pods {
				miss.Consider(p.pods, w.String(), pod.Set)
			}
		}
	}
	for _, n := range among {
		if len(entered) == 0 && p.namespaces != nil {
			miss.Consider(p.namespaces, "namespace "+n.Name, n.Labels.Set)
		}
	}
	return false, miss
}

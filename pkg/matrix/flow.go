package matrix

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Direction says whether nodes accept a flow or start it.
type Direction string

// The directions of a flow. Firewall rules come from Ingress flows only.
const (
	Ingress Direction = "Ingress"
	Egress  Direction = "Egress"
)

// Action says whether a flow is open, or closed on purpose.
type Action string

// The actions.
const (
	Allow Action = "allow"
	Deny  Action = "deny"
)

// EveryGroup is the group of a flow that holds on all nodes, such as the node-port range.
const EveryGroup = ""

// Flow is traffic that a group of nodes must accept. Everything but Reasons identifies it.
type Flow struct {
	Direction Direction
	Group     string
	Protocol  Protocol
	Ports     PortRange
	// Denied is set for traffic that the user has closed on purpose: from its sources or, if it states none, from
	// everybody whom no row of the user's admits.
	Denied bool
	// Interfaces is set for a row of the user's that holds on some interfaces alone.
	Interfaces Interfaces
	// Reasons says why the flow is needed. In a Matrix the best-evidenced comes first.
	Reasons []Reason
}

// Reason is one cause of a flow.
type Reason struct {
	Owner    Owner
	Evidence Evidence
	Path     Path
	Sources  Sources
	// Enforced is whom the rules admit even when they are not asked to restrict sources. Zero is anyone.
	Enforced Sources
	// Anyone is set where nothing is known of the clients, though another reason of the flow states its own. Sources is
	// then only what a perimeter assumes, and a node admits all.
	Anyone bool
	// Optional is set when a cluster works without the flow.
	Optional bool
	// Detail says in words what was seen. It is for people, and may change between releases.
	Detail string
}

// Owner is who serves a flow. Names that are not known are empty.
type Owner struct {
	Namespace string
	Service   string
	// Pod is the workload's stable name, without the suffix of any one replica.
	Pod       string
	Container string
	// Operator is the OLM package of the add-on that brought the flow. It is empty for the platform's own.
	Operator string
}

// Evidence is where a reason was found.
type Evidence string

// The kinds of evidence, best first.
const (
	FromEndpointSlice Evidence = "endpointslice"
	FromPod           Evidence = "pod"
	FromService       Evidence = "service"
	FromCatalog       Evidence = "catalog"
	FromFile          Evidence = "file"
	FromSocket        Evidence = "socket"
)

// The evidence of a documented matrix's rows.
const (
	// Published is in the makers' own documentation.
	Published Evidence = "published"
	// Derived was found on a real cluster.
	Derived Evidence = "derived"
	// Inferred was reasoned from how a component works.
	Inferred Evidence = "inferred"
)

// Observed is the evidence of a row for traffic that was seen. Such rows are never all that there can be.
const Observed Evidence = "observed"

// Lapsed is the evidence of a deny that no user wrote, and that closes nothing which a row opens: that of a row which
// has expired or was rolled back, or of a port that waits for a decision.
const Lapsed Evidence = "lapsed"

var evidenceOrder = []Evidence{
	FromEndpointSlice, FromPod, FromService, FromCatalog, FromFile, FromSocket, Published, Derived, Inferred, Observed,
	Lapsed,
}

// Path is the way that a flow's packets take through a node. It is empty when not known.
type Path string

const (
	// PathHost crosses the input hook, where the firewall decides.
	PathHost Path = "host"
	// PathNAT is translated before the input hook, as node ports and most hostPorts are, and has no socket.
	PathNAT Path = "nat"
)

// Owner returns the best-evidenced owner.
func (f Flow) Owner() Owner {
	if len(f.Reasons) == 0 {
		return Owner{}
	}
	return slices.MinFunc(f.Reasons, compareReasons).Owner
}

// Optional reports whether every reason is optional.
func (f Flow) Optional() bool {
	return len(f.Reasons) > 0 && !slices.ContainsFunc(f.Reasons, func(r Reason) bool { return !r.Optional })
}

// Sources returns the union of the sources that its reasons state.
func (f Flow) Sources() Sources {
	var all Sources
	for _, r := range f.Reasons {
		all = all.Union(r.Sources)
	}
	return all
}

// Restricted returns whom a node admits when it is asked to restrict sources. A reason only adds, so that is Sources
// unless one is for anyone.
func (f Flow) Restricted() Sources {
	if slices.ContainsFunc(f.Reasons, func(r Reason) bool { return r.Anyone }) {
		return Sources{}
	}
	return f.Sources()
}

// Enforced returns whom the rules admit even when they are not asked to restrict sources. A reason only adds, so the
// result is zero, for anyone, unless every reason names somebody.
func (f Flow) Enforced() Sources {
	var all Sources
	for _, r := range f.Reasons {
		if all = all.Union(r.Enforced); r.Enforced.text == "" || all.text == SourceAny {
			return Sources{}
		}
	}
	return all
}

// Action returns Deny for a denied flow, and Allow for any other.
func (f Flow) Action() Action {
	if f.Denied {
		return Deny
	}
	return Allow
}

// From returns the flow with the reasons of one kind of evidence alone, and whether it has any.
func (f Flow) From(evidence Evidence) (Flow, bool) {
	f.Reasons = slices.DeleteFunc(slices.Clone(f.Reasons), func(r Reason) bool { return r.Evidence != evidence })
	return f, len(f.Reasons) > 0
}

// Translated reports whether every reason takes PathNAT, so that rules on the input hook do not govern the flow.
func (f Flow) Translated() bool {
	return len(f.Reasons) > 0 && !slices.ContainsFunc(f.Reasons, func(r Reason) bool { return r.Path != PathNAT })
}

// byNumber stands before the number of a protocol, as in "ip/253".
const byNumber = "ip"

// ParseFlow reads what String writes, and returns an Ingress flow of every group.
func ParseFlow(text string) (Flow, error) {
	name, ports, hasPorts := strings.Cut(text, "/")
	// A number alone is more likely a port than a protocol.
	bare := strings.Trim(name, "0123456789 ") == ""
	if strings.EqualFold(name, byNumber) {
		name, hasPorts = ports, false
	}
	protocol, err := ParseProtocol(name)
	if err != nil || bare || protocol.HasPorts() != hasPorts {
		return Flow{}, fmt.Errorf("%q is not a protocol with its ports, such as tcp/22, udp/9000-9999, vrrp or ip/89", text)
	}
	flow := Flow{Direction: Ingress, Protocol: protocol}
	if hasPorts {
		flow.Ports, err = ParsePortRange(ports)
	}
	return flow, err
}

// String returns the protocol and ports, as in "tcp/22", "udp/30000-32767", "vrrp" or "ip/253".
func (f Flow) String() string {
	name := strings.ToLower(string(f.Protocol))
	switch {
	case f.Protocol.HasPorts():
		return name + "/" + f.Ports.String()
	case name != "" && strings.Trim(name, "0123456789") == "":
		return byNumber + "/" + name
	}
	return name
}

// compareFlows orders by identity. Flows of every group come last, as ranges do in published matrices.
func compareFlows(a, b Flow) int {
	return cmp.Or(
		falseFirst(a.Denied, b.Denied),
		compareGroups(a, b),
		cmp.Compare(a.Protocol, b.Protocol),
		comparePorts(a.Ports, b.Ports),
		falseFirst(a.DeniesTheRest(), b.DeniesTheRest()),
		cmp.Compare(a.Interfaces.text, b.Interfaces.text),
	)
}

func compareGroups(a, b Flow) int {
	return cmp.Or(
		cmp.Compare(b.Direction, a.Direction),
		falseFirst(a.Group == EveryGroup, b.Group == EveryGroup),
		cmp.Compare(a.Group, b.Group),
	)
}

// DeniesTheRest reports whether the flow is a deny without sources and interfaces. That comes after the user's allows,
// where any other comes before them, so the two never merge.
func (f Flow) DeniesTheRest() bool { return f.Denied && f.Interfaces.All() && f.Sources() == Sources{} }

func compareReasons(a, b Reason) int {
	return cmp.Or(
		cmp.Compare(a.Evidence.rank(), b.Evidence.rank()),
		falseFirst(a.Owner.Pod == "", b.Owner.Pod == ""),
		falseFirst(a.Optional, b.Optional),
		cmp.Compare(a.Owner.Namespace, b.Owner.Namespace),
		cmp.Compare(a.Owner.Service, b.Owner.Service),
		cmp.Compare(a.Owner.Pod, b.Owner.Pod),
		cmp.Compare(a.Owner.Container, b.Owner.Container),
		cmp.Compare(a.Owner.Operator, b.Owner.Operator),
		cmp.Compare(a.Evidence, b.Evidence),
		cmp.Compare(a.Sources.text, b.Sources.text),
		cmp.Compare(a.Enforced.text, b.Enforced.text),
		falseFirst(a.Anyone, b.Anyone),
		cmp.Compare(a.Path, b.Path),
		cmp.Compare(a.Detail, b.Detail),
	)
}

func (e Evidence) rank() int {
	if i := slices.Index(evidenceOrder, e); i >= 0 {
		return i
	}
	return len(evidenceOrder)
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

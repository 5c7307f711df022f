package matrix

// FindingKind says how something differs from a matrix. More kinds may be added.
type FindingKind string

const (
	// Missing is traffic that the matrix has and the other side does not.
	Missing FindingKind = "missing"
	// Excess is traffic that the other side has and the matrix does not.
	Excess FindingKind = "excess"
	// Unknown is something that could not be checked. It never counts as a pass.
	Unknown FindingKind = "unknown"
)

// Finding is one difference between a matrix and whatever it was held against.
type Finding struct {
	Kind     FindingKind `json:"kind"`
	Group    string      `json:"group"`
	Protocol Protocol    `json:"protocol"`
	MinPort  uint16      `json:"minPort"`
	MaxPort  uint16      `json:"maxPort"`
	// Source is where the traffic comes from, if that matters to the finding.
	Source string `json:"source"`
	// Rule is the rule or the row that decided the finding, or that would mend it.
	Rule    string `json:"rule"`
	Message string `json:"message"`
	// NeededBy is the row that needs the traffic, with its owner, in the words of Message. It may be empty.
	NeededBy string `json:"neededBy,omitempty"`
}

// NewFinding returns a finding about a flow's group, protocol and ports.
func NewFinding(kind FindingKind, about Flow, message string) Finding {
	return Finding{
		Kind: kind, Group: about.Group, Protocol: about.Protocol,
		MinPort: about.Ports.Min, MaxPort: about.Ports.Max, Message: message,
	}
}

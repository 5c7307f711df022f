package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// FirewallPolicy says what the nodes of a cluster accept, beside what its components need.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="self.metadata.name == 'cluster'",message="a cluster has one FirewallPolicy, which is named cluster"
// +kubebuilder:printcolumn:name=Mode,type=string,JSONPath=.spec.mode
// +kubebuilder:printcolumn:name=Reconcile,type=string,JSONPath=.spec.reconcile
// +kubebuilder:printcolumn:name=Revision,type=integer,JSONPath=.status.history[0].number
// +kubebuilder:printcolumn:name=Verified,type=string,JSONPath=`.status.conditions[?(@.type=="Verified")].status`
// +kubebuilder:printcolumn:name=Decided,type=string,JSONPath=`.status.conditions[?(@.type=="Decided")].status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=.metadata.creationTimestamp
type FirewallPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Spec Spec `json:"spec"`
	// +optional
	Status Status `json:"status,omitzero"`
}

// FirewallPolicyList is what a list request returns.
//
// +kubebuilder:object:root=true
type FirewallPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []FirewallPolicy `json:"items"`
}

// Mode says whether rules drop packets, or only record those that they would drop.
//
// +kubebuilder:validation:Enum=enforce;audit
type Mode string

// The modes.
const (
	Enforce Mode = "enforce"
	Audit   Mode = "audit"
)

// Reconcile says who brings changes to the nodes.
//
// +kubebuilder:validation:Enum=Manual;Automatic
type Reconcile string

// The ways to reconcile.
const (
	Manual    Reconcile = "Manual"
	Automatic Reconcile = "Automatic"
)

// Spec is what was decided.
type Spec struct {
	// Mode is that of every group that has none of its own. The default is enforce.
	Mode Mode `json:"mode,omitempty"`
	// Groups gives groups of nodes a mode of their own, or makes new ones.
	// +listType=map
	// +listMapKey=name
	Groups []Group `json:"groups,omitempty"`
	// Rows allow and deny ports. The first match decides: denies that have sources or interfaces, allows, other denies,
	// and then what was derived from the cluster.
	// +kubebuilder:validation:MaxItems=5000
	Rows []Row `json:"rows,omitempty"`
	// Ceiling says what tenants' workloads may open by themselves. Without one, that of the last revision holds, and
	// the first revision takes the ports that they have then.
	Ceiling *Ceiling `json:"ceiling,omitempty"`

	// RestrictSources admits each port only from the sources that its row states.
	RestrictSources bool `json:"restrictSources,omitempty"`
	// GuardNAT also closes the node ports and hostPorts that have no row.
	GuardNAT bool `json:"guardNAT,omitempty"`
	// LogRate is how often the rules log a drop. The default is 1/minute.
	// +kubebuilder:validation:Pattern=`^[1-9][0-9]{0,5}/(second|minute|hour|day)$`
	LogRate string `json:"logRate,omitempty"`
	// ForRelease also opens what the documented matrix adds by this release.
	// +kubebuilder:validation:Pattern=`^v?[0-9]+\.[0-9]+`
	ForRelease string `json:"forRelease,omitempty"`
	// Matrix is the text of a matrix file, whose rows take the place of the derived ones.
	Matrix string `json:"matrix,omitempty"`

	// Rollout says how rules reach the nodes.
	// +optional
	Rollout Rollout `json:"rollout,omitzero"`
	// Reconcile is Automatic if the controller is to bring changes to the nodes. By default it only watches.
	Reconcile Reconcile `json:"reconcile,omitempty"`
}

// Group is nodes that get the same rules.
type Group struct {
	// +kubebuilder:validation:Pattern=`^[a-z0-9][a-z0-9._-]{0,252}$`
	Name string `json:"name"`
	// NodeSelector, as in "zone=east,gpu", takes the nodes that it matches out of their pools and into this group.
	// Several, with semicolons between them, add up.
	NodeSelector string `json:"nodeSelector,omitempty"`
	// Mode takes the place of the policy's.
	Mode Mode `json:"mode,omitempty"`
}

// Row allows or denies a port, a range of ports, or a protocol that has none. It holds on the nodes that match all of
// Group, Role and NodeSelector.
//
// +kubebuilder:validation:XValidation:rule="has(self.port) == (type(self.protocol) == int ? self.protocol in [6, 17, 132] : self.protocol in ['TCP', 'UDP', 'SCTP', 'tcp', 'udp', 'sctp'])",message="TCP, UDP and SCTP need a port, and no other protocol takes one"
// +kubebuilder:validation:XValidation:rule="has(self.port) && type(self.port) == int ? self.port > 0 && self.port < 65536 : true",message="a port is from 1 to 65535"
type Row struct {
	// Action is allow by default.
	// +kubebuilder:validation:Enum=allow;deny
	Action string `json:"action,omitempty"`
	// Protocol is an IP protocol's name or number, such as TCP, VRRP or 89.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9/+-]{1,20}$`
	Protocol intstr.IntOrString `json:"protocol"`
	// Port is a number, or a range such as 8000-8100.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^[0-9]{1,5}(-[0-9]{1,5})?$`
	Port *intstr.IntOrString `json:"port,omitempty"`

	// Group is a pool or a custom group.
	Group string `json:"group,omitempty"`
	// Role follows the nodes that have it into whichever group they are. Any node that is not a master is a worker.
	Role string `json:"role,omitempty"`
	// NodeSelector is a label selector, as in "zone=east,gpu".
	NodeSelector string `json:"nodeSelector,omitempty"`

	// Sources are addresses, networks, groups, or the words cluster, local and any. Without one, the row is for anyone.
	// +kubebuilder:validation:items:Pattern=`^[A-Za-z0-9:][A-Za-z0-9._:/-]*$`
	Sources []string `json:"sources,omitempty"`
	// Interfaces are those by which the packets come in. Without one, the row is for all.
	// +kubebuilder:validation:items:Pattern=`^[A-Za-z0-9][A-Za-z0-9_.-]{0,14}$`
	Interfaces []string `json:"interfaces,omitempty"`

	// Reason says why, to whoever reads the policy.
	Reason string `json:"reason,omitempty"`
	// Expires is the last day on which the row holds, in UTC, or the time at which it ends. After that an allow counts
	// as denied, unless another row allows the same, and a deny is lifted.
	// +kubebuilder:validation:Pattern=`^[0-9]{4}-[0-9]{2}-[0-9]{2}(T.+)?$`
	Expires string `json:"expires,omitempty"`

	// Owner is who serves the port, as a matrix shows it.
	// +optional
	Owner Owner `json:"owner,omitzero"`
	// Optional says that the cluster works without the port.
	Optional bool `json:"optional,omitempty"`
	// File names the file of custom entries that brought the row. A later file of that name replaces it.
	File string `json:"file,omitempty"`
}

// Owner is who serves a port.
type Owner struct {
	Namespace string `json:"namespace,omitempty"`
	Service   string `json:"service,omitempty"`
	Pod       string `json:"pod,omitempty"`
	Container string `json:"container,omitempty"`
	Operator  string `json:"operator,omitempty"`
}

// Ceiling is what tenants' workloads may open by themselves. Any other port of theirs waits for a decision.
type Ceiling struct {
	Allow []Allowance `json:"allow,omitempty"`
}

// Allowance is the ports that the workloads of some namespaces may open.
type Allowance struct {
	// Namespace is a name, in which * stands for any text.
	// +kubebuilder:validation:Pattern=`^[a-z0-9*-]{1,63}$`
	Namespace string `json:"namespace"`
	// Ports are such as tcp/8080 or udp/7000-7100.
	// +kubebuilder:validation:items:Pattern=`^[A-Za-z0-9+-]+(/[0-9]{1,5}(-[0-9]{1,5})?)?$`
	Ports []string `json:"ports"`
}

// Rollout is how rules reach the nodes.
type Rollout struct {
	// PersistWith is how the rules outlive a reboot. The default, auto, is machineconfig on OpenShift and else systemd.
	// +kubebuilder:validation:Enum=auto;machineconfig;systemd
	PersistWith string `json:"persistWith,omitempty"`
	// WatchFor is how long real traffic is watched before rules are confirmed. The default is 30s.
	WatchFor Duration `json:"watchFor,omitempty"`
	// ConfirmWithin is how long a node keeps rules that are not confirmed. The default is 90s, and the least 10s.
	ConfirmWithin Duration `json:"confirmWithin,omitempty"`
	// StallAfter is how long OpenShift's pools may make no progress. The default is 20m.
	StallAfter Duration `json:"stallAfter,omitempty"`
}

// Duration is such as 30s or 1m30s.
//
// +kubebuilder:validation:Pattern=`^([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+$`
type Duration string

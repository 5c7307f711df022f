package wire

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/commatrix-tests/commatrix-tests/internal/nftable"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// TrialOp is a step in the trial of a set of rules.
type TrialOp = Op[Trial, Nothing]

// The operations on a node's firewall. None touches a table but the firewall's own.
const (
	// Check loads rules in an empty network namespace, and fires the undo once on a scratch table.
	Check Op[string, Nothing] = "check"
	// Load saves the table as it is, arms the undo, and then loads rules. It refuses while another holder's is armed.
	Load TrialOp = "start"
	// Extend winds the undo up again, and Confirm disarms it. Both fail if it has fired.
	Extend  TrialOp = "extend"
	Confirm TrialOp = "confirm"
	// Revert puts back what was there before the given holder's trial, confirmed or not.
	Revert Op[string, Nothing] = "revert"
	// Remove takes away the tables, the undo and the boot rules of any holder whose name has the given prefix, and
	// returns what is left.
	Remove Op[string, Tenure] = "remove"

	// Suspend deletes the table if a MachineConfig loaded it, and leaves what loads it at boot.
	Suspend Op[Nothing, Nothing] = "suspend"
	// Muzzle keeps PoolUnit from running any command when it is stopped or reloaded, until HandBack or a boot.
	Muzzle Op[Nothing, Nothing] = "muzzle"
	// HandBack follows the removal of the MachineConfigs of a holder whose name has the given prefix. If the node then has
	// another's, its table takes the place of that holder's. If not, the unit stops without touching any table.
	// It returns a warning, or "".
	HandBack Op[string, string] = "handback"

	// Status returns whose rules the node has.
	Status Op[Nothing, Tenure] = "status"
	// List returns how nft lists the given rules, if any, and how it lists the live table.
	List Op[string, Listings] = "list"
	// Inspect returns the tables and the recorded drops.
	Inspect Op[Nothing, State] = "inspect"

	// Reboot has systemd reboot the node in a moment, unless it no longer has the given boot ID.
	Reboot Op[string, Nothing] = "reboot"
)

// The file and the unit of a MachineConfig. The distribution has its own under both names, which flush every table.
const (
	PoolRules = "/etc/sysconfig/nftables.conf"
	PoolUnit  = "nftables.service"
)

// HolderPrefix starts the name of an empty chain that marks the table as ours, and says whose. Being part of the
// table, the mark cannot outlive it and pass to rules that somebody else loads later.
const HolderPrefix = "held_by_"

// Unmarked stands for the holder of a table that has no mark.
const Unmarked = "(unmarked)"

const markLine = "add chain inet " + nftable.Table + " " + HolderPrefix

// Mark returns the text that marks the rules before it as a holder's.
func Mark(holder string) string {
	if holder == Unmarked {
		return ""
	}
	return "\n# Added by the rollout.\n" + markLine + holder + "\n"
}

// RevisionPrefix starts the name of a second empty chain, which says what revision of the policy the rules are of.
const RevisionPrefix = "revision_"

// MarkRevision returns the text that follows Mark. Revision 0 has none.
func MarkRevision(number int64) string {
	if number == 0 {
		return ""
	}
	return fmt.Sprintf("add chain inet %s %s%d\n", nftable.Table, RevisionPrefix, number)
}

// HolderOf returns whose mark the text of rules has, or "".
func HolderOf(rules string) string {
	_, rest, _ := strings.Cut(rules, "\n"+markLine)
	holder, _, _ := strings.Cut(rest, "\n")
	return holder
}

// Trial is the argument of a TrialOp.
type Trial struct {
	Rules string `json:"rules"`
	// Holder is the one whose mark the rules have, and By the person behind it.
	Holder string `json:"holder"`
	By     string `json:"by"`
	// Replaces is the holder of the table that the node is believed to have, or "" if it has none.
	Replaces  string        `json:"replaces"`
	UndoAfter time.Duration `json:"undoAfter"`
	// Persist has the rules loaded at every boot, once they are confirmed.
	Persist bool `json:"persist"`
	// KeepDrops carries the recorded drops over to the new rules.
	KeepDrops bool `json:"keepDrops,omitempty"`
}

// Tenure is whose rules a node has.
type Tenure struct {
	// Holder is that of the table, or Unmarked, or "" if there is no table.
	Holder string `json:"holder"`
	// BootRules is what the node will load at boot.
	BootRules string `json:"bootRules"`
	// BootFault says why the unit that loads the rules at boot is not as it was installed.
	BootFault string `json:"bootFault,omitempty"`
	// PoolUnitText is that of the unit which loads PoolRules, if those are what the node boots with.
	PoolUnitText string `json:"poolUnitText,omitempty"`
	// PoolRules is what PoolUnit will load at boot, if that has our table.
	PoolRules string `json:"poolRules,omitempty"`
	// Revision is that of the table, or 0.
	Revision int64 `json:"revision,omitempty"`
	// Interfaces names those that the node has.
	Interfaces []string `json:"interfaces,omitempty"`
	// PoolHolder is the holder of the table that PoolUnit will load at boot, or Unmarked, or "".
	PoolHolder string `json:"poolHolder,omitempty"`
	// Trying is the holder whose undo is armed, if any, and TriedBy the person behind it.
	Trying  string `json:"trying"`
	TriedBy string `json:"triedBy"`
}

// Persistent reports whether the table is back after a boot. Our own unit runs last.
func (t Tenure) Persistent() bool {
	return t.Holder != "" && t.Holder == cmp.Or(HolderOf(t.BootRules), t.PoolHolder)
}

// Busy returns an error if a rollout is under way. The armed undo is the lock, so it ends with the trial whatever
// becomes of the program that holds it.
func (t Tenure) Busy() error {
	if t.Trying == "" {
		return nil
	}
	return fmt.Errorf("the rollout %s of %s is under way: wait until it is confirmed or has undone itself",
		t.Trying, t.TriedBy)
}

// Listings is the result of List. Counters and recorded drops are left out of both.
type Listings struct {
	Rendered string `json:"rendered"`
	// Live is empty if the node has no such table.
	Live string `json:"live"`
	// Due is what Rendered would do, and Loaded what Live does.
	Due    nftable.Loaded `json:"due"`
	Loaded nftable.Loaded `json:"loaded"`
}

// State is a node's firewall at one moment.
type State struct {
	// Loaded is set when the table exists.
	Loaded bool `json:"loaded"`
	// Holder is whose mark the table has, if any.
	Holder   string `json:"holder,omitempty"`
	Revision int64  `json:"revision,omitempty"`
	// Recording is set when the table has the sets in which our rules record drops.
	Recording bool `json:"recording,omitempty"`
	// Foreign lists other programs' tables and base chains, sorted, as in "chain ip nat PREROUTING".
	Foreign []string `json:"foreign"`
	Drops   []Drop   `json:"drops"`
	// Full lists the classes whose sets have no room for new records.
	Full []nftable.Class `json:"full,omitempty"`
}

// Owner returns the table's holder as Tenure gives it.
func (s State) Owner() string {
	if !s.Loaded {
		return ""
	}
	return cmp.Or(s.Holder, Unmarked)
}

// Packets counts the recorded drops to a target, from any source: a pod's may have been translated on the way.
func (s State) Packets(target Target) (count uint64) {
	for _, drop := range s.Drops {
		if drop.Of(target) {
			count += drop.Packets
		}
	}
	return count
}

// DropKey identifies a record of dropped packets.
type DropKey struct {
	Class nftable.Class `json:"class"`
	// Protocol is the protocol's number.
	Protocol uint8      `json:"protocol"`
	Port     uint16     `json:"port"`
	Source   netip.Addr `json:"source"`
}

// Drop is a record of dropped packets.
type Drop struct {
	DropKey
	Packets uint64 `json:"packets"`
	// Left is how long the record stays without a further packet.
	Left time.Duration `json:"-"`
}

// Of reports whether the record is of new connections to a probe's target, from any source of its family.
func (k DropKey) Of(target Target) bool {
	return k.Is(target.Protocol, target.Address.Port()) && k.Source.Is4() == target.Address.Addr().Is4()
}

// Flow returns the record's protocol and port.
func (k DropKey) Flow() matrix.Flow {
	return matrix.Flow{Protocol: matrix.ProtocolOf(k.Protocol), Ports: matrix.Port(k.Port)}
}

// Is reports whether the record is of new connections to a port.
func (k DropKey) Is(protocol matrix.Protocol, port uint16) bool {
	return k.Class == nftable.Connection && k.Protocol == protocol.Number() && k.Port == port
}

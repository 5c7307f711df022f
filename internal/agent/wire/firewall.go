package wire

import (
	"net/netip"
	"time"

	"github.com/commatrix-tests/commatrix-tests/internal/recorder"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// The operations on a node's firewall. None touches a table but the firewall's own, nor that one unless it is marked
// as a suite run's.
const (
	// Check loads rules in an empty network namespace, and fires the undo once on a scratch table.
	Check Op[string, Nothing] = "check"
	// Load arms the undo, then loads rules.
	Load Op[Trial, Nothing] = "load"
	// Confirm disarms the undo, and fails if it has already fired.
	Confirm Op[Confirmation, Nothing] = "confirm"
	// List returns how nft lists the given rules and how it lists the live table.
	List Op[string, Listings] = "list"
	// Inspect returns the firewall's state.
	Inspect Op[Nothing, State] = "inspect"
	// Remove takes away the table, the undo and whatever makes the rules persist, and returns the state after that.
	Remove Op[Nothing, State] = "remove"
)

// HolderPrefix starts the name of an empty chain that marks the table as a suite run's, and says whose. Being part of
// the table, the mark cannot outlive it and pass to rules that an administrator loads later.
const HolderPrefix = "held_by_"

// Trial is the argument of Load.
type Trial struct {
	Rules     string        `json:"rules"`
	UndoAfter time.Duration `json:"undoAfter"`
}

// Confirmation is the argument of Confirm.
type Confirmation struct {
	Rules string `json:"rules"`
	// Persist has the rules loaded at every boot.
	Persist bool `json:"persist"`
}

// Listings is the result of List. Counters and recorded drops are left out of both.
type Listings struct {
	Rendered string `json:"rendered"`
	// Live is empty if the node has no such table.
	Live string `json:"live"`
}

// State is a node's firewall at one moment.
type State struct {
	// Loaded is set when the table exists.
	Loaded bool `json:"loaded"`
	// Holder is the run that loaded the table. It is empty if no run did.
	Holder string `json:"holder,omitempty"`
	// Foreign lists other programs' tables and base chains, sorted, as in "chain ip nat PREROUTING".
	Foreign []string `json:"foreign"`
	Drops   []Drop   `json:"drops"`
	// Full lists the classes whose sets have no room for new records.
	Full []recorder.Class `json:"full,omitempty"`
}

// DropKey identifies a record of dropped packets.
type DropKey struct {
	Class recorder.Class `json:"class"`
	// Protocol is the protocol's number.
	Protocol uint8      `json:"protocol"`
	Port     uint16     `json:"port"`
	Source   netip.Addr `json:"source"`
}

// Drop is a record of dropped packets.
type Drop struct {
	DropKey
	Packets uint64 `json:"packets"`
}

// Of reports whether the record is of new connections to a probe's target, from any source of its family.
func (k DropKey) Of(target Target) bool {
	return k.Is(target.Protocol, target.Address.Port()) && k.Source.Is4() == target.Address.Addr().Is4()
}

// Is reports whether the record is of new connections to a port.
func (k DropKey) Is(protocol matrix.Protocol, port uint16) bool {
	return k.Class == recorder.Connection && k.Protocol == protocol.Number() && k.Port == port
}

// Package derive works out a cluster's communication matrix from a snapshot of it. docs/derivation.md gives the rules.
package derive

import (
	"errors"
	"fmt"
	"slices"

	"github.com/commatrix-tests/commatrix-tests/pkg/cluster"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// Options adds to what the snapshot shows. The zero value is ready to use.
type Options struct {
	// CustomGroups take their nodes out of any pool or role. Each must match a node, and no node may match two.
	CustomGroups []CustomGroup
	// CustomEntries are added to the matrix.
	CustomEntries matrix.Matrix
	// Listeners holds the listening sockets of the nodes on which they were read, by node name.
	Listeners map[string][]Listener
}

// Listener is a listening socket on a node.
type Listener struct {
	Protocol matrix.Protocol
	Port     uint16
	Loopback bool
}

// Result is a derived matrix, with what it takes to check and to apply it.
type Result struct {
	// Matrix holds the flows of the groups that have nodes.
	Matrix matrix.Matrix
	// Standby holds the flows that an empty pool's first node would need. They make rules, and are not compared.
	Standby matrix.Matrix
	// Groups is sorted by name, and includes empty pools.
	Groups []Group
	// HostServices holds, by node name, the flows that must have a listener on that very node.
	HostServices map[string][]matrix.Flow
	// LeftOut holds the ports that were declared and take no traffic. Each reason's Detail says why.
	LeftOut matrix.Matrix
	// Networks gives the addresses of the flows' sources.
	Networks matrix.Networks
	// Warnings names whatever may make the matrix incomplete.
	Warnings []string
}

// Derive returns the matrix of a snapshot. A strange object gives a warning; an error means that the snapshot has no
// nodes or that the custom groups are wrong.
func Derive(snapshot *cluster.Snapshot, opts Options) (*Result, error) {
	if len(snapshot.Nodes) == 0 {
		return nil, errors.New("the cluster has no nodes, so there is no matrix to derive")
	}
	d := &deriver{
		snapshot: snapshot,
		claims:   map[claimKey]*claim{},
		placed:   map[placementKey][]string{},
		optional: map[workloadPort]bool{},
		result:   Result{HostServices: map[string][]matrix.Flow{}, Warnings: slices.Clone(snapshot.Warnings)},
	}
	if err := d.groupNodes(opts.CustomGroups); err != nil {
		return nil, err
	}
	d.indexPods()
	d.fromEndpointSlices()
	d.fromPods()
	d.fromServices()
	d.fromCatalog()
	d.fromCustomEntries(opts.CustomEntries)
	d.settle(opts.Listeners)

	slices.Sort(d.result.Warnings)
	d.result.Warnings = slices.Compact(d.result.Warnings)
	return &d.result, nil
}

// deriver holds one derivation's working state.
type deriver struct {
	snapshot *cluster.Snapshot
	// nodes also holds one imagined node for each empty pool.
	nodes      []*node
	nodeByName map[string]*node
	pods       []*pod
	podByName  map[string]*pod
	// placed remembers the groups that each set of scheduling constraints fits.
	placed map[placementKey][]string
	// optional holds the ports that only optional EndpointSlices name.
	optional map[workloadPort]bool
	claims   map[claimKey]*claim
	result   Result
}

func (d *deriver) warnf(format string, args ...any) {
	d.result.Warnings = append(d.result.Warnings, fmt.Sprintf(format, args...))
}

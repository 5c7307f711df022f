// Package adminpolicy limits pods to the ports of the matrix on each node group.
package adminpolicy

import (
	"errors"

	_ "sigs.k8s.io/network-policy-api/apis/v1alpha1"
	_ "sigs.k8s.io/network-policy-api/apis/v1alpha2"

	"github.com/commatrix-tests/commatrix-tests/internal/audit"
	"github.com/commatrix-tests/commatrix-tests/internal/target"
)

var errPending = errors.New("pending")

// Admin is the target.
type Admin struct{}

// Name implements target.Target.
func (Admin) Name() string { return "admin-network-policy" }

// Render implements target.Target.
func (Admin) Render(audit.Cluster, target.Options) (target.Rendering, error) {
	return target.Rendering{}, errPending
}

// Read implements target.Target.
func (Admin) Read([]target.Input, target.Options) (target.Rules, error) { return nil, errPending }

// ClusterWide is the target.
type ClusterWide struct{}

// Name implements target.Target.
func (ClusterWide) Name() string { return "cluster-network-policy" }

// Render implements target.Target.
func (ClusterWide) Render(audit.Cluster, target.Options) (target.Rendering, error) {
	return target.Rendering{}, errPending
}

// Read implements target.Target.
func (ClusterWide) Read([]target.Input, target.Options) (target.Rules, error) { return nil, errPending }

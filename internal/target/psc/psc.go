// Package psc audits the Private Service Connect path to a hosted control plane.
package psc

import (
	"errors"

	"github.com/commatrix-tests/commatrix-tests/internal/audit"
	"github.com/commatrix-tests/commatrix-tests/internal/target"
)

var errPending = errors.New("pending")

// Target is the target.
type Target struct{}

// Name implements target.Target.
func (Target) Name() string { return "psc" }

// Render implements target.Target.
func (Target) Render(audit.Cluster, target.Options) (target.Rendering, error) {
	return target.Rendering{}, errPending
}

// Read implements target.Target.
func (Target) Read([]target.Input, target.Options) (target.Rules, error) { return nil, errPending }

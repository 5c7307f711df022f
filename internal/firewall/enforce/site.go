// Package enforce brings a cluster's policy to its nodes, and holds them against it. The plugin and the controller both
// go this one way.
package enforce

import (
	"github.com/commatrix-tests/commatrix-tests/internal/judge/survey"
	"github.com/commatrix-tests/commatrix-tests/internal/node/agent/remote"
	"github.com/commatrix-tests/commatrix-tests/internal/node/debugpod"
	"github.com/commatrix-tests/commatrix-tests/internal/node/roster"
	"github.com/commatrix-tests/commatrix-tests/internal/openshift/mco"
	"github.com/commatrix-tests/commatrix-tests/internal/progress"
)

// Site is a cluster with a debug pod on each node that can have one.
type Site struct {
	Fleet    *debugpod.Fleet
	Agents   *remote.Agents
	Nodes    roster.Roster
	Report   *progress.Reporter
	Surveyor survey.Surveyor
	// Pools is nil on a cluster without a Machine Config Operator.
	Pools *mco.Operator
}

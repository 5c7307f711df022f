package openshift

import (
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
)

// The pools that every cluster has.
const (
	Master = "master"
	Worker = "worker"
)

// Roles each have a pool of their name, and a base MachineConfig, 00-ROLE, that names the operating system.
var Roles = []string{Master, Worker}

// PoolIs reports whether a pool has a condition, and it is true.
func PoolIs(pool mcfgv1.MachineConfigPool, kind mcfgv1.MachineConfigPoolConditionType) bool {
	return slices.ContainsFunc(pool.Status.Conditions, func(c mcfgv1.MachineConfigPoolCondition) bool {
		return c.Type == kind && c.Status == corev1.ConditionTrue
	})
}

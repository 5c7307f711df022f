// Package manifests holds the objects that the programs install or print.
package manifests

import "embed"

// CRD defines the FirewallPolicy.
//
//go:embed controller/commatrix.openshift.io_firewallpolicies.yaml
var CRD []byte

// Files holds the folders controller, controller-automatic and controller-monitoring, each with its kustomization.
//
//go:embed controller*/*.yaml
var Files embed.FS

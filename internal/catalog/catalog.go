// Package catalog holds what a cluster's API cannot show: the host's own services, ports that are declared but take no
// traffic, and sockets that come and go. The facts are in catalog.yaml.
package catalog

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/yaml"

	"github.com/commatrix-tests/commatrix-tests/pkg/cluster"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

//go:embed catalog.yaml
var source []byte

// Catalog is the parsed catalog.yaml.
type Catalog struct {
	Services []Entry `json:"services"`
	// Unreachable lists ports that an object declares although nothing outside the node can use them.
	Unreachable []Entry `json:"unreachable"`
	// SecurePorts gives, by container name, the port to which --bind-address applies without --secure-port.
	SecurePorts map[string]uint16 `json:"securePorts"`
	// Transient gives, by process name, why its sockets have no fixed port.
	Transient map[string]string `json:"transient"`
}

// Entry is a set of ports, with the condition under which it holds.
type Entry struct {
	Name  string    `json:"name"`
	Why   string    `json:"why"`
	Ports []Ports   `json:"ports"`
	When  Condition `json:"when"`
	// Optional is set when a cluster works without the service.
	Optional bool `json:"optional"`
	// Unseen is set when ss need not show a socket for it.
	Unseen bool `json:"unseen"`
	// PortFlag names the flag of the workload that moves its port.
	PortFlag string `json:"portFlag"`
	// KubeletPort takes the port from the node's status, where it is given.
	KubeletPort bool `json:"kubeletPort"`
}

// Condition holds when all of its fields that are set hold.
type Condition struct {
	Distributions []cluster.Distribution `json:"distributions"`
	Platforms     []string               `json:"platforms"`
	Topology      cluster.Topology       `json:"topology"`
	NetworkType   string                 `json:"networkType"`
	Since         string                 `json:"since"`
	IPv6          bool                   `json:"ipv6"`
	IPsec         bool                   `json:"ipsec"`
	// Roles limits the entry to nodes that have one of them.
	Roles []string `json:"roles"`
	// Workload, a pattern for "namespace/name", limits the entry to wherever a host-network pod of that name counts.
	Workload string `json:"workload"`
	// Service, a pattern for "namespace/name", limits an unreachable entry to that Service's endpoints on nodes.
	Service string `json:"service"`
}

// Ports is a flow written as "tcp/22".
type Ports struct{ matrix.Flow }

// UnmarshalJSON reads the text form.
func (p *Ports) UnmarshalJSON(data []byte) (err error) {
	var text string
	if err = json.Unmarshal(data, &text); err == nil {
		p.Flow, err = matrix.ParseFlow(text)
	}
	return err
}

// Get returns the catalog. Callers must not change it.
var Get = sync.OnceValue(func() *Catalog {
	var c Catalog
	if err := yaml.UnmarshalStrict(source, &c); err != nil {
		panic(fmt.Sprintf("the embedded catalog.yaml is wrong: %v", err))
	}
	return &c
})

// HoldsOn reports whether the cluster-wide part of the condition holds. A release that is not known is the newest.
func (c Condition) HoldsOn(p cluster.Profile) bool {
	release, err := version.ParseGeneric(p.Release)
	switch {
	case len(c.Distributions) > 0 && !slices.Contains(c.Distributions, p.Distribution),
		len(c.Platforms) > 0 && !slices.Contains(c.Platforms, p.Platform),
		c.Topology != "" && c.Topology != p.Topology,
		// Where the network type could not be read, keeping its ports open is the safe guess.
		c.NetworkType != "" && p.NetworkType != "" && c.NetworkType != p.NetworkType,
		c.Since != "" && err == nil && release.LessThan(version.MustParseGeneric(c.Since)),
		c.IPv6 && !p.IPv6,
		c.IPsec && !p.IPsec:
		return false
	}
	return true
}

// HoldsForRoles reports whether a node with these roles is meant.
func (c Condition) HoldsForRoles(roles []string) bool {
	meant := func(role string) bool { return slices.Contains(c.Roles, role) }
	return len(c.Roles) == 0 || slices.ContainsFunc(roles, meant)
}

// HoldsForWorkload reports whether the condition names this workload.
func (c Condition) HoldsForWorkload(namespace, name string) bool {
	return matches(c.Workload, namespace, name)
}

// HoldsForService reports whether the condition names this Service.
func (c Condition) HoldsForService(namespace, name string) bool {
	return matches(c.Service, namespace, name)
}

func matches(pattern, namespace, name string) bool {
	matched, err := path.Match(pattern, namespace+"/"+name)
	return matched && err == nil
}

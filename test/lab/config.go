package lab

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// The Kubernetes versions that the lab can run. An upgrade leads from the first to the second.
const (
	OldVersion = "1.33.4"
	NewVersion = "1.34.3"
)

// The flavours of a lab. OpenShift is Kubeadm with OpenShift's API, and stand-ins for two of its operators.
const (
	Kubeadm   = "kubeadm"
	OpenShift = "openshift"
)

// Config is the shape of a lab.
type Config struct {
	Flavour   string `json:"flavour"`
	Nodes     int    `json:"nodes"`
	Version   string `json:"version"`
	ProxyMode string `json:"proxyMode"`
	DualStack bool   `json:"dualStack"`
	// Filter is "aws" for a copy of that platform's security groups between the nodes, or empty.
	Filter string `json:"filter,omitempty"`
	// APIPort is the relay's port on the machine's loopback. Zero picks a free one.
	APIPort int `json:"apiPort"`
}

// Validate reports every setting that is wrong, by the name of its flag.
func (c Config) Validate() error {
	errs := []error{
		oneOf("--flavour", c.Flavour, Kubeadm, OpenShift),
		oneOf("--nodes", c.Nodes, 1, 3),
		validateVersion(c.Version),
		oneOf("--proxy-mode", c.ProxyMode, "iptables", "nftables"),
	}
	if c.Filter != "" {
		errs = append(errs, oneOf("--filter", c.Filter, "aws"))
	}
	if c.APIPort < 0 || c.APIPort > math.MaxUint16 {
		errs = append(errs, fmt.Errorf("--api-port: %d is not a port", c.APIPort))
	}
	return errors.Join(errs...)
}

func validateVersion(version string) error {
	return oneOf("--version", version, OldVersion, NewVersion)
}

func oneOf[T comparable](what string, value T, allowed ...T) error {
	if slices.Contains(allowed, value) {
		return nil
	}
	return fmt.Errorf("%s: %#v is not one of %v", what, value, allowed)
}

// Package machineconfig wraps a group's nftables rules for OpenShift's Machine Config Operator. The object's name, the
// file and the unit are those of openshift-kni/commatrix, so that applying ours replaces theirs in place.
package machineconfig

import (
	"bytes"
	_ "embed"
	"encoding/base64"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/commatrix-tests/commatrix-tests/internal/node/agent/wire"
)

const (
	// NamePrefix and a pool's name make the name of its MachineConfig.
	NamePrefix = "98-nftables-commatrix-"
	// RoleLabel joins a MachineConfig to a pool.
	RoleLabel = "machineconfiguration.openshift.io/role"

	// A cluster takes older Ignition but not newer, so one old version serves every release. This version of Butane's
	// language translates to it.
	ignitionVersion = "3.2.0"
	butaneVersion   = "4.13.0"
)

var (
	// Unit is the text of the unit that loads the rules.
	//
	//go:embed nftables.service
	Unit string
	//go:embed node-disruption-policy.yaml
	disruptionPolicy string
)

// MachineConfig returns, as YAML, the object that puts exactly rules on the nodes of the pool group and loads them.
func MachineConfig(group, rules string) ([]byte, error) {
	meta, err := metadataFor(group)
	if err != nil {
		return nil, err
	}
	object := machineConfig{APIVersion: "machineconfiguration.openshift.io/v1", Kind: "MachineConfig", Metadata: meta}
	object.Spec.Config.Ignition.Version = ignitionVersion
	object.Spec.Config.Payload = payloadOf(contents{
		Source: "data:;base64," + base64.StdEncoding.EncodeToString([]byte(rules)),
		// Ignition merges field by field: left out, it would be inherited from a gzipped file of the worker pool.
		Compression: new(""),
	})
	return marshal(object)
}

// Butane returns the source from which the butane program makes the same object as MachineConfig.
func Butane(group, rules string) ([]byte, error) {
	meta, err := metadataFor(group)
	if err != nil {
		return nil, err
	}
	inline := &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.LiteralStyle, Value: rules}
	if strings.TrimLeft(rules, " \t\n") != rules { // the library writes such a block in a way that it cannot read
		inline.Style = yaml.DoubleQuotedStyle
	}
	return marshal(butane{
		Variant: "openshift", Version: butaneVersion, Metadata: meta, Payload: payloadOf(contents{Inline: inline}),
	})
}

// DisruptionPolicy returns the merge patch of MachineConfiguration "cluster" under which neither reboots a node.
func DisruptionPolicy() []byte { return []byte(disruptionPolicy) }

func metadataFor(group string) (metadata, error) {
	name := NamePrefix + group
	if len(validation.IsDNS1123Subdomain(name)) > 0 || len(validation.IsValidLabelValue(group)) > 0 {
		return metadata{}, fmt.Errorf("group %q cannot name a MachineConfig and its pool: use at most %d lower-case "+
			`letters, digits, "-" and ".", with a letter or digit at each end`, group, validation.LabelValueMaxLength)
	}
	return metadata{Name: name, Labels: map[string]string{RoleLabel: group}}, nil
}

func payloadOf(rules contents) payload {
	var p payload
	p.Storage.Files = []file{{Path: wire.PoolRules, Mode: 0o600, Overwrite: true, Contents: rules}}
	p.Systemd.Units = []unit{{Name: wire.PoolUnit, Enabled: true, Contents: Unit}}
	return p
}

func marshal[T machineConfig | butane](document T) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(document); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return out.Bytes(), err
}

package output

import (
	"github.com/commatrix-tests/commatrix-tests/internal/openshift/machineconfig"
	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
	"github.com/commatrix-tests/commatrix-tests/pkg/ruleset"
)

// Wrapping is a way to carry one group's rules to its nodes. All hold the same text.
type Wrapping func(group, rules string) (File, error)

// NFT is the rules as they are.
func NFT(group, rules string) (File, error) {
	return File{Name: matrixStem + "-" + group + ".nft", Content: []byte(rules)}, nil
}

// MachineConfig is the rules in the object that OpenShift rolls out to a pool.
func MachineConfig(group, rules string) (File, error) {
	content, err := machineconfig.MachineConfig(group, rules)
	return File{Name: "mc-" + group + ".yaml", Content: content}, err
}

// Butane is the source of such an object.
func Butane(group, rules string) (File, error) {
	content, err := machineconfig.Butane(group, rules)
	return File{Name: "butane-" + group + ".yaml", Content: content}, err
}

// DisruptionPolicy is the patch under which a MachineConfig's rules load without a reboot.
func DisruptionPolicy() File {
	return File{Name: "node-disruption-policy.yaml", Content: machineconfig.DisruptionPolicy()}
}

// Firewall returns the rules of each group, empty pools included.
func Firewall(result *derive.Result, wrap Wrapping, opts ruleset.Options) ([]File, error) {
	var files []File
	all := result.Matrix.Union(result.Standby)
	for _, group := range result.Groups {
		rules, err := ruleset.Render(all, group.Name, opts)
		if err != nil {
			return nil, err
		}
		file, err := wrap(group.Name, rules)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

package mco

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	operatorv1 "github.com/openshift/api/operator/v1"
)

type (
	policy = operatorv1.NodeDisruptionPolicyClusterStatus
	action = operatorv1.NodeDisruptionPolicyStatusAction
)

var (
	none   = []action{{Type: operatorv1.NoneStatusAction}}
	reboot = []action{{Type: operatorv1.RebootStatusAction}}
)

// withDefaults merges the user's policy over those of the real operator's defaults that need no CRI-O.
func withDefaults(spec operatorv1.NodeDisruptionPolicyConfig) policy {
	merged := policy{
		Files: []operatorv1.NodeDisruptionPolicyStatusFile{
			{Path: "/var/lib/kubelet/config.json", Actions: none}, {Path: "/etc/nmstate/openshift", Actions: none},
		},
		SSHKey: operatorv1.NodeDisruptionPolicyStatusSSHKey{Actions: none},
	}
	for _, file := range spec.Files {
		overridden := func(f operatorv1.NodeDisruptionPolicyStatusFile) bool { return f.Path == file.Path }
		merged.Files = append(slices.DeleteFunc(merged.Files, overridden),
			operatorv1.NodeDisruptionPolicyStatusFile{Path: file.Path, Actions: statusActions(file.Actions)})
	}
	for _, unit := range spec.Units {
		merged.Units = append(merged.Units,
			operatorv1.NodeDisruptionPolicyStatusUnit{Name: unit.Name, Actions: statusActions(unit.Actions)})
	}
	if len(spec.SSHKey.Actions) > 0 {
		merged.SSHKey.Actions = statusActions(spec.SSHKey.Actions)
	}
	return merged
}

func statusActions(spec []operatorv1.NodeDisruptionPolicySpecAction) []action {
	actions := make([]action, len(spec))
	for i, a := range spec {
		actions[i] = action{
			Type: operatorv1.NodeDisruptionPolicyStatusActionType(a.Type), Reload: a.Reload, Restart: a.Restart,
		}
	}
	return actions
}

// plan returns what a node must do after going from one config to another: a reboot alone, or the actions of each
// changed file and then of each changed unit, repeats included. A removal is a change like any other.
func plan(p policy, from, to config) []action {
	if !reflect.DeepEqual(from.system, to.system) {
		return reboot
	}
	var actions []action
	for _, path := range changed(from.files, to.files) {
		actions = append(actions, fileActions(p, path)...)
	}
	for _, name := range changed(from.units, to.units) {
		actions = append(actions, unitActions(p, name)...)
	}
	if !reflect.DeepEqual(from.passwd, to.passwd) {
		actions = append(actions, p.SSHKey.Actions...)
	}
	if has(actions, operatorv1.RebootStatusAction) {
		return reboot
	}
	return slices.DeleteFunc(actions, func(a action) bool { return a.Type == operatorv1.NoneStatusAction })
}

// fileActions takes the entry for the file itself, or else for the nearest directory above it.
func fileActions(p policy, path string) []action {
	actions, longest := reboot, 0
	for _, entry := range p.Files {
		if len(entry.Path) > longest && strings.HasPrefix(path+"/", strings.TrimSuffix(entry.Path, "/")+"/") {
			actions, longest = entry.Actions, len(entry.Path)
		}
	}
	return actions
}

func unitActions(p policy, name string) []action {
	for _, entry := range p.Units {
		if string(entry.Name) == name {
			return entry.Actions
		}
	}
	return reboot
}

func has(actions []action, kind operatorv1.NodeDisruptionPolicyStatusActionType) bool {
	return slices.ContainsFunc(actions, func(a action) bool { return a.Type == kind })
}

// systemctlArgs returns nil for an action that is not systemd's to carry out.
func systemctlArgs(a action) []string {
	switch a.Type {
	case operatorv1.ReloadStatusAction:
		return []string{"reload", string(a.Reload.ServiceName)}
	case operatorv1.RestartStatusAction:
		return []string{"restart", string(a.Restart.ServiceName)}
	case operatorv1.DaemonReloadStatusAction:
		return []string{"daemon-reload"}
	}
	return nil
}

// changed returns, sorted, the keys that were added, removed or given another value.
func changed[T any](from, to map[string]T) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(from)), maps.Keys(to))
	slices.Sort(keys)
	return slices.DeleteFunc(slices.Compact(keys), func(key string) bool {
		old, was := from[key]
		now, is := to[key]
		return was == is && reflect.DeepEqual(old, now)
	})
}

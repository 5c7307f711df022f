package mco

import (
	"strings"
	"testing"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	operatorv1 "github.com/openshift/api/operator/v1"
	"sigs.k8s.io/yaml"
)

const syntheticPolicy = `
files:
- {path: /etc/a, actions: [{type: DaemonReload}, {type: Restart, restart: {serviceName: a.service}}]}
- {path: /etc/dir/quiet, actions: [{type: None}]}
- {path: /etc/dir, actions: [{type: Drain}]}
- {path: /etc/loud, actions: [{type: Reboot}]}
- {path: /var/lib/kubelet/config.json, actions: [{type: DaemonReload}]}
units:
- {name: a.service, actions: [{type: Reload, reload: {serviceName: a.service}}, {type: DaemonReload}]}
`

// configOf returns a config with these files and units.
func configOf(names ...string) config {
	c := config{files: map[string]file{}, units: map[string]igntypes.Unit{}}
	for _, name := range names {
		if strings.HasPrefix(name, "/") {
			c.files[name] = file{mode: defaultMode}
		} else {
			c.units[name] = igntypes.Unit{Name: name}
		}
	}
	return c
}

func TestPlan(t *testing.T) {
	var spec operatorv1.NodeDisruptionPolicyConfig
	if err := yaml.UnmarshalStrict([]byte(syntheticPolicy), &spec); err != nil {
		t.Fatal(err)
	}
	const inOrder = "daemon-reload, restart a.service, reload a.service, daemon-reload"
	for name, test := range map[string]struct {
		from, to config
		want     string
	}{
		"no change":                {configOf("/etc/b", "b.service"), configOf("/etc/b", "b.service"), ""},
		"in order, with repeats":   {configOf(), configOf("/etc/a", "a.service"), inOrder},
		"on removal too":           {configOf("/etc/a", "a.service"), configOf(), inOrder},
		"an edit":                  {configOf("/etc/dir/x"), config{files: map[string]file{"/etc/dir/x": {}}}, "Drain"},
		"a file with no entry":     {configOf(), configOf("/etc/a", "/etc/b"), "Reboot"},
		"a unit with no entry":     {configOf("b.service"), configOf("/etc/a"), "Reboot"},
		"Reboot stands alone":      {configOf(), configOf("/etc/a", "/etc/loud"), "Reboot"},
		"the nearest entry":        {configOf(), configOf("/etc/dir/quiet"), ""},
		"None silences no other":   {configOf(), configOf("/etc/dir/quiet", "/etc/dir/x"), "Drain"},
		"a prefix is no directory": {configOf(), configOf("/etc/directory"), "Reboot"},
		"a default":                {configOf(), configOf("/etc/nmstate/openshift/x"), ""},
		"a default overridden":     {configOf(), configOf("/var/lib/kubelet/config.json"), "daemon-reload"},
		"another system":           {configOf(), config{system: mcfgv1.MachineConfigSpec{OSImageURL: "new"}}, "Reboot"},
	} {
		var steps []string
		for _, a := range plan(withDefaults(spec), test.from, test.to) {
			if args := systemctlArgs(a); args != nil {
				steps = append(steps, strings.Join(args, " "))
			} else {
				steps = append(steps, string(a.Type))
			}
		}
		if got := strings.Join(steps, ", "); got != test.want {
			t.Errorf("%s: the plan is %q, want %q", name, got, test.want)
		}
	}
}

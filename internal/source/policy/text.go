package policy

import (
	"cmp"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"io"
	"strings"
	"text/template"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/commatrix-tests/commatrix-tests/pkg/api/v1alpha1"
)

//go:embed policy.yaml.tmpl
var commented string

// Write writes a policy with comments that say what can be changed.
func Write(w io.Writer, spec v1alpha1.Spec) error {
	// field leaves quoting to the library, so that nobody's text becomes a key.
	field := func(key string, value any) (string, error) {
		text, err := yaml.Marshal(map[string]any{key: value})
		return strings.ReplaceAll(strings.TrimSuffix(string(text), "\n"), "\n", "\n  "), err
	}
	spec = withDefaults(spec)
	return template.Must(template.New("").Funcs(template.FuncMap{"field": field}).Parse(commented)).Execute(w, spec)
}

// Changes returns what one spec has and another lacks, each line behind "-" or "+".
func Changes(from, to v1alpha1.Spec) (changes []string) {
	before, after := Lines(from), Lines(to)
	for _, side := range []struct {
		sign   string
		own    []string
		others sets.Set[string]
	}{{"- ", before, sets.New(after...)}, {"+ ", after, sets.New(before...)}} {
		for _, line := range side.own {
			if !side.others.Has(line) {
				changes = append(changes, side.sign+line)
			}
		}
	}
	return changes
}

// Lines returns each decision of a spec in a few words.
func Lines(spec v1alpha1.Spec) (all []string) {
	add := func(label string, values ...string) {
		if text := strings.Join(values, ", "); text != "" && text != "false" {
			all = append(all, label+" "+text)
		}
	}
	add("mode", string(spec.Mode))
	for _, group := range spec.Groups {
		add("group "+group.Name+" of the nodes with", group.NodeSelector)
		add("group "+group.Name+" in mode", string(group.Mode))
	}
	for _, row := range spec.Rows {
		all = append(all, describe(row))
	}
	for _, allowance := range cmp.Or(spec.Ceiling, &v1alpha1.Ceiling{}).Allow {
		for _, port := range allowance.Ports {
			add("ceiling: "+allowance.Namespace+" may open", port)
		}
	}
	add("restrictSources", fmt.Sprint(spec.RestrictSources))
	add("guardNAT", fmt.Sprint(spec.GuardNAT))
	add("logRate", spec.LogRate)
	add("forRelease", spec.ForRelease)
	if spec.Matrix != "" {
		add("matrix", fmt.Sprintf("with the SHA-256 %.6x", sha256.Sum256([]byte(spec.Matrix))))
	}
	add("persistWith", spec.Rollout.PersistWith)
	add("watchFor", string(spec.Rollout.WatchFor))
	add("confirmWithin", string(spec.Rollout.ConfirmWithin))
	add("stallAfter", string(spec.Rollout.StallAfter))
	add("reconcile", string(spec.Reconcile))
	return all
}

// describe returns a row as in "allow tcp/22 from 192.0.2.10 on group worker".
func describe(stated v1alpha1.Row) string {
	row, _, _ := parseRow(stated)
	text := fmt.Sprint(row.Action(), " ", row.Flow)
	for _, part := range [][2]string{
		{" from ", row.Sources().String()}, {" by ", row.Interfaces.String()}, {" on group ", row.Group},
		{" on role ", row.Role}, {" on nodes with ", stated.NodeSelector}, {" until ", stated.Expires},
	} {
		if part[1] != "" {
			text += part[0] + part[1]
		}
	}
	if why := cmp.Or(stated.Reason, stated.File); why != "" {
		text += fmt.Sprintf(" (%q)", why)
	}
	return text
}

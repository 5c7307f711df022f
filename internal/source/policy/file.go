package policy

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/version"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/commatrix-tests/commatrix-tests/internal/plaintext"
	"github.com/commatrix-tests/commatrix-tests/internal/source/dump"
	"github.com/commatrix-tests/commatrix-tests/pkg/api/v1alpha1"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrixfile"
	"github.com/commatrix-tests/commatrix-tests/pkg/ruleset"
)

const (
	// maxFile is more than the API server stores.
	maxFile = 4 << 20
	// MinConfirmWithin leaves room for the probes that come before a confirmation.
	MinConfirmWithin = 10 * time.Second
)

// ReadFile reads a FirewallPolicy in YAML or JSON. A key that is not known is an error.
func ReadFile(path string) (*v1alpha1.Spec, error) {
	text, err := plaintext.ReadFile(path, maxFile)
	if err != nil {
		return nil, err
	}
	spec, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, plaintext.Explain(err, text))
	}
	return spec, nil
}

func parse(text string) (*v1alpha1.Spec, error) {
	var documents [][]byte
	for reader := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text))); ; {
		document, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err == nil {
			document, err = yaml.YAMLToJSONStrict(document)
		}
		if err != nil {
			return nil, fmt.Errorf("this is not valid YAML: %s%s", strings.TrimPrefix(err.Error(), "yaml: "),
				plaintext.YAMLHint(text))
		} else if string(document) != "null" {
			documents = append(documents, document)
		}
	}
	if len(documents) == 0 {
		return nil, errors.New(`the file is empty: "oc commatrix policy init" writes a policy`)
	} else if len(documents) > 1 {
		return nil, fmt.Errorf("the file has %d documents, and a policy is one: keep only the FirewallPolicy", len(documents))
	}
	var object v1alpha1.FirewallPolicy
	unknown, err := strictjson.UnmarshalStrict(documents[0], &object)
	switch {
	case object.Kind != v1alpha1.Kind || object.APIVersion != v1alpha1.GroupVersion.String():
		return nil, fmt.Errorf(`this is no %s of %s: "oc commatrix policy init" writes one`,
			v1alpha1.Kind, v1alpha1.GroupVersion)
	case err != nil: // which the dumps' decoder says in a user's words
		return nil, cmp.Or(dump.UnmarshalExact(documents[0], &object), err)
	case len(unknown) > 0:
		return nil, fmt.Errorf("%w: correct or remove it", errors.Join(unknown...))
	case object.Name != v1alpha1.Name:
		return nil, fmt.Errorf("metadata.name: a cluster has one policy, which is named %q", v1alpha1.Name)
	}
	return &object.Spec, errors.Join(refuseBlanks(documents[0]), Validate(object.Spec))
}

// refuseBlanks finds a key that narrows a row and has no value, as when a template's variable was not set or a list's
// items were commented out. It would read as absent, and the row would hold more widely than was meant.
func refuseBlanks(document []byte) (err error) {
	var object struct {
		Spec struct{ Rows []map[string]json.RawMessage }
	}
	_ = json.Unmarshal(document, &object) // it has been decoded strictly
	for i, row := range object.Spec.Rows {
		for _, key := range []string{"group", "role", "nodeSelector", "sources", "interfaces", "expires"} {
			if string(row[key]) == "null" {
				err = errors.Join(err, fmt.Errorf("spec.rows[%d].%s has no value: give it one, or remove the key if the "+
					"row is to have no such limit", i, key))
			}
		}
	}
	return err
}

var (
	groupName        = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,252}$`)
	namespacePattern = regexp.MustCompile(`^[a-z0-9*-]{1,63}$`)
)

// Validate names every field that is wrong. It knows more than the schema can.
func Validate(spec v1alpha1.Spec) (err error) {
	blame := func(cause error, field string, args ...any) {
		if cause != nil {
			err = errors.Join(err, fmt.Errorf("spec.%s: %w", fmt.Sprintf(field, args...), cause))
		}
	}
	unless := func(valid bool, format string, args ...any) error {
		if valid {
			return nil
		}
		return fmt.Errorf(format, args...)
	}
	blame(oneOf(spec.Mode, v1alpha1.Enforce, v1alpha1.Audit), "mode")
	blame(oneOf(spec.Reconcile, v1alpha1.Manual, v1alpha1.Automatic), "reconcile")
	blame(oneOf(spec.Rollout.PersistWith, "auto", "machineconfig", "systemd"), "rollout.persistWith")
	blame(ruleset.Options{LogRate: spec.LogRate}.Validate(), "logRate")
	_, cause := version.ParseGeneric(cmp.Or(spec.ForRelease, "1.0"))
	blame(unless(cause == nil, "%q is not a release such as 4.22", spec.ForRelease), "forRelease")
	_, cause = Pinned(spec)
	blame(cause, "matrix")
	for _, d := range []struct {
		field string
		text  v1alpha1.Duration
		least time.Duration
	}{
		{"watchFor", spec.Rollout.WatchFor, 0}, {"confirmWithin", spec.Rollout.ConfirmWithin, MinConfirmWithin},
		{"stallAfter", spec.Rollout.StallAfter, 1},
	} {
		value, cause := time.ParseDuration(string(d.text))
		blame(unless(d.text == "" || cause == nil && value >= d.least, "%q is not a duration of %s or more", d.text, d.least),
			"rollout.%s", d.field)
	}
	for i, group := range spec.Groups {
		first := slices.IndexFunc(spec.Groups, func(g v1alpha1.Group) bool { return g.Name == group.Name })
		blame(unless(groupName.MatchString(group.Name), "%q is not a name in lower case", group.Name), "groups[%d].name", i)
		blame(unless(first == i, "%q is that of groups[%d] too", group.Name, first), "groups[%d].name", i)
		blame(oneOf(group.Mode, v1alpha1.Enforce, v1alpha1.Audit), "groups[%d].mode", i)
		_, cause := selectorsOf(group)
		blame(cause, "groups[%d].nodeSelector", i)
	}
	for i, row := range spec.Rows {
		if _, _, cause := parseRow(row); cause != nil {
			err = errors.Join(err, fmt.Errorf("spec.rows[%d].%w", i, cause))
		}
	}
	for i, allowance := range cmp.Or(spec.Ceiling, &v1alpha1.Ceiling{}).Allow {
		blame(unless(namespacePattern.MatchString(allowance.Namespace), "%q is no namespace, nor a pattern such as team-*",
			allowance.Namespace), "ceiling.allow[%d].namespace", i)
		for _, port := range allowance.Ports {
			_, cause := matrix.ParseFlow(port)
			blame(cause, "ceiling.allow[%d].ports", i)
		}
	}
	return err
}

func oneOf[T ~string](value T, choices ...T) error {
	if value != "" && !slices.Contains(choices, value) {
		return fmt.Errorf("%q is not one of %q", value, choices)
	}
	return nil
}

// Pinned returns the matrix that takes the place of the derived one, or nil.
func Pinned(spec v1alpha1.Spec) (*matrix.Matrix, error) {
	if spec.Matrix == "" {
		return nil, nil
	}
	m, err := matrixfile.Read(strings.NewReader(spec.Matrix), "the policy's matrix", matrixfile.ReadOptions{})
	return &m, err
}

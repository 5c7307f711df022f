package dump

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
)

// record writes down a walk, with the objects as they decode.
type record struct {
	mu                       sync.Mutex
	objects, lists, problems []string
}

func (r *record) note(to *[]string, text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*to = append(*to, text)
	slices.Sort(*to)
}

func (r *record) Object(o Object) {
	var decoded struct {
		Metadata struct{ Name string }
		Spec     struct{ Port int }
	}
	if problem, is := errors.AsType[Problem](o.Decode(&decoded)); is {
		r.Problem(problem)
		return
	}
	r.note(&r.objects, o.Kind+"/"+decoded.Metadata.Name)
}

func (r *record) List(l List) { r.note(&r.lists, l.Kind+"List") }

func (r *record) Problem(p Problem) {
	p.File = filepath.Base(p.File)
	r.note(&r.problems, p.Error())
}

func (r *record) found() string { return strings.Join(r.objects, " ") }

func write(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func walked(t testing.TB, path string) *record {
	t.Helper()
	var r record
	must(t, Walk(t.Context(), path, &r))
	return &r
}

func utf16LE(text string) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + text)) {
		encoded = append(encoded, byte(unit), byte(unit>>8))
	}
	return string(encoded)
}

const (
	jsonA    = `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a", "annotations": {"x": "}]\\\"{"}}}`
	jsonB    = `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "b"}}`
	yamlA    = "apiVersion: v1\nkind: Node\nmetadata:\n  name: a\n"
	yamlB    = "apiVersion: v1\nkind: Node\nmetadata:\n  name: b\n"
	itemA    = "- apiVersion: v1\n  kind: Node\n  metadata:\n    name: a\n"
	itemB    = "- apiVersion: v1\n  kind: Node\n  metadata:\n    name: b\n"
	yamlList = "apiVersion: v1\nitems:\n" + itemA + itemB + "kind: List\n"
	logs     = "==== START logs for container c of pod n/p ====\n" + jsonB + "\n" +
		"==== END logs for container other of pod n/p ====\n---\nkind: Node\n" +
		"\xff[==== END logs for container c of pod n/p ====\n"
)

// forms all hold the nodes a and b, and nothing else.
var forms = map[string]string{
	"JSON values":        jsonA + jsonB,
	"JSON List":          `{"apiVersion":"v1","items":[` + jsonA + ",\n" + jsonB + `],"kind":"List","metadata":{"n":1}}`,
	"JSON array":         "[\n" + jsonA + "," + jsonB + "]",
	"typed list":         `{"kind":"NodeList","items":[{"metadata":{"name":"a"}},{"metadata":{"name":"b"}}]}`,
	"typed, kind last":   `{"items":[{"metadata":{"name":"a"}},{"metadata":{"name":"b"}}],"kind":"NodeList"}`,
	"a List in a List":   `{"items":[{"items":[{"metadata":{"name":"a"}}],"kind":"NodeList"},` + jsonB + "]}",
	"null items":         `{"kind":"PodList","items":null}` + jsonA + jsonB,
	"YAML documents":     "# saved\n---\n" + yamlA + "...\n--- # next\n\n---\n" + yamlB + "---",
	"YAML with no ---":   yamlA + yamlB,
	"joined, kind first": "kind: Node\nmetadata:\n  name: a\nkind: Node\nmetadata:\n  name: b\n",
	"YAML List":          yamlList,
	"YAML Lists, joined": strings.Replace(yamlList, itemB, "", 1) + strings.Replace(yamlList, itemA, "", 1),
	"YAML sequence":      itemA + itemB,
	"YAML typed list":    "apiVersion: v1\nitems:\n- metadata:\n    name: a\n- metadata:\n    name: b\nkind: NodeList\n",
	"indented items": "kind: NodeList\nitems: # two\n\n  -\n    metadata:\n      name: 'a'\n" +
		"# b\n  - {metadata: {name: b}}\n",
	"indented document": "  kind: Node\n  metadata:\n    name: a\n---\n" + yamlB,
	"flow style": "---\n{\n  kind: \"NodeList\", # it's [\n" +
		"  items: [{metadata: {name: a}}, {metadata: {name: b},}],\n}\n",
	"anchors": "items:\n- &n\n  kind: Node\n  metadata: {name: a}\n" +
		"- <<: *n\n  metadata: {name: b}\nkind: List\n",
	"a later anchor":     "items:\n" + itemA + "- kind: &k Node\n  metadata: {name: b, labels: {k: *k}}\nkind: List\n",
	"a script":           yamlA + "script: |\n  items:\n  - a && b 2>&1 *\n  ---\n  apiVersion: x\n---\n" + yamlB,
	"managed fields":     "kind: Node\nmetadata:\n  managedFields:\n  - manager: m\n    name: x\n  name: a\n---\n" + yamlB,
	"JSON and logs":      jsonA + "\n" + logs + logs + jsonB + "\nCluster info dumped to standard output\n",
	"YAML and logs":      yamlA + logs + "---\n" + yamlB,
	"a warning first":    "Warning: v1 Endpoints is deprecated\n" + jsonA + jsonB,
	"marks of two files": "\uFEFF" + jsonA + "\n\uFEFF" + jsonB,
	"PowerShell":         utf16LE(strings.ReplaceAll(yamlList, "\n", "\r\n")),
	"a stray byte":       yamlA + "  annotations: {a: caf\xe9}\n---\n" + yamlB,
	"a long line":        strings.Replace(jsonA, "}]", strings.Repeat(`\\\"`, 50_000), 1) + jsonB,
}

func TestEveryFormGivesTheSameObjects(t *testing.T) {
	for name, text := range forms {
		if r := walked(t, write(t, t.TempDir(), "saved", text)); r.found() != "Node/a Node/b" || r.problems != nil {
			t.Errorf("%s: got %q, %q", name, r.found(), r.problems)
		}
	}
}

func TestATextInMemoryGivesWhatItsFileGives(t *testing.T) {
	for name, text := range forms {
		var r record
		objects, err := Objects("f", text)
		for _, o := range objects {
			r.Object(o)
		}
		if r.found() != "Node/a Node/b" || err != nil || r.problems != nil {
			t.Errorf("%s: got %q, %v, %q", name, r.found(), err, r.problems)
		}
	}
}

func TestAnEmptyListNamesItsKind(t *testing.T) {
	r := walked(t, write(t, t.TempDir(), "f", "items: []\nkind: PodList\n---\n"+`{"kind":"ServiceList","items":[]}`))
	if diff := cmp.Diff([]string{"PodList", "ServiceList"}, r.lists); diff != "" {
		t.Error(diff)
	}
}

func TestAProblemNamesItsLineAndCauseAndSparesTheRest(t *testing.T) {
	for name, c := range map[string]struct{ text, found, problem string }{
		"a bad YAML item": {
			"items:\n" + itemA + "- kind: Node\n  metadata:\n    name: x\n    a: b: c\n" + itemB + "kind: List\n",
			"Node/a Node/b", "f:9: invalid YAML: mapping values",
		},
		"after the items": {"items:\n" + itemA + "kind: List\na: b: c\n", "Node/a", "f:7: invalid YAML"},
		"a bad JSON item": {"[" + jsonA + ",\n{\n\"a\": nope},\n" + jsonB + "]", "Node/a Node/b", "f:3: invalid JSON"},
		"after JSON items": {
			"{\n\"items\": [\n" + jsonA + "\n],\n\"kind\": List\n}", "Node/a", "f:5: invalid JSON",
		},
		"a missing comma": {"[" + jsonA + "\n" + jsonB + "]", "Node/a", "f:2: invalid JSON: found '{'"},
		"a wrong type": {
			yamlA + "---\n" + yamlB + "spec: {port: http}\n", "Node/a", "f:6: Spec.Port should be a whole number",
		},
		"no kind":           {yamlA + "---\nmetadata:\n  name: b\n", "Node/a", "f:6: this is not a Kubernetes object"},
		"no item kind":      {"kind: List\nitems:\n- metadata:\n    name: b\n", "", "f:3: this is not a Kubernetes object"},
		"JSON cut off":      {`{"items": [` + jsonA + ",\n" + jsonB[:30], "Node/a", "f:2: the file is cut off"},
		"YAML cut off":      {"apiVersion: v1\nitems:\n" + itemA, "Node/a", "f:1: the list is cut off"},
		"a log cut off":     {jsonA + "\n" + logs[:60], "Node/a", "f:3: the dump is cut off"},
		"one page of YAML":  {yamlList + "metadata:\n  continue: abc\n", "Node/a Node/b", "f:1: the list has a continue"},
		"one page of JSON":  {`{"metadata": {"continue": "abc"}, "items": []}`, "", "f:1: the list has a continue token"},
		"UTF-16, no mark":   {utf16LE(yamlA)[2:], "", "f:1: this is not a text file, or it is UTF-16 without a"},
		"a key given twice": {yamlA + "spec:\n  port: 1\n  port: 2\n", "", `f:7: invalid YAML: key "port" already set`},
		"nothing":           {"", "", "f: the file is empty"},
	} {
		r := walked(t, write(t, t.TempDir(), "f", c.text))
		if r.found() != c.found || len(r.problems) != 1 || !strings.HasPrefix(r.problems[0], c.problem) {
			t.Errorf("%s: got %q, %q, want %q, %q", name, r.found(), r.problems, c.found, c.problem)
		}
	}
}

// A list that is cut at any byte must not pass for whole.
func TestEveryCutIsNoticed(t *testing.T) {
	dir := t.TempDir()
	for _, whole := range []string{forms["JSON List"], yamlList, forms["YAML typed list"]} {
		for end := strings.Index(whole, "items") + len("items:"); end < strings.LastIndex(whole, "kind")+1; end++ {
			if r := walked(t, write(t, dir, "f", whole[:end])); r.problems == nil {
				t.Errorf("no problem with %q", whole[:end])
			}
		}
	}
}

func TestTextPastALimitIsRefused(t *testing.T) {
	small := defaultLimits
	small.object, small.file, small.held, small.lines = mib, 4*mib, mib, 1000
	laughs := "kind: Node\na0: &a0 [x, x]\n"
	for i := 1; i < 60; i++ {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	kindless := "- metadata: {name: " + strings.Repeat("a", mib/2) + "}\n"
	for name, c := range map[string]struct{ text, want string }{
		"a file":          {strings.Repeat(jsonB, 5*mib/len(jsonB)), "file is larger than the limit of 4 MiB"},
		"a JSON object":   {`{"a": "` + strings.Repeat("x", 2*mib), "object is larger than the limit of 1 MiB"},
		"a YAML object":   {strings.Repeat("a: b\n", mib/2), "object is larger"},
		"YAML's lines":    {"{a: [\n" + strings.Repeat("1,", 1001) + "]}", `1000 lines or commas: save it with "-o json"`},
		"a line":          {strings.Repeat("x", 2*mib), "object is larger"},
		"JSON brackets":   {strings.Repeat("[", 100_000), "nested deeper than the limit of 10000"},
		"YAML brackets":   {"a: " + strings.Repeat("[", 100_000), "exceeded max depth of 10000"},
		"Lists":           {strings.Repeat(`{"kind":"List","items":[`, 20) + strings.Repeat("]}", 20), "lists are nested"},
		"aliases of many": {laughs, "aliases expand"},
		"aliases of text": {"a: &a " + strings.Repeat("x", mib/2) + "\nb: [*a, *a, *a]\n", "aliases expand"},
		"held items":      {"items:\n" + strings.Repeat(kindless, 3) + "kind: NodeList\n", "items have no kind"},
	} {
		var r record
		must(t, walk(t.Context(), write(t, t.TempDir(), "f", c.text), &r, small))
		if len(r.problems) == 0 || !strings.Contains(r.problems[0], c.want) {
			t.Errorf("%s: got %.200q, want %q", name, r.problems, c.want)
		}
	}
}

func FuzzWalk(f *testing.F) {
	for _, text := range forms {
		f.Add(text[:min(len(text), 1000)])
	}
	f.Add(gzipped(tarred(files{"a.yaml": yamlList})))
	f.Add(zipped(files{"a.json": jsonA}))
	small := defaultLimits
	small.object, small.allowance = mib, mib
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		var first, second record
		path := write(t, dir, "f", text)
		err, again := walk(t.Context(), path, &first, small), walk(t.Context(), path, &second, small)
		if (err == nil) != (again == nil) || first.found() != second.found() || len(first.problems) != len(second.problems) {
			t.Errorf("one walk gave %q, %q, %v, and the next %q, %q, %v",
				first.objects, first.problems, err, second.objects, second.problems, again)
		}
	})
}

package metalstack

import (
	"encoding/json"
	"maps"

	"github.com/commatrix-tests/commatrix-tests/internal/target"
)

// tree is a JSON object that keeps the fields that this package does not know.
type tree map[string]json.RawMessage

func encode[T any](value T) json.RawMessage {
	text, _ := json.Marshal(value) // strings, numbers and what was read as JSON
	return text
}

func raw(d target.Document) (text json.RawMessage) {
	_ = d.Decode(&text) // any value is one
	return text
}

func treeOf(text json.RawMessage) tree {
	t := tree{}
	if json.Unmarshal(text, &t) != nil || t == nil { // anything but an object is replaced
		return tree{}
	}
	return t
}

// with returns a copy that has a value at a path.
func (t tree) with(value json.RawMessage, path ...string) tree {
	t = maps.Clone(t)
	if len(path) > 1 {
		value = encode(treeOf(t[path[0]]).with(value, path[1:]...))
	}
	t[path[0]] = value
	return t
}

func newObject(apiVersion, kind, namespace, name string) tree {
	o := tree{"apiVersion": encode(apiVersion), "kind": encode(kind)}.with(encode(name), "metadata", "name")
	if namespace != "" {
		o = o.with(encode(namespace), "metadata", "namespace")
	}
	return o
}

// manifest returns an object without what the API server has added to it.
func (o *object) manifest() tree {
	t := newObject(o.APIVersion, o.Kind, o.Namespace, o.Name).with(raw(o.at("spec")), "spec")
	annotations := maps.Clone(o.Annotations)
	delete(annotations, "kubectl.kubernetes.io/last-applied-configuration")
	for key, values := range map[string]map[string]string{"labels": o.Labels, "annotations": annotations} {
		if len(values) > 0 {
			t = t.with(encode(values), "metadata", key)
		}
	}
	return t
}

// replaced returns the firewall as it is once objects have been changed. The one under nil is new.
func (f *firewall) replaced(changed map[*object]tree) (*firewall, error) {
	var inputs []target.Input
	for _, o := range append(objects{nil}, f.objects...) {
		if t := changed[o]; t != nil {
			inputs = append(inputs, target.Input{Name: "the planned rules", Text: string(encode(t))})
		} else if o != nil {
			inputs = append(inputs, target.Input{Name: o.String(), Text: string(raw(o.document))})
		}
	}
	return read(inputs, f.opts)
}

// Package objects reads whole objects of any kind, from a cluster or from dumps and manifests. It is for what a
// cluster.Snapshot does not keep.
package objects

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/unicode/norm"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/commatrix-tests/commatrix-tests/internal/dump"
	"github.com/commatrix-tests/commatrix-tests/internal/kube"
)

const pageSize = "500"

// Source is a cluster or, if Client is nil, files.
type Source struct {
	Client *kube.Client
	Paths  []string
}

// Kind is a kind of object, with the name of its resource.
type Kind struct{ APIVersion, Name, Resource string }

// object is a pointer to a Kubernetes type.
type object[T any] interface {
	*T
	metav1.Object
}

// List returns the objects of a namespace, or with "" of all, by namespace and name. A cluster that does not serve the
// kind has none. In files, an object that names no namespace is taken to be in the one asked for, and a file that
// cannot be parsed is an error, since it may have held one.
func List[T any, P object[T]](ctx context.Context, from Source, kind Kind, namespace string) ([]T, error) {
	if from.Client != nil {
		found, err := listLive[T](ctx, from.Client, kind, namespace)
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", kind.Resource, from.Client.Explain(err))
		}
		return found, nil
	}
	c := &collector[T, P]{kind: kind, namespace: namespace, found: map[string]placed[T]{}}
	for _, path := range from.Paths {
		if err := dump.Walk(ctx, path, c); err != nil {
			return nil, err
		}
	}
	var found []T
	for _, key := range slices.Sorted(maps.Keys(c.found)) {
		found = append(found, c.found[key].value)
	}
	slices.SortFunc(c.problems, func(a, b error) int { return cmp.Compare(a.Error(), b.Error()) })
	return found, errors.Join(c.problems...)
}

func listLive[T any](ctx context.Context, client *kube.Client, kind Kind, namespace string) (found []T, _ error) {
	root := "/api"
	if strings.Contains(kind.APIVersion, "/") {
		root = "/apis"
	}
	for next := ""; ; {
		text, err := kube.Fetch(ctx, func() ([]byte, error) {
			return client.Discovery().RESTClient().Get().AbsPath(root, kind.APIVersion).
				NamespaceIfScoped(namespace, namespace != "").Resource(kind.Resource).SetHeader("Accept", "application/json").
				Param("limit", pageSize).Param("continue", next).Do(ctx).Raw()
		})
		if apierrors.IsNotFound(err) && next == "" {
			return nil, nil
		}
		var page struct {
			Metadata metav1.ListMeta
			Items    []T
		}
		if err == nil {
			err = json.Unmarshal(text, &page)
		}
		if found, next = append(found, page.Items...), page.Metadata.Continue; err != nil || next == "" {
			return found, err
		}
	}
}

type placed[T any] struct {
	value T
	place string
}

type collector[T any, P object[T]] struct {
	kind      Kind
	namespace string

	mu       sync.Mutex
	found    map[string]placed[T]
	problems []error
}

func (c *collector[T, P]) List(dump.List) {}

func (c *collector[T, P]) Problem(problem dump.Problem) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if problem.Broken {
		c.problems = append(c.problems, problem)
	}
}

func (c *collector[T, P]) Object(o dump.Object) {
	if o.APIVersion != c.kind.APIVersion {
		return
	}
	if o.Kind != c.kind.Name {
		if strings.EqualFold(strings.TrimRight(norm.NFKC.String(o.Kind), ". "), c.kind.Name) {
			misspelt := fmt.Errorf("the kind %q should be %s", o.Kind, c.kind.Name)
			c.Problem(dump.Problem{Place: o.Place, Err: misspelt, Broken: true})
		}
		return
	}
	var value T
	err := o.Decode(&value)
	c.mu.Lock()
	defer c.mu.Unlock()
	meta := P(&value)
	meta.SetNamespace(cmp.Or(meta.GetNamespace(), c.namespace))
	key := meta.GetNamespace() + " " + meta.GetName()
	switch earlier, twice := c.found[key]; {
	case err != nil:
		c.problems = append(c.problems, err)
	case c.namespace != "" && meta.GetNamespace() != c.namespace:
	case !twice || o.String() < earlier.place: // a must-gather has many objects twice, and they come in any order
		c.found[key] = placed[T]{value, o.String()}
	}
}

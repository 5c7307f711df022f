// Package networkpolicy writes and audits the NetworkPolicies of workloads. docs/reference/network-policies.md is the
// manual.
package networkpolicy

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/commatrix-tests/commatrix-tests/internal/check"
	"github.com/commatrix-tests/commatrix-tests/internal/finding"
	"github.com/commatrix-tests/commatrix-tests/internal/source/objects"
	"github.com/commatrix-tests/commatrix-tests/internal/target"
)

// Options says what an audit is of.
type Options struct {
	// Namespace is the one whose workloads are judged.
	Namespace string
	// Dumps stands in for the cluster.
	Dumps []string
	// Probe is set if packets will show whether policies are enforced.
	Probe bool
}

// Read takes policies, and the workloads that may come with them. Without files, the policies are the cluster's.
func Read(inputs []target.Input, opts Options) (check.Check, error) {
	r := &rules{opts: opts}
	from, err := objectsIn(inputs)
	if err == nil {
		err = r.files.read(context.Background(), from, "") // nothing is waited for
	}
	if err != nil {
		return nil, err
	}
	// An empty list is what a namespace without policies prints.
	r.replaces = len(r.files.policies) > 0 || len(inputs) > 0 && len(from.Objects) == 0
	r.whole = len(r.files.Namespaced()) > 0
	if len(inputs) > 0 && !r.replaces && !r.whole && len(r.files.admin)+len(r.files.foreign) == 0 {
		return nil, fmt.Errorf("%s holds no network policy, Service or workload", inputs[0].Name)
	}
	return r, nil
}

// objectsIn returns the objects of files, of which the last of a name counts, as when they are applied.
func objectsIn(inputs []target.Input) (from objects.Source, _ error) {
	documents, err := target.Objects(inputs...)
	for _, d := range documents {
		o := objects.Object{Decode: d.Decode, Errorf: d.Errorf}
		err = errors.Join(err, d.Field("apiVersion").Decode(&o.APIVersion), d.Field("kind").Decode(&o.Kind))
		from.Objects = append(from.Objects, o)
	}
	return from, err
}

type rules struct {
	opts  Options
	files contents
	// replaces is set if the files' NetworkPolicies stand in for the cluster's, and whole if they hold workloads too.
	replaces, whole bool
}

// Run implements check.Check.
func (r *rules) Run(ctx context.Context, connect check.Connect) (_ finding.Verdict, err error) {
	from := objects.Source{Paths: r.opts.Dumps}
	if !r.whole && len(r.opts.Dumps) == 0 {
		if from.Client, err = connect(); err != nil {
			return finding.Verdict{}, err
		}
	}
	var c contents
	if err := c.read(ctx, from, r.opts.Namespace); err != nil {
		return finding.Verdict{}, err
	}
	all := slices.Concat(c.namespaced(), c.Monitors(), r.files.namespaced(), r.files.Monitors())
	if err := settleNamespaces(r.opts.Namespace, all); err != nil {
		return finding.Verdict{}, err
	}
	own := c.policies
	c.overlay(&r.files, r.replaces)
	a, err := newAuditor(ctx, &c, from.Client != nil)
	if err != nil {
		return finding.Verdict{}, err
	}
	scope := r.scope(a)
	if err := a.judge(ctx, scope, r.opts.Probe); err != nil {
		return finding.Verdict{}, err
	}

	if r.whole && len(r.opts.Dumps) == 0 {
		a.Notef("the files hold workloads, so no cluster was read for them, nor for its admin policies")
	}
	left := slices.DeleteFunc(except(own, c.policies), func(p policy) bool { return a.judged[p.Namespace] == nil })
	if len(left) > 0 {
		a.Warnf("the files stand in for the cluster's NetworkPolicies, so these were left out: %s", some(namesOf(left)))
	}
	if !r.opts.Probe {
		a.Notef(`whether the network plugin enforces policies was not tested: "audit network-policy --probe" does that`)
	}
	return a.Verdict, nil
}

// scope returns the namespaces to judge.
func (r *rules) scope(a *auditor) (names []string) {
	if r.opts.Namespace != "" {
		return []string{r.opts.Namespace}
	}
	for _, o := range r.files.namespaced() {
		names = append(names, o.GetNamespace())
	}
	if len(names) == 0 {
		names = a.inventory.Inhabited()
		for _, p := range a.policies {
			names = append(names, p.Namespace)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

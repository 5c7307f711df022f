package enforce

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/commatrix-tests/commatrix-tests/internal/firewall/rollout"
	"github.com/commatrix-tests/commatrix-tests/internal/source/policy"
	"github.com/commatrix-tests/commatrix-tests/pkg/api/v1alpha1"
	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
)

// ErrPending is in the error of a rollout whose nodes all have to wait.
var ErrPending = errors.New("no node can get the rules now")

// scope settles which nodes get the rules, in which mode, and which pools get them as MachineConfigs.
func (c *Change) scope(ctx context.Context) (intent rollout.Intent, pools []string, err error) {
	groups, err := c.chosen()
	if err != nil {
		return intent, nil, err
	}
	c.setMode(groups)
	intent = c.request.Intent.Under(c.Survey)
	byPool, err := intent.ByPool(c.Survey.Profile, c.site.Pools)
	if err != nil {
		return intent, nil, err
	}
	waiting := map[string]string{}
	if c.site.Pools != nil {
		c.site.Pools.StallAfter(intent.StallAfter)
	}
	if byPool && c.request.Nodes != nil {
		intent.Persist = false // a MachineConfig would reach the rest of their pools
	} else if byPool {
		if waiting, err = c.site.Pools.Narrow(ctx, groups, c.request.Unattended); err != nil {
			return intent, nil, err
		}
		ready := slices.DeleteFunc(slices.Clone(groups), func(g derive.Group) bool { return waiting[g.Name] != "" })
		for _, group := range ready {
			pools = append(pools, group.Name)
		}
		if err := c.site.Pools.Check(ctx, reachedBy(pools, c.Survey.Groups)); err != nil {
			return intent, nil, err
		}
	}

	c.Pending = map[string]string{}
	for _, group := range groups {
		for _, name := range group.Nodes {
			_, read := c.Survey.Readings[name]
			switch node, member := c.site.Nodes.Find(name); {
			case !member, !byPool && c.request.Mend != nil && !slices.Contains(c.request.Mend, name):
			case node.Trouble != nil:
				c.Pending[name] = node.Trouble.Error()
			case waiting[group.Name] != "":
				c.Pending[name] = waiting[group.Name]
			case !read: // so nothing is known of what the rules would cut
				c.Pending[name] = "it was not Ready when the inventory was taken"
			default:
				intent.Only = append(intent.Only, name)
			}
		}
	}
	if len(intent.Only) == 0 {
		err = ErrPending
		for _, name := range slices.Sorted(maps.Keys(c.Pending)) {
			err = fmt.Errorf("%w\n  node %s: %s", err, name, c.Pending[name])
		}
	}
	return intent, pools, err
}

// reachedBy returns the groups that the pools' MachineConfigs would reach, whether or not they were meant.
func reachedBy(pools []string, groups []derive.Group) []derive.Group {
	return slices.DeleteFunc(slices.Clone(groups), func(g derive.Group) bool {
		return !slices.ContainsFunc(pools, func(pool string) bool {
			return pool == g.Name || pool == g.PartOf || slices.Contains(g.Pools, pool)
		})
	})
}

// chosen returns the groups that the request is for, each with only the nodes that it is for.
func (c *Change) chosen() (groups []derive.Group, _ error) {
	var names []string
	selected := map[string]bool{}
	for _, node := range c.Survey.Nodes {
		selected[node.Name] = c.request.Nodes == nil || c.request.Nodes.Matches(labels.Set(node.Labels))
	}
	for _, group := range c.Survey.Groups {
		names = append(names, group.Name)
		named := func(name string) bool { return name == group.Name || name == group.PartOf }
		group.Nodes = slices.DeleteFunc(slices.Clone(group.Nodes), func(node string) bool { return !selected[node] })
		inNeed := func(node string) bool { return c.request.Mend == nil || slices.Contains(c.request.Mend, node) }
		if len(group.Nodes) > 0 && !slices.ContainsFunc(group.Nodes, inNeed) {
			continue
		}
		if (len(c.request.Groups) == 0 || slices.ContainsFunc(c.request.Groups, named)) &&
			(c.request.Nodes == nil || len(group.Nodes) > 0) {
			groups = append(groups, group)
		}
	}
	for _, name := range c.request.Groups {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("--group %q is not one of the cluster's: %s", name, strings.Join(names, ", "))
		}
	}
	if len(groups) == 0 && c.request.Nodes != nil {
		return nil, fmt.Errorf("--nodes %q matches no node", c.request.Nodes)
	}
	return groups, nil
}

// setMode leaves their modes to the groups that get no rules.
func (c *Change) setMode(groups []derive.Group) {
	spec, mode := &c.Survey.Policy.Spec, c.request.Mode
	if mode == "" {
		return
	}
	if len(c.request.Groups) == 0 && c.request.Nodes == nil || spec.Mode == "" && len(spec.Groups) == 0 {
		policy.SetMode(spec, mode)
		return
	}
	if mode == cmp.Or(spec.Mode, v1alpha1.Enforce) {
		mode = ""
	}
	for _, group := range groups {
		policy.SetGroup(spec, cmp.Or(group.PartOf, group.Name), func(g *v1alpha1.Group) { g.Mode = mode })
	}
}

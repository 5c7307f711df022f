package matrix

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Compare returns how two matrices differ in meaning: Missing for what only left has, and Excess for what only right
// has. A range covers the ports inside it, and reasons, with their owners and Optional, do not count.
//
// A finding is about one group and the uncovered part of one flow. A flow of EveryGroup is held against each group
// that either side names, and gives a finding without a group only if neither names any.
// The result is sorted by group, protocol and port, and is never nil.
func Compare(left, right Matrix) []Finding {
	groups := left.Union(right).Groups()
	if len(groups) == 0 {
		groups = []string{EveryGroup}
	}
	lefts, rights := left.byGroup(), right.byGroup()
	findings := []Finding{}
	for _, group := range groups {
		l, r := lefts.under(group), rights.under(group)
		for _, f := range l.Without(r).flows {
			findings = append(findings, NewFinding(Missing, f, "only the left matrix has "+describe(f)))
		}
		for _, f := range r.Without(l).flows {
			findings = append(findings, NewFinding(Excess, f, "only the right matrix has "+describe(f)))
		}
	}
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Or(
			cmp.Compare(a.Group, b.Group), cmp.Compare(a.Protocol, b.Protocol),
			cmp.Compare(a.MinPort, b.MinPort), cmp.Compare(a.MaxPort, b.MaxPort),
		)
	})
	return findings
}

type flowsByGroup map[string][]Flow

func (m Matrix) byGroup() flowsByGroup {
	groups := flowsByGroup{}
	for _, f := range m.flows {
		groups[f.Group] = append(groups[f.Group], f)
	}
	return groups
}

// under is Matrix.For in both directions.
func (g flowsByGroup) under(group string) Matrix {
	flows := slices.Concat(g[group], g[EveryGroup])
	for i := range flows {
		flows[i].Group = group
	}
	return New(flows...)
}

// describe quotes names, which come from a file or a cluster and go to a terminal.
func describe(f Flow) string {
	text := f.String()
	if f.Direction == Egress {
		text = "egress " + text
	}
	if f.Group == EveryGroup {
		text += " on every group"
	} else {
		text += fmt.Sprintf(" on %q", f.Group)
	}
	owner := f.Owner()
	names := []string{owner.Namespace, cmp.Or(owner.Service, owner.Pod, owner.Container, owner.Operator)}
	if names = slices.DeleteFunc(names, func(name string) bool { return name == "" }); len(names) > 0 {
		text += fmt.Sprintf(", for %q", strings.Join(names, "/"))
	}
	return text
}

package ingressnodefirewall

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/commatrix-tests/commatrix-tests/internal/audit"
	"github.com/commatrix-tests/commatrix-tests/internal/target"
	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
)

const (
	rolePrefix = "node-role.kubernetes.io/"
	master     = "master"
	worker     = "worker"
)

type term = metav1.LabelSelectorRequirement

// marks returns the labels that a group's nodes have: those of --target-group, as KEY or KEY:VALUE, or else its role.
func marks(group derive.Group, opts target.Options) (terms []term) {
	for _, text := range opts.Groups[group.Name] {
		if key, value, valued := strings.Cut(text, ":"); valued {
			terms = append(terms, term{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{value}})
		} else {
			terms = append(terms, term{Key: key, Operator: metav1.LabelSelectorOpExists})
		}
	}
	if terms == nil && slices.Contains(group.Roles, group.Name) {
		terms = []term{{Key: rolePrefix + group.Name, Operator: metav1.LabelSelectorOpExists}}
	}
	return terms
}

// selectorOf selects a group's nodes and no others, since two objects on a node would clash. As in the grouping of
// nodes, a custom group goes before master, that before other roles, and worker is whatever is left.
func selectorOf(c audit.Cluster, group derive.Group, opts target.Options) (s metav1.LabelSelector, err error) {
	rank := func(g derive.Group) int {
		return slices.Index([]bool{len(g.Pools) > 0 || !slices.Contains(g.Roles, g.Name), g.Name == master,
			g.Name != worker, true}, true)
	}
	if len(c.Groups) == 1 && len(opts.Groups) == 0 {
		return s, nil
	}
	if group.Name != worker || len(opts.Groups[worker]) > 0 {
		if s.MatchExpressions = marks(group, opts); s.MatchExpressions == nil {
			return s, fmt.Errorf("no role marks the nodes of %s: give their label, as --target-group %[1]s=KEY:VALUE",
				group.Name)
		}
	}
	for _, other := range c.Groups {
		if rank(other) >= rank(group) {
			continue
		}
		switch theirs := marks(other, opts); {
		case len(theirs) > 1:
			return s, fmt.Errorf("--target-group %s: give one label, so that %s can leave its nodes out",
				other.Name, group.Name)
		case len(theirs) == 1 && theirs[0].Values == nil:
			s.MatchExpressions = append(s.MatchExpressions,
				term{Key: theirs[0].Key, Operator: metav1.LabelSelectorOpDoesNotExist})
		case len(theirs) == 1:
			theirs[0].Operator = metav1.LabelSelectorOpNotIn
			s.MatchExpressions = append(s.MatchExpressions, theirs[0])
		}
	}
	if _, err := metav1.LabelSelectorAsSelector(&s); err != nil {
		return s, fmt.Errorf("the labels of %s: %w", group.Name, err)
	}
	return s, nil
}

// answer says whether a selector takes a group's nodes. The least of several is their conjunction.
type answer int

const (
	none answer = iota
	unsure
	every
)

func answerOf(holds bool) answer {
	if holds {
		return every
	}
	return none
}

// selects goes by the Nodes in the files if all of the group's are there, and otherwise by what marks the groups.
func (all *objects) selects(o *object, c audit.Cluster, group derive.Group) answer {
	var answers []answer
	for _, name := range group.Nodes {
		if nodeLabels, known := all.nodes[name]; known {
			answers = append(answers, matches(o.Spec.NodeSelector, nodeLabels))
		}
	}
	if len(answers) > 0 && len(answers) == len(group.Nodes) {
		if slices.Min(answers) != slices.Max(answers) {
			return unsure
		}
		return answers[0]
	}

	own, _ := selectorOf(c, group, all.opts) // without one, less is known
	known := slices.Concat(own.MatchExpressions, marks(group, all.opts))
	terms := slices.Clone(o.Spec.NodeSelector.MatchExpressions)
	for key, value := range o.Spec.NodeSelector.MatchLabels {
		terms = append(terms, term{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{value}})
	}
	result := every
	for _, t := range terms {
		result = min(result, holds(t, known, group))
	}
	return result
}

func matches(s metav1.LabelSelector, nodeLabels labels.Set) answer {
	selector, err := metav1.LabelSelectorAsSelector(&s)
	return answerOf(err == nil && selector.Matches(nodeLabels))
}

func holds(t term, known []term, group derive.Group) answer {
	with := func(nodeLabels labels.Set) answer {
		return matches(metav1.LabelSelector{MatchExpressions: []term{t}}, nodeLabels)
	}
	role, isRole := strings.CutPrefix(t.Key, rolePrefix)
	for _, fact := range known {
		switch {
		case fact.Key != t.Key:
		case reflect.DeepEqual(fact, t):
			return every
		case fact.Operator == metav1.LabelSelectorOpIn:
			return with(labels.Set{t.Key: fact.Values[0]})
		case fact.Operator == metav1.LabelSelectorOpDoesNotExist:
			return with(nil)
		case fact.Operator == metav1.LabelSelectorOpExists && (isRole || t.Values == nil):
			return with(labels.Set{t.Key: ""})
		case fact.Operator == metav1.LabelSelectorOpNotIn && slices.Equal(fact.Values, t.Values):
			return none
		}
	}
	if role == "control-plane" {
		role = master
	}
	switch {
	case isRole && !slices.Contains(group.Roles, role):
		return with(nil)
	case isRole && (role == group.Name || len(group.Nodes) == 1):
		return with(labels.Set{t.Key: ""})
	}
	return unsure
}

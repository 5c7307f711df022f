package derive

import (
	"fmt"
	"slices"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// fromCustomEntries claims the user's own rows. One that would do nothing, for a name that the cluster lacks, is an
// error: the port that it was to open would be closed, or the other way round.
func (d *deriver) fromCustomEntries(entries matrix.Matrix) error {
	rows := entries.Rows()
	d.custom = make([]opening, 0, len(rows)+len(d.claims)*len(d.result.Groups))
	for _, flow := range rows {
		if flow.Direction != matrix.Ingress {
			d.warnf("the custom entry for %s is %s, and opens nothing", flow, flow.Direction)
			continue
		}
		groups := d.groupsMeantBy(flow.Group)
		reasons := flow.Reasons
		if len(reasons) == 0 {
			reasons = []matrix.Reason{{}}
		}
		for _, reason := range reasons {
			entry := "the custom entry"
			if reason.Detail != "" {
				entry += " (" + reason.Detail + ")"
			}
			if len(groups) == 0 {
				return fmt.Errorf("%s for %s names the group %q, which matches no node: the groups are %s",
					entry, flow, flow.Group, d.groupNames())
			}
			if sources := reason.Enforced.List(); len(sources) > 0 && !slices.ContainsFunc(sources, d.isSomebody) {
				return fmt.Errorf("%s for %s has the source %q, which is neither a network nor a group: the groups are %s",
					entry, flow, reason.Enforced, d.groupNames())
			}
			// A generated matrix may serve as entries, and its rows must not pass for what this cluster shows.
			reason.Evidence, reason.Sources, reason.Detail = matrix.FromFile, d.resolved(entry, reason.Sources), entry
			reason.Enforced = reason.Sources
			if flow.Denied {
				for _, flow.Group = range groups {
					flow.Reasons = []matrix.Reason{reason}
					d.denies = append(d.denies, flow)
				}
				continue
			}
			for _, group := range groups {
				key := claimKey{port: port{flow.Protocol, flow.Ports}, reason: reason, party: entry}
				d.custom = append(d.custom, opening{key, group})
			}
		}
	}
	return nil
}

func (d *deriver) isSomebody(source string) bool {
	return !isGroupName(source) || len(d.groupsMeantBy(source)) > 0
}

func (d *deriver) groupNames() string {
	var names []string
	for _, group := range d.result.Groups {
		names = append(names, group.Name)
	}
	return strings.Join(names, ", ")
}

// groupsMeantBy returns the group of that name. Where it has no nodes the name is also taken as a role, so that a
// row for workers reaches a single-node or compact cluster.
func (d *deriver) groupsMeantBy(name string) []string {
	var groups []string
	for _, group := range d.result.Groups {
		switch {
		case name == matrix.EveryGroup, group.Name == name && len(group.Nodes) > 0:
			return []string{name}
		case group.Name == name, slices.Contains(group.Roles, name):
			groups = append(groups, group.Name)
		}
	}
	if len(groups) == 0 && name == "control-plane" {
		return d.groupsMeantBy("master")
	}
	return groups
}

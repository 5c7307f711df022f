package aws

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/internal/output"
	"github.com/commatrix-tests/commatrix-tests/internal/target"
	"github.com/commatrix-tests/commatrix-tests/internal/target/audit"
)

// request is the input of "aws ec2 authorize-security-group-ingress --cli-input-json".
type request struct {
	GroupID     string       `json:"GroupId"`
	Permissions []permission `json:"IpPermissions"`
}

// Render implements target.Renderer. It writes a file for each security group that is on nodes.
func (Target) Render(c audit.Cluster, opts target.Options) (r target.Rendering, err error) {
	l := newLayout(opts)
	c.Balancer = balancing{layout: l, cluster: c}.passage
	l.needs = opts.Needs(c, audit.Perimeter)
	if err := checkMapping(opts, l.needs); err != nil {
		return r, err
	}
	for _, name := range without(slices.Sorted(maps.Keys(l.needs.Members)), []string{ungrouped}) {
		ids := idsOf(name, opts)
		for _, id := range ids {
			if checkID("", id) != nil || !strings.HasPrefix(id, "sg-") {
				return r, fmt.Errorf("the security group of %q must be an ID such as sg-0123456789abcdef0, not %q", name, id)
			}
			l.attach(name, id)
			if len(l.find(id)) == 0 && slices.Contains(l.needs.Subjects, name) {
				l.groups = append(l.groups, &group{id: id})
			}
		}
		if len(opts.Groups[name]) == 0 {
			r.Warnf("%s stands for the security group of %s: replace it, or give --target-group %[2]s=ID", ids[0], name)
		} else if len(ids) > groupsPerNode {
			r.Warnf("%s has %d security groups, and by default a node takes %d", name, len(ids), groupsPerNode)
		}
	}
	l.warnOfBalancers(&r.Verdict)
	if len(l.needs.Within) > 0 && len(opts.MachineNetworks) == 0 {
		r.Notef("the machine network is taken to be %s: give --machine-network if it is not",
			audit.Peers{Networks: l.needs.Within})
	}

	entries := l.express(l.needs.Openings())
	for _, g := range l.groups {
		l.checkQuota(&r.Verdict, g, entries[g])
		g.entries = entries[g]
		name := "aws-" + strings.TrimPrefix(g.id, placeholder) + ".json"
		r.Files = append(r.Files, output.JSON(name, func() request { return request{g.id, permissionsOf(g.entries)} }))
		if len(g.entries) > 0 {
			r.Notef("apply it with: aws ec2 authorize-security-group-ingress --cli-input-json file://%s", name)
		}
	}
	r.Add(l.audit())
	audit.Sort(r.Findings)
	return r, nil
}

package ibm

import (
	"io"
	"maps"
	"regexp"
	"slices"

	"github.com/commatrix-tests/commatrix-tests/internal/finding"
	"github.com/commatrix-tests/commatrix-tests/internal/output"
	"github.com/commatrix-tests/commatrix-tests/internal/target"
	"github.com/commatrix-tests/commatrix-tests/internal/target/audit"
)

const (
	renderedName  = "ibm-security-groups"
	groupsPerNode = 5
)

// resourceID matches the ID of a group or a VPC.
var resourceID = regexp.MustCompile(`^r\d{3}-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// Render implements target.Renderer. It writes the groups as the API has them, and the commands that add their rules.
func (Target) Render(c audit.Cluster, opts target.Options) (r target.Rendering, err error) {
	d := &dump{opts: opts}
	for _, name := range slices.Sorted(maps.Keys(opts.Needs(c, audit.Perimeter).Members)) {
		groups := groupsOf(name, opts)
		if err := checkWords(groups...); err != nil {
			return r, err
		}
		for _, idOrName := range groups {
			g := &group{reference: reference{Name: idOrName}}
			if resourceID.MatchString(idOrName) {
				g.reference = reference{ID: idOrName}
			}
			if !slices.ContainsFunc(d.groups, func(other *group) bool { return other.is(g.reference) }) {
				d.groups = append(d.groups, g)
			}
		}
		if len(opts.Groups[name]) == 0 {
			r.Warnf("%s stands for the security group of %s: replace it, or give --target-group %[2]s=ID", groups[0], name)
		} else if len(groups) > groupsPerNode {
			r.Warnf("%s has %d security groups, and a node takes %d", name, len(groups), groupsPerNode)
		}
	}
	l, err := d.layout(c)
	if err != nil {
		return r, err
	}
	l.warnOfBalancers(&r.Verdict)
	additions := l.add(l.express(l.needs.Openings(), &r.Verdict), &r.Verdict)
	r.Add(l.audit())
	audit.Sort(r.Findings)
	r.Notef("add the rules with: sh %s.sh. They are inbound only, and IBM also drops what no outbound rule allows",
		renderedName)

	groups, left := l.groups, r.Verdict
	script := func(w io.Writer) error { return target.Plan{Add: additions.commands(), Left: left}.Print(w) }
	r.Files = []output.File{
		output.JSON(renderedName+".json", func() []wireGroup { return listing(groups) }),
		{Name: renderedName + ".sh", Stream: script},
	}
	return r, nil
}

type wireGroup struct {
	reference
	Rules []wireRule `json:"rules"`
}

func listing(groups []*group) []wireGroup {
	list := make([]wireGroup, len(groups))
	for i, g := range groups {
		list[i] = wireGroup{g.reference, make([]wireRule, len(g.rules))}
		for j := range g.rules {
			list[i].Rules[j] = g.rules[j].wire()
		}
	}
	return list
}

// additions is rules that groups have been given.
type additions []origin

func (all additions) commands() (commands []target.Command) {
	for _, added := range all {
		commands = append(commands, added.group.addition(*added.rule))
	}
	return commands
}

// add gives the groups those of the wanted rules that they lack, and returns the commands that do the same.
func (l *layout) add(wanted map[*group][]rule, v *finding.Verdict) (all additions) {
	for _, g := range l.groups {
		added := where(wanted[g], func(r rule) bool { return !slices.ContainsFunc(g.rules, r.same) })
		if len(added) == 0 {
			continue
		}
		g.checkQuota(v, l.members(g.reference)[0], added, l.opts)
		g.rules = slices.Concat(g.rules, added)
		for i := len(g.rules) - len(added); i < len(g.rules); i++ {
			all = append(all, origin{g, &g.rules[i]})
		}
	}
	return all
}

func (l *layout) warnOfBalancers(v *finding.Verdict) {
	if len(l.needs.Within) == 0 {
		v.Warnf("rules for the cluster admit its nodes' groups, and may shut out its load balancers: give " +
			"--machine-network to admit their subnets")
	}
}

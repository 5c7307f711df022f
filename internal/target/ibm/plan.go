package ibm

import (
	"fmt"
	"slices"

	"github.com/commatrix-tests/commatrix-tests/internal/target"
	"github.com/commatrix-tests/commatrix-tests/internal/target/audit"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// Plan implements target.Planner.
func (d *dump) Plan(c audit.Cluster, mode target.Mode) (plan target.Plan, err error) {
	l, err := d.clone().layout(c)
	if err != nil {
		return plan, err
	}
	for _, name := range l.needs.Subjects {
		if why := l.unseen[name]; why != "" {
			return plan, fmt.Errorf("no plan is safe while the rules of %s are not known: %s", name, why)
		}
	}
	mend := audit.Sync
	if mode == target.Reset {
		mend = audit.Reset
	}
	policy, origins := l.policy()
	changes := mend(l.needs.WithoutPorts(matrix.SCTP), policy)
	wanted := l.express(changes.Add, &plan.Left)
	plan.Add = l.add(wanted, &plan.Left).commands()
	for _, i := range changes.Remove {
		// A rule that would come straight back, as one that other nodes share may, stays.
		if g, r := origins[i].group, *origins[i].rule; !slices.ContainsFunc(wanted[g], r.same) {
			plan.Remove = append(plan.Remove, g.deletion(r))
			g.rules = where(g.rules, func(other rule) bool { return other != r })
		}
	}
	if len(plan.Remove) > 0 {
		l.warnOfBalancers(&plan.Left)
	}
	plan.Left.Add(l.audit())
	audit.Sort(plan.Left.Findings)
	return plan, nil
}

// clone returns a dump whose groups may be given other lists of rules.
func (d *dump) clone() *dump {
	copied := &dump{listed: d.listed, opts: d.opts}
	for _, g := range d.groups {
		copied.groups = append(copied.groups, new(*g))
	}
	return copied
}

// Package nft audits the nftables rules of a node, whoever wrote them. Package ruleset renders ours.
package nft

import (
	"net/netip"
	"slices"

	"github.com/commatrix-tests/commatrix-tests/internal/audit"
	"github.com/commatrix-tests/commatrix-tests/internal/output"
	"github.com/commatrix-tests/commatrix-tests/internal/target"
	"github.com/commatrix-tests/commatrix-tests/internal/verdict"
	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
	"github.com/commatrix-tests/commatrix-tests/pkg/ruleset"
)

// Target is the target "nft".
type Target struct{}

// Name implements target.Target.
func (Target) Name() string { return "nft" }

// Render implements target.Target. There is no flow that nftables cannot express.
func (Target) Render(c audit.Cluster, opts target.Options) (target.Rendering, error) {
	files, err := output.Firewall(&derive.Result{Matrix: c.Matrix, Standby: c.Standby, Groups: c.Groups}, output.NFT,
		ruleset.Options{RestrictSources: opts.RestrictSources, Networks: c.Networks})
	return target.Rendering{Files: files}, err
}

// listings is a user's files, of which each is one node's.
type listings struct {
	nodes []*listing
	opts  target.Options
}

// node is a listing with what is known of the node that it came from.
type node struct {
	*listing
	needs      audit.Needs
	addresses  []netip.Prefix
	interfaces []string
}

func (l *listings) place(c audit.Cluster, of *listing) (node, error) {
	group, err := l.opts.GroupOfFile(c, of.file)
	return node{of, l.opts.Needs(c, audit.Host).Of(group), c.Nodes[group], l.opts.Interfaces}, err
}

// Audit implements target.Rules.
func (l *listings) Audit(c audit.Cluster) (v verdict.Verdict, err error) {
	var judged []string
	for _, listing := range l.nodes {
		n, err := l.place(c, listing)
		if err != nil {
			return v, err
		}
		judged = append(judged, n.needs.Subjects...)
		v.Notef("%s is judged as a node of %s", n.file, n.needs.Subjects[0])
		v.Add(n.audit(l.opts.Needs(c, audit.Interface)))
	}
	v.Add(l.opts.Unjudged(c, judged))
	v.Notef("tables that are not in the files, and iptables-legacy, may drop more")
	audit.Sort(v.Findings)
	return v, nil
}

// audit judges new connections, then their later packets, then the rows that are translated before the input hook.
func (n node) audit(atInterface audit.Needs) verdict.Verdict {
	chains := n.baseChains()
	policy, _ := n.policy(chains, first)
	v := audit.Compare(n.needs, policy)

	policy, _ = n.policy(chains, later)
	for _, f := range audit.Closed(n.needs, policy).Findings {
		if !slices.ContainsFunc(v.Findings, func(known matrix.Finding) bool {
			return known.Kind != matrix.Excess && known.Protocol == f.Protocol &&
				known.MinPort <= f.MaxPort && f.MinPort <= known.MaxPort
		}) {
			f.Message = "after a connection's first packet, " + f.Message
			v.Findings = append(v.Findings, f)
		}
	}

	translated := atInterface.Of(n.needs.Subjects...)
	translated.List = slices.DeleteFunc(translated.List, func(need audit.Need) bool { return !need.Row.Translated() })
	early := slices.DeleteFunc(chains, func(c *chain) bool { return c.Hook == "input" || c.Type == "nat" })
	policy, _ = n.policy(early, first)
	v.Add(audit.Closed(translated, policy))
	return v
}

package report

import (
	"regexp"
	"slices"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// remedies is keyed by a part of a spec's claim, which never changes. The first that fits counts.
var remedies = []struct{ claim, advice string }{
	{"matrix is generated", "Close each gap as it says. The other specs judged a matrix that may lack rows."},
	{"live matrix is documented", "If the port should be open, document it: see “Rows to add”. If not, remove it from " +
		"the workload that the finding names."},
	{"documented port is in use", "Check that the component is not merely down. If this cluster does not have it, mark " +
		"its row in the document optional, or remove it."},
	{"listener has a row", "If the listener has clients on other machines, declare its port or give it a row: see " +
		"“Rows to add”. If not, bind it to loopback, or give it a row that denies it."},
	{"host service listens", "Find out on that node why the service is down, or listens on loopback alone."},
	{"than the baseline", "See “Changes since the baseline”. Undo what was not meant, and then take this run's " +
		"communication-matrix.csv as the new baseline."},
	{"read back as rendered", changedRules},
	{"still in force", changedRules},
	{"back from a reboot", "Read the journal of that node's last boot, for why it did not load the rules."},
	{"MachineConfig, and no node rebooted", "Look at the pool with “oc describe mcp”. A reboot means that the node " +
		"disruption policy was not in effect."},
	{"every pool is updated", "Look at the pool with “oc describe mcp”, which says why it is not updated."},
	{"before the rules still is", "The rules close a port that the cluster needs. If they came from --matrix, add the " +
		"port to that file. Otherwise compare the row's sources with the address from which the probe came."},
	{"other programs' tables", "Find out what removed that table: the rules must leave every table but their own alone."},
	{"that answered before the rules is dropped", letThrough},
	{"not among its sources", letThrough},
	{"made after the rules are dropped", letThrough},
	{"no real connection", "“Drops” shows who sent them. If those are real clients, the port needs a row: see “Rows " +
		"to add”. If not, give it a row that denies it."},
	{"old rules close", "Open the new release's ports before upgrading, with --for-release or with the “Rows to add”."},
	{"ClusterOperator", "Read its conditions with “oc describe clusteroperator”, and look under “Drops” for its ports."},
	{"e2e command succeeds", "Read e2e-command.log among the artifacts. If “Drops” shows a test's own listener, open " +
		"its port with --test-ports."},
	{"traffic is read", "The count of used rows is too low without those nodes. Find out why they could not be read."},
	{"version changes", "Read upgrade-command.log among the artifacts, or the cluster's ClusterVersion, and look under " +
		"“Drops” for what the upgrade needed."},
	{"every node is Ready", "Look at the node with “oc describe node”, and under “Drops” for what it lost."},
	{"on every node", brokenWorkload},
	{": pods ", brokenWorkload},
	{"network policies", "Change the network policies that the findings name. “oc commatrix generate --format " +
		"network-policy --namespace NAME” writes a set to compare with."},
	{"Private Service Connect", "Change the service attachments and endpoints that the findings name."},
	{"by SNI", "Change the DNS records or the routes of the names that the findings give."},
}

const (
	changedRules = "Something on that node changed or removed the rules. Compare “nft list ruleset” there with " +
		"applied-GROUP.nft among the artifacts."
	letThrough = "The node accepted what its rules should drop. Look in applied-GROUP.nft, among the artifacts, for " +
		"a rule that opens that port, as --test-ports and extra rules do."
	brokenWorkload = "Look under “Drops” for a port of the pod network or the kubelet. If there is none, check that " +
		"this works on the cluster without the rules."
)

var auditClaim = regexp.MustCompile(`: the (\S+) rules admit all that is needed`)

// remedy returns what to do about the findings of a check that ran to its end, and a command that helps.
func (r Result) remedy() (advice, command string) {
	if target := auditClaim.FindStringSubmatch(r.title()); target != nil {
		return r.auditRemedy(target[1])
	}
	advice = "Mend what it names."
	for _, known := range remedies {
		if strings.Contains(r.title(), known.claim) {
			advice = known.advice
			break
		}
	}
	if r.has(matrix.Unknown) && !strings.Contains(r.title(), remedies[0].claim) { // a gap is of that kind too
		if !slices.ContainsFunc(r.Findings, func(f matrix.Finding) bool { return f.Kind != matrix.Unknown }) {
			return notChecked, ""
		}
		advice += " A part of the check could not be made, which is never a pass."
	}
	return advice + " To run this spec alone, add:", r.focus()
}

const notChecked = "A check could not be made, which is never a pass. Mend the cause, and run again."

func (r Result) auditRemedy(target string) (advice, command string) {
	plan := "oc commatrix audit " + target + " FILE --plan "
	switch {
	case target == "nmap" && (r.has(matrix.Excess) || r.has(matrix.Missing)):
		return "A scan cannot name the rule at fault. Change the firewall that it crossed, and scan again.", ""
	case r.has(matrix.Excess):
		return "Narrow or remove the rules that admit too much, and add any that are missing. Where the target has " +
			"plans, this prints a script for both, to read before you run it:", plan + "reset"
	case r.has(matrix.Missing):
		return "Add the missing rules. Where the target has plans, this prints a script that does, and removes nothing:",
			plan + "sync"
	case r.has(matrix.Unknown):
		return "It is not known what those rules admit, which is never a pass. Supply what the findings ask for.", ""
	}
	return "Change the rules as the findings say, and audit them again.", ""
}

func (r Result) has(kind matrix.FindingKind) bool {
	return slices.ContainsFunc(r.Findings, func(f matrix.Finding) bool { return f.Kind == kind })
}

// proposed returns the rows that the findings ask for. An audit's findings quote rows too, which the matrix has.
func (r Result) proposed() (rows []string) {
	for _, f := range r.Findings {
		if r.Phase != auditPhase && strings.HasPrefix(f.Rule, string(matrix.Ingress)+",") {
			rows = append(rows, f.Rule)
		}
	}
	return rows
}

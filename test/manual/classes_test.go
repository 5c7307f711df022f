//go:build linux

package manual

import (
	"regexp"
	"strings"
	"testing"
)

// class is what becomes of a command in the manual. The page on contributing tells the reader the same.
type class string

const (
	// runs is run on fixtures, and a real API server that has no kubelets.
	runs class = "run"
	// needsNodes is run on a lab by the long test, and is otherwise like needsMore.
	needsNodes class = "run on the lab"
	// onNode is run on the lab's node by the long test.
	onNode class = "run on the lab's node"
	// needsMore is run without a cluster, and must get as far as looking for one.
	needsMore class = "run up to the cluster"
	// parses has its command and flags parsed by the real program.
	parses class = "parsed by its program"
	// builds must name targets, commands and packages that exist.
	builds class = "checked against the checkout"
	// foreign is another's program. Only bash sees it.
	foreign class = "not run"
)

// classes is in order: the first that matches a command's line has it.
var classes = []struct {
	class   class
	pattern *regexp.Regexp
}{
	{runs, regexp.MustCompile(`^(oc-commatrix|commatrix-tests|commatrix-lab)( version| completion|.* --help$)`)},
	{parses, regexp.MustCompile(`^(commatrix-lab|commatrix-tests run-in-pod|oc-commatrix serve.* --console)`)},
	{needsMore, regexp.MustCompile(`^commatrix-tests run .*--(e2e[ =-]|upgrade-|reboot-command)`)},
	{needsMore, regexp.MustCompile(`^(oc-commatrix|commatrix-tests) .*--(kubeconfig|context)\b`)},
	{needsNodes, regexp.MustCompile(`^commatrix-tests run .*--probe`)},
	{runs, regexp.MustCompile(`^commatrix-tests run.* (--from|--suite[ =]perimeter( |$))`)},
	{needsNodes, regexp.MustCompile(`^commatrix-tests (run|run-test|run-suite|cleanup)\b`)},
	{needsNodes, regexp.MustCompile(`^oc-commatrix (firewall|observe|policy show|.*--(host-open-ports|probe))`)},
	{runs, regexp.MustCompile(`^oc-commatrix (audit|diff|documented|explain|generate|manifests|policy|serve)\b`)},
	{runs, regexp.MustCompile(`^(commatrix-tests (list|info|images)\b|mkdir )`)},
	{onNode, regexp.MustCompile(`^(nft delete |systemctl disable |rm .*/etc/commatrix)`)},
	{builds, regexp.MustCompile(`^(make|go) `)},
	{foreign, regexp.MustCompile(`^(kubectl|oc) krew `)},
	{parses, regexp.MustCompile(`^(kubectl|oc) `)},
	{foreign, regexp.MustCompile(`^(` + strings.Join([]string{
		"aws", "gcloud", "ibmcloud", "crc", "kind", "sonobuoy", "skopeo", "podman", "firewall-cmd", "nft -j list", "npm",
		"base64", "cat", "dirname", "editor", "git", "grep", "jq", "ln", "paste", "sed", "sh", "sha256sum", "tar", "tr",
	}, "|") + `)( |$)`)},
}

func classOf(c command) class {
	for _, rule := range classes {
		if rule.pattern.MatchString(c.String()) {
			return rule.class
		}
	}
	return ""
}

// reportsFindings matches the commands whose exit code 1 is an answer. The fixtures are not made to agree.
var reportsFindings = regexp.MustCompile(
	`^(oc-commatrix (audit|diff|observe|firewall (drops|status|verify))|commatrix-tests run .*--audit)\b`)

// standInOutput is what a command that is not run prints. Only that of "tool" is needed: it is the next command.
func standInOutput(c command) string {
	if client, found := strings.CutPrefix(c.String(), "commatrix-lab tool "); found {
		return client
	}
	return ""
}

func TestACommandThatIsNotKnownHasNoClass(t *testing.T) {
	for line, want := range map[string]class{
		"curl example.com": "", "oc commatrix genrate": "", "sudo nft flush ruleset": "", "rm -r bin": "",
		"kubectl commatrix generate": runs, "kubectl commatrix generate --host-open-ports": needsNodes,
		"commatrix-tests run --suite e2e --strict": needsNodes, "commatrix-tests run --suite e2e --e2e x": needsMore,
		"commatrix-tests run --suite perimeter,e2e": needsNodes, "sudo commatrix-lab down": parses,
	} {
		if got := classOf(command{words: strings.Fields(line)}); got != want {
			t.Errorf("%s is %q, want %q", line, got, want)
		}
	}
}

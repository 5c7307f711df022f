//go:build linux

package integration

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/internal/suite/report"
	"github.com/commatrix-tests/commatrix-tests/internal/suite/waiver"
	"github.com/commatrix-tests/commatrix-tests/test/internal/program"
)

const (
	waiverReason = "a <known> & tracked bug"
	waiverLink   = "https://bugs.example/7"
	farOff       = "2999-01-01"
)

func waiverOf(spec, match, expires string) string {
	return fmt.Sprintf("- {spec: %q, %s, reason: %s, link: %q, expires: %s}\n",
		spec, match, waiverReason, waiverLink, expires)
}

// waiverFile has its first waiver on line 3.
func waiverFile(t *testing.T, waivers ...string) string {
	t.Helper()
	return file(t, "waivers.yaml", "formatVersion: 1\nwaivers:\n"+strings.Join(waivers, ""))
}

// strangers returns the flags for smallDump with synthetic sockets, in which m1 also listens on these TCP ports.
// The last flag gives the sockets of w1.
func strangers(t *testing.T, ports ...string) []string {
	t.Helper()
	listing := func(ports ...string) (text string) {
		for _, port := range ports {
			text += "tcp LISTEN 0 1 *:" + port + ` *:* users:(("daemon",pid=2,fd=3))` + "\n"
		}
		return text
	}
	return []string{
		"--from=" + smallDump, "--sockets=m1=" + file(t, "m1", listing(append(ports, "10250", "6443")...)),
		"--sockets=w1=" + file(t, "w1", listing("10250")),
	}
}

func (r run) waiverStatuses() (statuses []waiver.Status) {
	for _, outcome := range r.summary.Waivers {
		statuses = append(statuses, outcome.Status)
	}
	return statuses
}

func TestAWaivedFindingPassesAndStaysVisible(t *testing.T) {
	g := NewWithT(t)
	first := waiverFile(t, waiverOf(listeners, "ports: tcp/7001, group: master, kind: excess", farOff))
	second := waiverFile(t, waiverOf("[sig-network] commatrix "+listeners, "ports: tcp/7002, topologies: mno", farOff))
	args := append(strangers(t, "7001", "7002"), "--focus", "listen", "--strict", "--waivers", first)

	r := offline(t, nil, args...)
	r.expectRed(t, reasons{listeners: {"tcp/7002"}})
	g.Expect(r.spec(t, listeners).Message).NotTo(ContainSubstring("7001"))
	g.Expect(r.spec(t, listeners).Waived).To(HaveLen(1))

	r = offline(t, nil, append(args, "--waivers", second, "--waivers", file(t, "empty", ""), "--waivers", "")...)
	g.Expect(r.Code).To(BeZero())
	g.Expect(r.summary.Counts).To(Equal(report.Counts{Passed: 2, Waived: 2}))
	g.Expect(r.waiverStatuses()).To(HaveExactElements(waiver.Used, waiver.Used))
	g.Expect(r.Stdout).To(ContainSubstring("Verdict: passed (2 passed, 0 failed, 0 skipped; 2 findings waived)"))
	for _, text := range []string{
		r.Stderr, r.Stdout, junitIn(t, r.dir).of(t, listeners).Output, fmt.Sprint(r.spec(t, listeners).Waived),
	} {
		for _, part := range []string{"tcp/7001", "tcp/7002", first + ":3", waiverReason, waiverLink, farOff} {
			g.Expect(text).To(ContainSubstring(part))
		}
	}
}

func TestExpiredAndUnusedWaiversAreReported(t *testing.T) {
	g := NewWithT(t)
	path := waiverFile(t,
		waiverOf(listeners, "ports: tcp/7001", "2020-01-01"),
		waiverOf(listeners, "ports: tcp/7009", farOff),
		waiverOf(noDrops, "ports: tcp/7001", farOff),
		waiverOf(listeners, "ports: tcp/7001, platforms: aws", farOff))
	r := offline(t, nil, append(strangers(t, "7001"), "--focus", "listen", "--waivers", path)...)
	r.expectRed(t, reasons{listeners: {"tcp/7001"}})
	g.Expect(r.waiverStatuses()).
		To(HaveExactElements(waiver.Expired, waiver.MatchedNothing, waiver.NotInRun, waiver.OtherCluster))
	for _, text := range []string{r.Stdout, read(t, r.dir, report.JUnitName)} {
		for _, line := range []string{
			`warning: \S+ waiver at \S+:3 \S+ expired after 2020-01-01`, `warning: \S+ waiver at \S+:4 .*matched nothing`,
			`note: \S+ waiver at \S+:5 .*was not in this run`, `note: \S+ waiver at \S+:6 .*another platform`,
		} {
			g.Expect(text).To(MatchRegexp(line))
		}
	}

	offline(t, nil, append(strangers(t), "--focus", "listen", "--strict", "--waivers", path)...).expectGreen(t, 2)
}

func TestAWaiverCannotPassWhatWasNotChecked(t *testing.T) {
	g := NewWithT(t)
	path := waiverFile(t,
		waiverOf(listeners, "ports: tcp/7001", farOff),
		waiverOf(listeners, `message: "could not check node *"`, farOff),
		waiverOf(documented, `message: "*documented matrix*"`, farOff))
	r := offline(t, nil, append(strangers(t, "7001")[:2], "--from", onOpenStack(t), "--focus", "has a row|is documented",
		"--waivers", path)...)
	r.expectRed(t, reasons{listeners: {"could not check node w1"}, documented: {"documented matrix"}})
	g.Expect(r.waiverStatuses()).To(HaveExactElements(waiver.Used, waiver.NotChecked, waiver.NotChecked))
}

// onOpenStack returns a synthetic dump that puts a cluster on a platform without a document.
func onOpenStack(t *testing.T) string {
	t.Helper()
	return file(t, "openstack.yaml", `{apiVersion: config.openshift.io/v1, kind: Infrastructure, metadata: {name: cluster},
		status: {platformStatus: {type: OpenStack}}}`)
}

func TestABadWaiverStopsTheRun(t *testing.T) {
	for spec, cause := range map[string]string{
		"validation: all is well":                         "there is no spec",
		"teardown: the run's pods and namespace are gone": "the teardown cannot be waived",
		e2eCommand: "the e2e command cannot be waived",
	} {
		path := waiverFile(t, waiverOf(spec, "ports: tcp/7001", farOff))
		offline(t, nil, "--from", smallDump, "--waivers", path).expectCouldNotRun(t, path+": line 3: spec: "+cause)
	}
	offline(t, nil, "--from", smallDump, "--waivers", "absent.yaml").expectCouldNotRun(t, "--waivers", "absent.yaml")
}

func TestTheDocumentedWaiverIsValid(t *testing.T) {
	_, example, _ := strings.Cut(read(t, "../../docs/reference/waivers.md"), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	r := offline(t, nil, "--from", smallDump, "--waivers", file(t, "waivers.yaml", example))
	NewWithT(t).Expect(r.summary.Waivers).To(HaveLen(1))
}

func TestAWaiverFileIsNeverOverwritten(t *testing.T) {
	const content = "formatVersion: 1\n"
	for _, name := range []string{report.SummaryName, report.JUnitName, "ginkgo.log", "raw-ss-tcp"} {
		path := file(t, name, content)
		args := []string{"--suite=validation", "--from", smallDump, "--waivers", path, "--artifact-dir", filepath.Dir(path)}
		program.Run(t, tests(t, noKubeconfig, append([]string{"run"}, args...)...)).Expect(t, 2, "would be overwritten")
		program.Run(t, tests(t, noKubeconfig, append([]string{"run", "--sweet"}, args...)...)).Expect(t, 2, "--sweet")
		NewWithT(t).Expect(read(t, path)).To(Equal(content))
	}
}

//go:build linux

package integration

import (
	"os"
	"regexp"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/internal/suite/report"
)

// page returns the run's page, having checked that it gives the summary's verdict.
func (r run) page(t *testing.T) string {
	t.Helper()
	g, text := NewWithT(t), read(t, r.dir, report.PageName)
	head := regexp.MustCompile(`id="verdict" class="(\w+)">\s*<div><h1>(.*)</h1><p>(.*)</p>`).FindStringSubmatch(text)
	g.Expect(head).NotTo(BeNil())
	g.Expect(head[2]).To(MatchRegexp("(?i)^" + string(r.summary.Verdict)))
	g.Expect(head[3]).To(Equal(r.summary.Counts.String()))
	if r.Code > 0 || r.summary.Verdict == report.Failed {
		g.Expect(head[1]).To(Equal("bad"))
	}
	return text
}

// section returns the part of a page that has an id.
func section(text, id string) string {
	return regexp.MustCompile(`(?s)<(section|figure) id="` + id + `">.*?</(section|figure)>`).FindString(text)
}

// marksOf returns the answers in a row of the page's table: documented, listening, allowed, probed and used.
func marksOf(text, group, port string) (answers []string) {
	row := regexp.MustCompile(`<code>` + port + `</code>.*\n<td>` + group + `<.*`).FindString(section(text, "rows"))
	for _, label := range regexp.MustCompile(`aria-label="([^"]+)"`).FindAllStringSubmatch(row, -1) {
		answers = append(answers, label[1])
	}
	return answers
}

func TestEveryKindOfRunLeavesAPage(t *testing.T) {
	const unchecked = "not checked"
	t.Run("offline", func(t *testing.T) {
		g := NewWithT(t)
		text := offline(t, nil, "--from", smallDump, "--sockets", "w1="+file(t, "w1", "tcp LISTEN 0 1 *:7004 *:*")).page(t)
		g.Expect(marksOf(text, "worker", "tcp/7004")).To(Equal([]string{"no", "yes", unchecked, unchecked, unchecked}))
		g.Expect(marksOf(text, "worker", "tcp/10250")).To(Equal([]string{"yes", "no", unchecked, unchecked, unchecked}))
		g.Expect(marksOf(text, "master", "tcp/6443")).To(Equal([]string{"yes", unchecked, unchecked, unchecked, unchecked}))
		g.Expect(section(text, "next")).To(ContainSubstring("Ingress,TCP,7004,"))
		g.Expect(section(text, "drops")).To(ContainSubstring("Not checked"))
	})
	t.Run("perimeter", func(t *testing.T) {
		text := perimeter(t, noKubeconfig, installerRules(t, `"6081", `, "")...).page(t)
		NewWithT(t).Expect(section(text, "audits")).To(ContainSubstring("on master, worker: udp/6081 (geneve)"))
		NewWithT(t).Expect(section(text, "picture")).To(ContainSubstring(`udp/6081</code> <em class="bad">fails`))
	})
	t.Run("bad usage", func(t *testing.T) {
		NewWithT(t).Expect(section(offline(t, nil, "--no-such-flag").page(t), "next")).To(ContainSubstring("no-such-flag"))
	})
	for signal, advice := range map[os.Signal]string{syscall.SIGINT: "The run stopped", syscall.SIGKILL: "was killed"} {
		t.Run(signal.String(), func(t *testing.T) {
			g := NewWithT(t)
			env, asked := silentCluster(t)
			cmd, wait := start(t, env, "--suite", "validation")
			g.Eventually(asked).Should(BeClosed())
			g.Expect(cmd.Process.Signal(signal)).To(Succeed())
			g.Expect(section(wait().page(t), "next")).To(ContainSubstring(advice))
		})
	}
}

package plugin_test

import (
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/internal/command/cli"
	"github.com/commatrix-tests/commatrix-tests/test/prereq"
)

func TestDiffFindsTheOnePortThatADocumentLacks(t *testing.T) {
	g := NewWithT(t)
	published := func(release string) string {
		return prereq.Shared(t, "data", "documented", "commatrix-"+release, "raw", "aws.csv")
	}
	r := run(t, "", "diff", published("main"), published("4.22"))
	g.Expect(r.err).To(MatchError(cli.ErrFailed))
	g.Expect(r.stdout).To(MatchRegexp(`^missing: .*tcp/2381 on "master".*\n    Ingress,TCP,2381,.*,master,false\n$`))
}

func TestDiffAsJSON(t *testing.T) {
	g := NewWithT(t)
	left := file(t, "left.csv", header+"Ingress,TCP,9000-9002,ns,web,,,worker,false\n")
	r := run(t, "Port;Protocol;Node Role\r\n9000-9001;tcp;Worker\r\n", "diff", left, "-", "-o", "json")
	g.Expect(r.err).To(MatchError(cli.ErrFailed))
	g.Expect(r.stdout).To(MatchJSON(`{"findings": [{"kind": "missing", "group": "worker", "protocol": "TCP",
		"minPort": 9002, "maxPort": 9002, "source": "", "rule": "Ingress,TCP,9002,ns,web,,,worker,false",
		"message": "only the left matrix has tcp/9002 on \"worker\", for \"ns/web\"", "change": "narrower"}]}`))

	g.Expect(must(t, "diff", left, left, "-o", "json").stdout).To(MatchJSON(`{"findings": []}`))
	g.Expect(run(t, "", "diff", left, "-").err).To(MatchError(ContainSubstring("standard input")))
}

func TestDocumentedPrintsWhatWasPublished(t *testing.T) {
	g := NewWithT(t)
	args := []string{"documented", "--platform", "aws", "--topology", "sno", "--release", "4.20"}
	theirs := prereq.Shared(t, "data", "documented", "commatrix-4.20", "raw", "aws-sno.csv")
	g.Expect(run(t, must(t, append(args, "--published-only")...).stdout, "diff", theirs, "-").err).NotTo(HaveOccurred())

	whole := run(t, must(t, args...).stdout, "diff", theirs, "-")
	g.Expect(whole.stdout).To(And(ContainSubstring("excess: "), Not(ContainSubstring("missing: "))))
}

func TestDocumentedFormats(t *testing.T) {
	g := NewWithT(t)
	for format, want := range map[string]string{"csv": header, "markdown": "| Direction |", "asciidoc": "|==="} {
		got := must(t, "documented", "--platform", "kind", "--format", format).stdout
		g.Expect(got).To(And(ContainSubstring(want), ContainSubstring("10250")))
	}
	g.Expect(strings.ToLower(must(t, "documented", "--platform", "kind", "--wide").stdout)).
		To(ContainSubstring("inferred"))
	g.Expect(run(t, "", "documented", "--platform", "mainframe").err).To(MatchError(ContainSubstring("baremetal")))
}

func TestDiffCallsAChangeWiderOrNarrower(t *testing.T) {
	const head = "Protocol,Port,NodeGroup,Sources,Action,Interfaces\n"
	for name, c := range map[string]struct{ left, right, want string }{
		"the same, in other words": {"TCP,22,w,10.0.0.0/8,,", "TCP,22,w,10.0.0.0/9,,\nTCP,22,w,10.128.0.0/9,,", ""},
		"a further source": {"TCP,22,w,10.0.0.0/8,,", "TCP,22,w,10.0.0.0/8;master,,",
			`excess: only the right matrix admits master to tcp/22 on "w" (wider)`},
		"a group in place of the cluster": {"TCP,22,w,cluster,,", "TCP,22,w,master,,",
			`missing: only the left matrix admits cluster to tcp/22 on "w" (narrower)`},
		"no source any more": {"TCP,22,w,10.0.0.0/8,,", "TCP,22,w,,,",
			`excess: only the right matrix admits anyone to tcp/22 on "w" (wider)`},
		"an interface": {"TCP,22,w,,,", "TCP,22,w,,,eth1",
			`missing: only the left matrix admits anyone to tcp/22 on "w", by other interfaces than eth1 (narrower)`},
		"a deny of a source": {"TCP,22,w,,,", "TCP,22,w,,,\nTCP,22,w,192.0.2.0/24,deny,",
			`missing: only the left matrix admits 192.0.2.0/24 to tcp/22 on "w" (narrower)`},
		"a deny that is lifted": {"TCP,22,w,,,\nTCP,111,w,,deny,", "TCP,22,w,,,",
			`excess: only the left matrix denies tcp/111 on "w" (wider)`},
	} {
		t.Run(name, func(t *testing.T) {
			folder := func(rows string) string { return filepath.Dir(file(t, "communication-matrix.csv", head+rows)) }
			r := run(t, "", "diff", folder(c.left), folder(c.right))
			NewWithT(t).Expect(strings.TrimSpace(r.stdout)).To(Equal(c.want))
			NewWithT(t).Expect(r.err != nil).To(Equal(c.want != ""))
		})
	}
}

package page

import (
	"archive/zip"
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/internal/suite/report"
	"github.com/commatrix-tests/commatrix-tests/test/internal/browser"
	"github.com/commatrix-tests/commatrix-tests/test/internal/program"
)

// dump is a made-up kind cluster of the nodes m1 and w1, with an undocumented tcp/9100.
const dump = "../../internal/command/plugin/testdata/cluster.yaml"

func file(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	NewWithT(t).Expect(os.WriteFile(path, []byte(content), 0o600)).To(Succeed())
	return path
}

func plugin(t *testing.T, args ...string) program.Result {
	t.Helper()
	return program.Run(t, program.Command(nil, program.Build(t, "oc-commatrix"), args...))
}

// generated returns the path of the dump's matrix in a format. Any other files of that format lie beside it.
func generated(t *testing.T, format string, args ...string) string {
	t.Helper()
	dir := t.TempDir()
	got := plugin(t, append([]string{"generate", "--from", dump, "--format", format, "--destDir", dir}, args...)...)
	NewWithT(t).Expect(got.Code).To(BeNumerically("<=", 1), got.Stderr) // a target's files may not serve as they are
	return filepath.Join(dir, "communication-matrix."+format)
}

// validated runs the validation suite on the dump, and returns the path of its page.
func validated(t *testing.T, code int, args ...string) string {
	t.Helper()
	dir := t.TempDir()
	program.Run(t, program.Command(nil, program.Build(t, "commatrix-tests"),
		append([]string{"run", "--suite", "validation", "--from", dump, "--artifact-dir", dir}, args...)...)).Expect(t, code)
	return filepath.Join(dir, report.PageName)
}

// served runs "oc commatrix serve" for as long as the test lasts, and returns its address.
func served(t *testing.T, args ...string) string {
	t.Helper()
	g := NewWithT(t)
	cmd := program.Command(nil, program.Build(t, "oc-commatrix"), append([]string{"serve"}, args...)...)
	stdout, err := cmd.StdoutPipe()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(cmd.Start()).To(Succeed())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	line, err := bufio.NewReader(stdout).ReadString('\n')
	g.Expect(err).NotTo(HaveOccurred())
	return strings.TrimSpace(line)
}

// filesIn returns the content of each file by its name, but for hidden ones.
func filesIn(t *testing.T, folder fs.FS) map[string]string {
	t.Helper()
	files := map[string]string{}
	NewWithT(t).Expect(fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || name[0] == '.' {
			return err
		}
		content, err := fs.ReadFile(folder, name)
		files[name] = string(content)
		return err
	})).To(Succeed())
	return files
}

// offered returns the files behind a page's links, by format and name. It unpacks archives.
func offered(t *testing.T, tab *browser.Tab) map[string]map[string]string {
	t.Helper()
	links := browser.Eval[map[string]map[string][]byte](tab, `Object.fromEntries(
		[...document.querySelectorAll("#downloads tr")].map(row => [row.cells[0].innerText,
			Object.fromEntries([...row.querySelectorAll("a")].map(a => [a.download, a.href.split(",")[1]]))]))`)
	formats := map[string]map[string]string{}
	for format, files := range links {
		formats[format] = map[string]string{}
		for name, content := range files {
			if formats[format][name] = string(content); filepath.Ext(name) == ".zip" {
				archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
				NewWithT(t).Expect(err).NotTo(HaveOccurred())
				formats[format] = filesIn(t, archive)
			}
		}
	}
	return formats
}

const policyHead = "apiVersion: commatrix.openshift.io/v1alpha1\nkind: FirewallPolicy\nmetadata: {name: cluster}\n"

func downloads(t *testing.T, b *browser.Browser) {
	g := NewWithT(t)
	stored := []string{"--from", file(t, "stored.yaml",
		policyHead+"spec: {mode: audit, guardNAT: true, rows: [{protocol: TCP, port: 7000}]}")}
	address, want := served(t, append(stored, "--from", dump)...), map[string]map[string]string{}
	for format := range offered(t, b.Open(t, address)) {
		want[format] = filesIn(t, os.DirFS(filepath.Dir(generated(t, format, stored...))))
	}
	for _, format := range []string{"csv", "json", "yaml", "markdown", "asciidoc", "nft", "mc", "butane", "firewalld"} {
		g.Expect(want).To(HaveKeyWithValue(format, Not(BeEmpty())))
	}
	for name, address := range map[string]string{
		"serve": address, "generate": "file://" + generated(t, "html", stored...),
		"a run": "file://" + validated(t, 1, stored...),
	} {
		tab := b.Open(t, address)
		g.Expect(offered(t, tab)).To(Equal(want), name)
		const csv, rules = "communication-matrix.csv", "communication-matrix-worker.nft"
		g.Expect(string(tab.Download(`a[download="`+csv+`"]`, csv))).To(Equal(want["csv"][csv]), name)
		g.Expect(string(tab.Download(`a[download="`+rules+`"]`, rules))).
			To(And(Equal(want["nft"][rules]), ContainSubstring("7000")), name)
		if name == "serve" {
			g.Expect(string(tab.Download("#downloads p a", "communication-matrix.html"))).To(ContainSubstring("tcp/7000"))
			tab.Screenshot("serve")
		}
		g.Expect(tab.Errors()).To(BeEmpty(), name)
	}

	for why, extra := range map[string][]string{
		"--allow-incomplete": {"--from", file(t, "pods.json", `{"kind": "PodList", "items": [{"metadata"`)},
		"--force":            {"--custom-entries-file", file(t, "deny.csv", "Protocol,Port,Action\nTCP,10250,deny")},
	} {
		tab := b.Open(t, "file://"+generated(t, "html", extra...))
		g.Expect(textOf(tab, "#downloads")).To(And(
			MatchRegexp(`butane, mc, nft\s+Not offered: .*`+why), Not(ContainSubstring(".nft")), ContainSubstring(".csv")))
	}
}

func largeDownload(t *testing.T, b *browser.Browser) {
	rows := []string{"Protocol,Port,NodeGroup,Service"}
	for port := range 5001 {
		rows = append(rows, fmt.Sprintf("UDP,%d,worker,%s", 1000+2*port, strings.Repeat("x", 450)))
	}
	entries := []string{"--custom-entries-file", file(t, "many.csv", strings.Join(rows, "\n"))}
	g, tab := NewWithT(t), b.Open(t, "file://"+generated(t, "html", entries...))
	want := read(t, generated(t, "csv", entries...))
	g.Expect(len(want)).To(BeNumerically(">", 2<<20), "more than Chromium takes in an address that it opens")
	g.Expect(string(tab.Download("#downloads a", "communication-matrix.csv")) == want).To(BeTrue())
	g.Expect(textOf(tab, "#downloads")).To(ContainSubstring("carries only the CSV"))
}

// serveReloads changes files. A live cluster changes in test/console, which has an API server.
func serveReloads(t *testing.T, b *browser.Browser) {
	objects, entries := file(t, "cluster.yaml", read(t, dump)), file(t, "ours.csv", "Protocol,Port\nTCP,7001")
	g, tab := NewWithT(t), b.Open(t, served(t, "--from", filepath.Dir(objects), "--custom-entries-file", entries))
	readAt := func() time.Time {
		stamp, _, _ := strings.Cut(textOf(tab, "#read"), ";")
		at, err := time.Parse("2006-01-02 15:04:05 MST", stamp)
		g.Expect(err).NotTo(HaveOccurred())
		return at
	}
	first := readAt()
	g.Expect(filterBy(tab, "7000-9999")).To(ConsistOf("master tcp/7001", "worker tcp/7001", "worker tcp/9100"))

	time.Sleep(time.Until(first.Add(time.Second))) // the page tells whole seconds
	g.Expect(os.WriteFile(objects, []byte(strings.ReplaceAll(read(t, dump), "9100", "9200")), 0o600)).To(Succeed())
	g.Expect(os.WriteFile(entries, []byte("Protocol,Port,NodeGroup\nTCP,7002,master"), 0o600)).To(Succeed())
	tab.Do(chromedp.Reload())
	g.Expect(rowsOf(tab)).To(ConsistOf("master tcp/7002", "worker tcp/9200"))
	g.Expect(readAt()).To(And(BeTemporally(">", first), BeTemporally("<=", time.Now())))

	g.Expect(os.WriteFile(entries, []byte("Protocol,Port\nTCP,70000"), 0o600)).To(Succeed())
	tab.Do(chromedp.Reload())
	g.Expect(textOf(tab, "body")).To(And(ContainSubstring("ours.csv"), Not(ContainSubstring("9200"))), "no stale matrix")
}

func rowsToAdd(t *testing.T, b *browser.Browser) {
	listening := func(node string, ports ...int) string {
		var lines string
		for _, port := range ports {
			lines += fmt.Sprintf("tcp LISTEN 0 1 *:%d *:*\n", port)
		}
		return "--sockets=" + node + "=" + file(t, node, lines+"udp UNCONN 0 0 127.0.0.1:323 *:*\n")
	}
	args := []string{
		"--strict", "--focus", "is documented|has a row", listening("m1", 6443, 7003), listening("w1", 7004, 7005, 9100),
	}
	g, tab := NewWithT(t), b.Open(t, "file://"+validated(t, 1, args...))
	tab.Screenshot("report-rows-to-add")
	_, err := chromedp.CallBrowser(tab.Context(), cdpbrowser.SetPermission, cdpbrowser.SetPermissionParams{
		Permission: &cdpbrowser.PermissionDescriptor{Name: "clipboard-read"}, Setting: cdpbrowser.PermissionSettingGranted,
	})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(textOf(tab, "#copy")).To(Equal("Copy 4 rows"))
	tab.Do(chromedp.Click(chromedp.ID("copy")))
	g.Eventually(func() string { return textOf(tab, "#copied") }, "30s").Should(Equal("Copied."))
	copied := browser.Eval[string](tab, "navigator.clipboard.readText()")
	paths := map[string]string{"rows.csv": file(t, "rows.csv", copied)}

	// Do just what the page says.
	for _, code := range browser.Eval[[]string](tab, `[...document.querySelectorAll("#additions li code")]
		.map(code => code.textContent)`) {
		if command := regexp.MustCompile(`^oc commatrix (.*) > (.*)`).FindStringSubmatch(code); command != nil {
			paths[command[2]] = file(t, command[2], plugin(t, strings.Fields(command[1])...).Must(t).Stdout)
			continue
		}
		for _, word := range strings.Fields(code) {
			args = append(args, cmp.Or(paths[word], word))
		}
	}
	tab = b.Open(t, "file://"+validated(t, 0, args...))
	g.Expect(textOf(tab, "main")).To(And(HavePrefix("Passed"), Not(ContainSubstring("Rows to add"))))
	g.Expect(textOf(tab, "#table")).To(MatchRegexp(`10.0.0.0/8\s+always enforced`), "9100 was not opened to anyone")
}

func policyAndChanges(t *testing.T, b *browser.Browser) {
	before := filepath.Dir(generated(t, "csv", "--custom-entries-file", file(t, "old.csv", "Protocol,Port\nUDP,514")))
	const applied = "mode: audit, reconcile: Manual, ceiling: {allow: [{namespace: meters, ports: [tcp/9100]}]}, " +
		"rows: [{action: deny, protocol: TCP, port: 22, reason: <b>no shell}"
	args := []string{"--baseline", before, "--from", file(t, "stored.yaml", policyHead+
		"spec: {"+applied+", {protocol: TCP, port: 7000, group: worker, sources: [10.0.0.0/8]}]}\n"+
		"status: {history: [{number: 3, time: '2030-01-02T03:04:05Z', author: ann, spec: {"+applied+"]}}]}")}
	for name, address := range map[string]string{
		"serve": served(t, append(args, "--from", dump)...), "generate": "file://" + generated(t, "html", args...),
		"a run": "file://" + validated(t, 1, args...),
	} {
		g, tab := NewWithT(t), b.Open(t, address)
		g.Expect(textOf(tab, "header")).To(ContainSubstring("revision 3 was applied last"), name)
		g.Expect(textOf(tab, "#policy")).To(And(
			ContainSubstring("mode audit"), ContainSubstring(`deny tcp/22 ("<b>no shell")`),
			MatchRegexp(`not applied \(1\)\s+\+ allow tcp/7000 from 10.0.0.0/8 on group worker`),
			MatchRegexp(`3\s+2030-01-02 03:04:05 UTC\s+ann\s+audit`)), name)
		g.Expect(textOf(tab, "#decisions")).To(MatchRegexp(`tcp/22\s+every group`), name)
		g.Expect(textOf(tab, "#since")).
			To(MatchRegexp(`(?s)Wider now \(1\).*tcp/7000\s+worker.*Narrower now.*tcp/22\s+master.*udp/514`), name)
		if name == "generate" {
			tab.Screenshot("report-policy")
		}
	}
	plugin(t, "generate", "--from", dump, "--baseline", before).Expect(t, 2, "--baseline is for --format html")
}

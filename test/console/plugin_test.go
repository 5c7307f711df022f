package console

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"
	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/test/internal/browser"
)

const (
	hostile = `<img src=x onerror="window.owned=1">`

	generateButton = "#commatrix-generate"
	differencesTab = "[role=tab][id*=differences]"
)

// screen is a tab with the plugin's page.
type screen struct {
	*browser.Tab
	Gomega
	console *standIn
}

func (w world) open(t *testing.T, token, path string) screen {
	t.Helper()
	console := startConsole(t, w.host, w.backend, token)
	tab := w.browser.NewTab(t)
	tab.Do(chromedp.EmulateViewport(1440, 860), chromedp.Navigate(console.URL+path))
	return screen{tab, NewWithT(t), console}
}

// generated opens the page, clicks once, and waits for a text.
func (w world) generated(t *testing.T, token, text string) screen {
	t.Helper()
	s := w.open(t, token, "/communication-matrix")
	s.click(generateButton)
	s.shows(text)
	return s
}

// keepPicture takes the time for a screenshot only if there is a place for it. docs/guides/console.png is
// console-matrix.
func keepPicture(tab *browser.Tab, name string) {
	if os.Getenv("ARTIFACT_DIR") != "" {
		tab.Screenshot(name)
	}
}

func (s screen) click(selector string) { s.Do(chromedp.Click(chromedp.CSS(selector))) }

func (s screen) text(selector string) string {
	return browser.Eval[string](s.Tab, fmt.Sprintf("document.querySelector(%q)?.innerText ?? ''", selector))
}

func (s screen) shows(texts ...string) {
	for _, text := range texts {
		s.EventuallyWithOffset(1, func() string { return s.text("main") }).Should(ContainSubstring(text))
	}
}

// rows returns the table, with bars between the cells.
func (s screen) rows() []string {
	return browser.Eval[[]string](s.Tab,
		"[...document.querySelectorAll('tbody tr')].map(row => [...row.cells].map(cell => cell.textContent).join('|'))")
}

// set gives the field with a label a value, in the way that React takes for the user's.
func (s screen) set(label, value string) {
	browser.Eval[bool](s.Tab, fmt.Sprintf(`{
		const field = document.querySelector('[aria-label=%q]');
		Object.getOwnPropertyDescriptor(Object.getPrototypeOf(field), 'value').set.call(field, %q);
		field.dispatchEvent(new Event('change', {bubbles: true}));
	}`, label, value))
}

// download picks a format, and returns the file that the browser saves.
func (s screen) download(format, name string) string {
	s.click("#commatrix-download")
	s.Eventually(func() string { return s.text("#commatrix-download-" + format) }).Should(HavePrefix(format))
	return string(s.Download("#commatrix-download-"+format, name))
}

func (w world) empty(t *testing.T) {
	s := w.generated(t, w.reader, "The matrix is empty")
	s.shows("no nodes")
	s.Expect(s.text("main")).NotTo(ContainSubstring("Download"))
	keepPicture(s.Tab, "console-empty")
}

func (w world) notCompared(t *testing.T) {
	s := w.generated(t, w.reader, "not compared")
	s.Expect(s.rows()).To(HaveEach(HaveSuffix("|Not compared")))
	s.click(differencesTab)
	s.shows("there is no documented matrix for this cluster")
	s.Expect(s.text("main")).NotTo(ContainSubstring("No difference"))
}

func (w world) generates(t *testing.T) {
	s := w.open(t, w.reader, "/")
	s.Eventually(func() string { return s.text("nav") }).Should(MatchRegexp(`Networking\s+Communication matrix`))
	s.Expect(chromedp.RunResponse(s.Context(), chromedp.Click(chromedp.CSS("nav a")))).Error().To(Succeed())
	s.shows("No matrix yet")
	keepPicture(s.Tab, "console-start")
	func() {
		s.console.hold.Lock()
		defer s.console.hold.Unlock()
		s.click(generateButton)
		s.shows("Reading the cluster")
		keepPicture(s.Tab, "console-loading")
	}()
	const exporter = "worker|TCP|9100|monitoring||node-exporter|node-exporter|anyone|Required|Not documented"
	s.Eventually(s.rows).Should(ContainElements(exporter,
		"master|TCP|6443|kube-system||kube-apiserver|kube-apiserver|any|Required|Documented"))
	all := s.rows()
	s.shows("kubeadm 1.34.3")
	s.Expect(s.text("main")).NotTo(ContainSubstring("incomplete"))
	keepPicture(s.Tab, "console-matrix")

	s.Do(chromedp.SendKeys(chromedp.CSS("input[type=search]"), "Monitoring tcp"))
	s.Eventually(s.rows).Should(ConsistOf(exporter))
	s.set("Filter by port or name", "tcp/30080")
	s.Eventually(s.rows).Should(ConsistOf(HavePrefix("every group|TCP|30000-32767|")))
	for _, words := range []string{"9100/tcp", "workers 9100", "TCP:9100", `"node-exporter"`} {
		s.set("Filter by port or name", "910")
		s.shows("Nothing matches")
		s.set("Filter by port or name", words)
		s.Eventually(s.rows).Should(ConsistOf(exporter), words)
	}
	s.Do(chromedp.Reload())
	s.click(generateButton)
	s.Eventually(s.rows).Should(ConsistOf(exporter), "the filter is in the address")
	s.shows("read at")
	s.set("Filter by port or name", "")
	s.set("Filter by group", "worker")
	s.set("Filter by protocol", "TCP")
	s.Eventually(s.rows).Should(And(ContainElements(exporter, HavePrefix("every group|")),
		HaveEach(MatchRegexp(`^(worker|every group)\|TCP\|`))))
	keepPicture(s.Tab, "console-filtered")
	s.set("Filter by port or name", "6443")
	s.shows("Nothing matches")
	s.click("#commatrix-clear")
	s.Eventually(s.rows).Should(Equal(all))

	s.click(differencesTab)
	s.Eventually(s.rows).Should(ConsistOf(
		And(HavePrefix("worker|TCP|9100|Not documented|"), ContainSubstring("Ingress,TCP,9100,monitoring,")),
		ContainSubstring(",default,kubernetes,"), // the port on which the test's own API server really listens
		HavePrefix("worker|TCP|10256|Documented, not found|")))
	s.shows("kubeadm-mno.csv")
	keepPicture(s.Tab, "console-differences")
	s.Expect(s.Errors()).To(BeEmpty())
	s.Expect(s.Requests()).To(HaveEach(HavePrefix(s.console.URL)))
}

func (w world) forbidden(t *testing.T) {
	s := w.generated(t, w.noPods, "You may not read")
	s.shows(`cannot list resource "pods"`)
	s.Expect(s.rows()).To(BeEmpty())
	s.Expect(s.text("main")).NotTo(ContainSubstring("Download"))
	keepPicture(s.Tab, "console-forbidden")
}

func (w world) incomplete(t *testing.T) {
	s := w.generated(t, w.noVolumes, "This matrix may be incomplete")
	s.shows("reading persistentvolumes is forbidden")
	s.download("csv", "communication-matrix.csv")
	s.shows("communication-matrix.csv, which may be incomplete")
	keepPicture(s.Tab, "console-incomplete")
}

func (w world) errors(t *testing.T) {
	s := w.generated(t, "expired", "could not be generated")
	s.shows("log in again")
	keepPicture(s.Tab, "console-error")

	s = w.generated(t, w.reader, "node-exporter")
	s.console.Close()
	s.click("#commatrix-download")
	s.click("#commatrix-download-csv")
	s.shows("Nothing was downloaded")
	s.click(generateButton)
	s.shows("could not be generated")
	s.Expect(s.rows()).To(BeEmpty(), "the old matrix must not pass for the new one")
}

func (w world) downloads(t *testing.T) {
	s := w.generated(t, w.reader, "node-exporter")
	s.Expect(s.download("csv", "communication-matrix.csv")).To(ContainSubstring("Ingress,TCP,9100,monitoring,"))
	s.shows("Downloaded communication-matrix.csv")
	s.Expect(unzip(t, []byte(s.download("mc", "communication-matrix-mc.zip")))).To(And(HaveLen(3),
		HaveKey("mc-master.yaml"), HaveKey("mc-worker.yaml"), HaveKey("node-disruption-policy.yaml")))
	s.shows("with warnings", "no MachineConfigPool is named worker")
	s.click("#commatrix-download")
	s.Eventually(func() string { return s.text("[role=menu]") }).Should(ContainSubstring("MachineConfigs"))
	keepPicture(s.Tab, "console-download")
	s.Expect(s.Errors()).To(BeEmpty())
}

func (w world) hostileNames(t *testing.T) {
	s := w.generated(t, w.reader, hostile)
	harmless := func() {
		s.ExpectWithOffset(1, s.rows()).To(ContainElement(ContainSubstring(hostile)))
		s.ExpectWithOffset(1, browser.Eval[bool](s.Tab, "!window.owned && !document.querySelector('img')")).To(BeTrue())
	}
	harmless()
	s.click(differencesTab)
	s.shows("add this row")
	harmless()
	s.Expect(s.Errors()).To(BeEmpty())
}

func (w world) decisions(t *testing.T) {
	entries := filepath.Join(t.TempDir(), "entries.csv")
	NewWithT(t).Expect(os.WriteFile(entries, []byte("Direction,Protocol,Port,NodeGroup,Sources,Action,Service\n"+
		"Ingress,OSPF,,worker,10.0.0.0/8,allow,bird\nIngress,253,,worker,,allow,\n"+
		"Ingress,GRE,,worker,192.0.2.0/24,deny,<img src=x>\nIngress,TCP,9100,worker,,deny,\n"), 0o600)).To(Succeed())
	w.backend = startBackend(t, w.cluster, "--custom-entries-file", entries)
	s := w.generated(t, w.reader, "Closed on purpose")
	s.Expect(s.rows()).To(And(ContainElement(HavePrefix("worker|OSPF|||bird|||10.0.0.0/8 Always enforced|")),
		Not(ContainElement(ContainSubstring("9100")))))
	keepPicture(s.Tab, "console-sources")
	for _, word := range []string{"ip/253", "253"} {
		s.set("Filter by port or name", "bird")
		s.Eventually(s.rows).Should(ConsistOf(HavePrefix("worker|OSPF|")))
		s.set("Filter by port or name", word)
		s.Eventually(s.rows).Should(ConsistOf(HavePrefix("worker|253||")))
	}
	s.set("Filter by port or name", "")
	s.click("[role=tab][id*=denied]")
	s.Eventually(s.rows).Should(ConsistOf(HavePrefix("worker|GRE||192.0.2.0/24|<img src=x>|the custom entry"),
		HavePrefix("worker|TCP|9100|all whom no custom entry admits|")))
	s.Expect(browser.Eval[bool](s.Tab, "!document.querySelector('img')")).To(BeTrue())
	s.Expect(s.Errors()).To(BeEmpty())
	keepPicture(s.Tab, "console-decisions")
}

func (w world) withoutConsole(t *testing.T) {
	g, address := NewWithT(t), serve(t, w.cluster)
	g.Expect(address.Hostname()).To(Equal("127.0.0.1"))
	tab := w.browser.Open(t, address.String())
	text := func() string { return browser.Eval[string](tab, "document.body.textContent") }
	g.Expect(text()).To(And(ContainSubstring("9100"), ContainSubstring("node-exporter"), ContainSubstring(hostile)))
	g.Expect(browser.Eval[bool](tab, "!window.owned && !document.querySelector('img')")).To(BeTrue())
	g.Expect(tab.Errors()).NotTo(ContainElement(Not(ContainSubstring("favicon"))))
	keepPicture(tab, "console-loopback")

	readAt := func() string { return browser.Eval[string](tab, "document.getElementById('read').textContent") }
	first := readAt()
	w.addPod(t, "w2", "default", "latecomer", 7002)
	g.Eventually(func() string {
		tab.Do(chromedp.Reload())
		return readAt()
	}).ShouldNot(Equal(first))
	g.Expect(text()).To(ContainSubstring("latecomer"))
	tab.Do(chromedp.Navigate("http://" + address.Host + "/"))
	g.Expect(text()).To(And(ContainSubstring("the whole address"), Not(ContainSubstring("9100"))))
}

func (w world) large(t *testing.T) {
	var ports []int32
	for i := range int32(300) {
		ports = append(ports, 11000+2*i)
	}
	w.addPod(t, "w2", "default", "many", ports...)
	s := w.generated(t, w.reader, "1 - 100 of 3")
	s.Expect(s.rows()).To(HaveLen(100))
	s.click("[data-action=next]")
	s.shows("101 - 200 of 3")
	s.set("Filter by port or name", "11598")
	s.Eventually(s.rows).Should(ConsistOf(HavePrefix("worker|TCP|11598|")), "a filter must go back to the first page")
	s.download("aws", "communication-matrix-aws.zip")
	s.shows("which does not serve as it is", "quota")
	keepPicture(s.Tab, "console-failure")
}

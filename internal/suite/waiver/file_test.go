package waiver

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

const valid = `formatVersion: 1
waivers:
- spec: holds
  ports: tcp/80
  reason: known
  link: https://bugs.example/1
  expires: 2030-01-31
`

func parse(t *testing.T, text string) ([]Waiver, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	NewWithT(t).Expect(os.WriteFile("w.yaml", []byte(text), 0o600)).To(Succeed())
	return ReadFile("w.yaml", func(name string) (string, error) {
		if name == "absent" {
			return "", errors.New("no such spec")
		}
		return name, nil
	})
}

func TestVersion1ReadsAlikeHoweverItWasSaved(t *testing.T) {
	g := NewWithT(t)
	clean, err := os.ReadFile(filepath.Join("testdata", "v1.yaml"))
	g.Expect(err).NotTo(HaveOccurred())
	want, err := parse(t, string(clean))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(want).To(HaveLen(2))
	first := want[0]
	g.Expect(first.message.MatchString("on node w1 has")).To(BeTrue())
	first.message = nil
	g.Expect(first).To(Equal(Waiver{
		Grounds: Grounds{"w.yaml:4", "The café's exporter is not documented yet.", "https://bugs.example/1", "2030-01-31"},
		Spec:    "validation: every port in the live matrix is documented", kind: matrix.Missing, group: "worker",
		about: []matrix.Flow{
			{Direction: matrix.Ingress, Protocol: matrix.TCP, Ports: matrix.PortRange{Min: 9100, Max: 9105}},
		},

		platforms: []string{"aws", "baremetal"}, topologies: []string{"sno"}, releases: []string{"4.20", "4.22"},
	}))
	g.Expect(want[1].Link).To(Equal(first.Link))

	crlf := strings.ReplaceAll(string(clean), "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	g.Expect(err).NotTo(HaveOccurred())
	for _, text := range []string{"\ufeff" + crlf, utf16} {
		g.Expect(parse(t, text)).To(Equal(want))
	}
	for i := range want {
		want[i].Reason = strings.ReplaceAll(want[i].Reason, "é", "\ufffd")
	}
	g.Expect(parse(t, strings.ReplaceAll(crlf, "é", "\xe9"))).To(Equal(want), "in Windows-1252")
}

func TestAFileMayHaveNoWaiverOrSeveralDocuments(t *testing.T) {
	for text, count := range map[string]int{
		"": 0, "\n# none\n": 0, "---\n": 0, "{}": 0, "formatVersion: 1": 0, "formatVersion: 1\nwaivers:": 0,
		"formatVersion: 1\nwaivers: []": 0, valid + "---\n" + valid + "---\n": 2,
	} {
		NewWithT(t).Expect(parse(t, text)).To(HaveLen(count), "%q", text)
	}
}

func TestErrorsNameFileLineAndCause(t *testing.T) {
	const ports = "ports: tcp/80"
	for _, c := range []struct{ old, with, want string }{
		{"formatVersion: 1", "formatVersion: 2\nnew: key", `line 1: formatVersion is "2"`},
		{"formatVersion: 1\n", "", `line 1: the file lacks "formatVersion: 1"`},
		{"formatVersion", "```yaml\nformatVersion", "line 1: found character"},
		{"formatVersion: 1\n", "```yaml\nformatVersion: 1\n", "remove the lines with ```"},
		{"formatVersion: 1", "formatVersion:\u00a01", "the file has no-break spaces"},
		{"waivers:", "waiver:", `line 2: a waiver file has no key "waiver"`},
		{valid, "- spec: holds", "line 1: a waiver file must be a mapping"},
		{"- spec", "  spec", "line 3: waivers must be a list"},
		{"- spec", "- \n- spec", "line 3: a waiver must be a mapping"},
		{"holds", "e2e: holds", "line 3: mapping values are not allowed in this context; indent with spaces, and quote"},
		{ports, "message: the caf\xe9 on node w1", "would match nothing; line 4 has a byte that is not UTF-8"},
		{"holds", "absent", "line 3: spec: no such spec"},
		{"holds", "[a, b]", "line 3: spec must be text"},
		{"- spec: holds", "-", "the waiver lacks spec"},
		{"  reason: known\n", "", "line 3: the waiver lacks reason"},
		{"  link: https://bugs.example/1\n", "", "line 3: the waiver lacks link"},
		{"  expires: 2030-01-31\n", "", "line 3: the waiver lacks expires"},
		{"known", `" "`, "line 5: reason is empty"},
		{"https://bugs.example/1", "#1234", "line 6: link is empty: quote a value that starts with #"},
		{"2030-01-31", "01/02/2030", `line 7: expires: "01/02/2030" is not a date`},
		{"2030-01-31", "2030-02-30", "line 7: expires:"},
		{ports, "port: tcp/80", `line 4: a waiver has no key "port"`},
		{ports, "ports: 80", `line 4: ports: "80" is not a protocol with its ports`},
		{ports, ports + "\n  ports: tcp/81", "line 5: ports is given twice"},
		{ports, ports + "\n  group:", "line 5: group is empty"},
		{ports, ports + "\n  platforms: []", "line 5: platforms is empty"},
		{ports, ports + "\n  platforms: aws, gcp", `line 5: platforms: "aws, gcp" is not one`},
		{ports, ports + "\n  topologies: [ha]", `line 5: topologies: "ha" is neither`},
		{ports, ports + "\n  releases: [4.22.1]", `line 5: releases: "4.22.1" is not`},
		{ports, ports + "\n  kind: unknown", "what could not be checked cannot be waived"},
		// There is no blanket waiver.
		{ports, "group: worker", "line 3: the waiver must say which findings"},
		{ports, "ports: tcp/1-65535", "line 4: ports: tcp/1-65535 would hide"},
		{ports, "ports: tcp/32768-60999", "line 4: ports: tcp/32768-60999 would hide"},
		{ports, "ports: [tcp/80, tcp/32768-60999]\n  kind: missing", "line 4: ports: tcp/32768-60999 would hide"},
		{ports, "ports: tcp/1-65535\n  kind: excess", "line 4: ports: tcp/1-65535 would hide"},
		{ports, "ports: tcp/1-65535\n  kind: excess\n  message: open", "line 4: ports: tcp/1-65535 would hide"},
		{ports, "ports: tcp/1-65535\n  message: is closed to the cluster", "line 4: ports: tcp/1-65535 would hide"},
		{ports, "ports: ip/6", `line 4: ports: "ip/6" is not a protocol with its ports`},
		{ports, "ports: tcp", `line 4: ports: "tcp" is not a protocol with its ports`},
		{ports, `message: "* * * * * * * * * * node * * * * * * * * *"`, "would hide findings"},
	} {
		_, err := parse(t, strings.Replace(valid, c.old, c.with, 1))
		NewWithT(t).Expect(err).To(MatchError(And(HavePrefix("w.yaml: line "), ContainSubstring(c.want))))
	}
}

func TestALinkIsAnyReferenceToATicket(t *testing.T) {
	for written, want := range map[string]string{
		"BUG-1": "BUG-1", "1234": "1234", `"#12"`: "#12", "|\n    CHG0031,\n    in the safe": "CHG0031, in the safe",
	} {
		NewWithT(t).Expect(parse(t, strings.Replace(valid, "https://bugs.example/1", written, 1))).
			To(ConsistOf(HaveField("Link", want)))
	}
}

func TestASpecAndAGroupAreTakenAsTheyArePasted(t *testing.T) {
	NewWithT(t).Expect(parse(t, strings.Replace(valid, "holds", "it\u00a0holds\n  group: Worker", 1))).
		To(ConsistOf(Satisfy(func(w Waiver) bool { return w.Spec == "it holds" && w.group == "worker" })))
}

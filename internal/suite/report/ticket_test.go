package report_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/internal/suite/report"
	"github.com/commatrix-tests/commatrix-tests/internal/suite/waiver"
)

func TestOnlyATicketWithAnAddressIsALinkOnThePage(t *testing.T) {
	g := NewWithT(t)
	for link, linked := range map[string]bool{
		"https://bugs.example/1": true, "http://bugs/1": true,
		"BUG-1": false, "javascript://x/1": false, "//bugs.example/1": false, "https://bugs.example and BUG-1": false,
	} {
		excused := passed
		excused.Waived = []waiver.Waived{{Waiver: waiver.Grounds{Link: link}}}
		s := report.Summary{Specs: []report.Result{excused}}
		s.Judge()
		html, err := s.HTML()
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(string(html)).To(ContainSubstring(">" + link + "<"))
		g.Expect(strings.Contains(string(html), link+"</a>")).To(Equal(linked), link)
	}
}

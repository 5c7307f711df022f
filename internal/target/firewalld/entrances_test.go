package firewalld_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/internal/target"
)

func TestAZoneThatMayBeTheDefaultIsNeverPassedOver(t *testing.T) {
	const (
		api    = `<port port="6443" protocol="tcp"/>`
		eth1   = `<interface name="eth1"/>`
		source = `<source address="192.0.2.0/24"/>`
	)
	for name, test := range map[string]struct{ site, public, conf, interfaces, want string }{
		"another zone":          {site: eth1 + api, public: " ", want: "unknown all"},
		"one with a source":     {site: eth1 + api, public: source + api, want: "unknown all"},
		"one on loopback":       {site: eth1 + api, public: `<interface name="lo"/>`, want: "unknown all"},
		"and no interface":      {site: api, public: source + api, want: "unknown all"},
		"beside what is known":  {site: eth1, public: " ", want: "missing tcp/6443,unknown all"},
		"an unbound interface":  {site: eth1 + api, interfaces: "eth0", want: "unknown all"},
		"the default is known":  {site: eth1 + api, public: " ", conf: "public", want: "missing tcp/6443"},
		"the default is ours":   {site: eth1 + api, public: " ", conf: "site"},
		"the interface is ours": {site: eth1 + api, public: " ", interfaces: "eth1"},
		"no other zone":         {site: eth1 + api},
		"one zone in all":       {site: api, interfaces: "eth0"},
	} {
		t.Run(name, func(t *testing.T) {
			g, c := NewWithT(t), groupsCaseOf("master tcp/6443")
			c.Options.Interfaces = strings.Fields(test.interfaces)
			inputs := []target.Input{{Name: "site.xml", Text: "<zone>" + test.site + "</zone>"}}
			if test.public != "" {
				inputs = append(inputs, target.Input{Name: "public.xml", Text: "<zone>" + test.public + "</zone>"})
			}
			if test.conf != "" {
				inputs = append(inputs, target.Input{Name: "firewalld.conf", Text: "DefaultZone=" + test.conf})
			}
			v := c.Audit(t, inputs)
			g.Expect(brief(v.Findings)).To(Equal(test.want))
			if test.public == "" && test.want == "" {
				g.Expect(v.Warnings).To(ContainElement(ContainSubstring("default zone")), "a guess is owned up to")
			}
		})
	}
}

func TestRenderedZonesNeedNoDefaultZone(t *testing.T) {
	c := caseOf(handRows...)
	c.Options.Interfaces = []string{"eth0"}
	inputs := renderedFiles(t, c)
	c.Options.Interfaces = nil
	NewWithT(t).Expect(c.Audit(t, inputs).Findings).To(BeEmpty())
}

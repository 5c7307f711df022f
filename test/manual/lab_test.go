//go:build linux && long

package manual

import (
	"slices"
	"strings"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/test/internal/program"
)

func TestTheManualOnALab(t *testing.T) {
	r := newReader(t)
	program.Build(t, "commatrix-agent")
	t.Log("All is built")
	lab := program.NewLiveLab(t)
	lab.Run(t, "up", "--nodes", "1").Must(t)
	kubeconfig := lab.Line(t, "kubeconfig")
	r.Admit(t, kubeconfig)
	run := func(t *testing.T, args ...string) {
		program.Run(t, r.Command(r.Dir, r.env(kubeconfig), args...)).Must(t)
	}
	run(t, "kubectl", "create", "--filename", inCheckout(t, "test/manual/testdata/shop.yaml"))
	run(t, "kubectl", "rollout", "status", "--namespace=shop", "deployment/web", "--timeout=3m")

	ran, firewalled := map[string]bool{}, false
	r.onLab = func(t *testing.T, c command, class class) string {
		var more []string
		switch line := c.String(); {
		case slices.Contains(walkThroughs, strings.Split(c.place, ":")[0]): // which have a lab of their own
			return ""
		case class == onNode:
			return expectEndsWell(t, c, lab.Run(t, append([]string{"exec", "cp"}, c.direct()...)...))
		case strings.HasPrefix(line, "commatrix-tests run ") && ran[line]: // takes minutes, and leaves nothing
			return ""
		case strings.HasPrefix(line, "oc-commatrix observe"):
			more = []string{"--duration", "5s"}
		case strings.HasPrefix(line, "oc-commatrix firewall apply"):
			firewalled = true
		}
		ran[c.String()] = true
		return expectEndsWell(t, c, r.start(t, c, kubeconfig, more...))
	}
	r.follow(t, func(t *testing.T) {
		if firewalled {
			firewalled = false
			run(t, "oc-commatrix", "firewall", "remove")
		}
	})
	if len(ran) == 0 {
		t.Error("no command ran on the lab")
	}
}

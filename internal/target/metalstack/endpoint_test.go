package metalstack_test

import (
	"strings"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/internal/target"
	"github.com/commatrix-tests/commatrix-tests/internal/target/targettest"
)

const cutOff = "cut off from its own API"

func TestTheAPIsPortMustBeOpenBothWays(t *testing.T) {
	v := located("master tcp/6443 any").Audit(t, targettest.Files(template(`{
  ingress: [{protocol: TCP, ports: [6443], from: [0.0.0.0/0]}],
  egress: [{protocol: TCP, ports: [443], to: [0.0.0.0/0]}]}`)))
	if !mentions(v.Warnings, "no egress rule allows the TCP port 6443") || !mentions(v.Warnings, "default is 443") {
		t.Errorf("warnings: %q", v.Warnings)
	}
}

func TestNewRulesLeaveTheWayToTheAPIOpen(t *testing.T) {
	c := located("master tcp/6443 any")
	for i, file := range c.RoundTrip(t, nil).Files {
		files := targettest.Files(string(file.Content))
		if i != 1 { // the proposal's is the cluster itself
			files = targettest.Files(string(file.Content), endpoint(6443))
		}
		if v := c.Audit(t, files); len(v.Findings)+len(v.Warnings) > 0 {
			t.Errorf("%s: %+v", file.Name, v)
		}
	}
	for _, more := range []string{"", "\n---\n" + allocated} {
		model := storeOf(t, template("null")+"\n---\n"+endpoint(8443)+more)
		targettest.Expect(t, c.ApplyPlan(t, model, target.Sync))
		if v := c.Audit(t, model.Dump()); mentions(v.Warnings, cutOff) {
			t.Errorf("%q in %s", v.Warnings, model.objects)
		}
	}
}

func TestTheEndpointsPortIsNeededByTheAPIsClients(t *testing.T) {
	rules := apiOut("[{from: [{cidr: 192.0.2.0/24}], ports: [{port: 6443}]},\n" +
		"  {ports: [{port: 443}], from: [{cidr: 192.0.2.0/24}]}]")
	capi := object("cluster.x-k8s.io/v1beta1", "Cluster", "name: c, namespace: ns",
		"{controlPlaneEndpoint: {host: api, port: 443}}")
	for _, cluster := range []string{endpoint(443), provided("MetalStackCluster", "{}"), capi} {
		located("master tcp/6443 192.0.2.0/24").Mutate(t, rules+"\n---\n"+cluster, []targettest.Mutation{
			{Name: "removed", Old: "[{port: 443}], from", New: "[], from",
				Want: []string{"missing master tcp/443 192.0.2.0/24"}},
			{Name: "widened", Old: ", from: [{cidr: 192.0.2.0/24}]", Want: []string{"world master tcp/443 0.0.0.0/0"}},
		}...)
	}
}

// The matrix does not know the address from which the nodes come back in.
func TestNobodyLosesTheEndpointsPort(t *testing.T) {
	initial := template("{ingress: [{protocol: TCP, ports: [80, 443], from: [198.51.100.0/24]}]}")
	later := policy("commatrix", "{ingress: [{from: [{cidr: 198.51.100.0/24}], ports: [{port: 80}, {port: 443}]}]}")
	for name, rules := range map[string]string{
		"initial rules": initial, "the first policy": initial + "\n---\n" + allocated, "a policy": later,
	} {
		for stated, cluster := range map[string]string{"stated": "\n---\n" + endpoint(443), "not stated": ""} {
			t.Run(name+", "+stated, func(t *testing.T) {
				requireOpen := func(text string) {
					t.Helper()
					v := located("master tcp/443 198.51.100.0/24").Audit(t, targettest.Files(text))
					if found := targettest.Summary(v.Findings); mentions(found, "missing") || mentions(found, "tcp/80") {
						t.Errorf("%q in %s", found, text)
					}
				}
				c, model := located("master tcp/6443 192.0.2.0/24"), storeOf(t, rules+cluster)
				c.Options.Existing = model.Dump()
				c.ApplyPlan(t, model, target.Reset)
				if last := model.objects[len(model.objects)-1]; strings.Contains(last, "NetworkPolicy") {
					requireOpen(last)
				} else {
					requireOpen(model.objects[0])
				}

				r, err := c.Target.Render(c.Cluster, c.Options)
				if err != nil {
					t.Fatal(err)
				}
				requireOpen(string(r.Files[len(r.Files)-1].Content))
				if rules != later {
					requireOpen(string(r.Files[0].Content))
				}
			})
		}
	}
}

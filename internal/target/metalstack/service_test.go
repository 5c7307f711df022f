package metalstack_test

import (
	"strings"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/internal/target"
	"github.com/commatrix-tests/commatrix-tests/internal/target/targettest"
)

const controlPlane, elsewhere = "203.0.113.5", "203.0.113.99"

func service(address, ports string) string {
	return object("v1", "Service", "name: lb, namespace: a", "{type: LoadBalancer, ports: "+ports+"}") +
		"\nstatus: {loadBalancer: {ingress: [{ip: '" + address + "'}]}}"
}

// apiOut is a policy that lets the nodes out to their API, and has these ingress rules.
func apiOut(ingress string) string {
	return policy("p", "{egress: [{to: [{cidr: 0.0.0.0/0}], ports: [{port: 443}, {port: 6443}]}], ingress: "+ingress+"}")
}

func TestAServiceOpensOnlyItsOwnAddress(t *testing.T) {
	const ports = "[{port: 6443}, {port: 80}]"
	api, closed := endpoint(6443), apiOut("[]")
	missing, unknown := []string{"missing master tcp/6443 0.0.0.0/0"}, []string{"unknown master tcp/6443 0.0.0.0/0"}
	for name, c := range map[string]struct{ files, want []string }{
		"the control plane's":    {[]string{api, closed, service(controlPlane, ports)}, nil},
		"another":                {[]string{api, closed, service(elsewhere, ports)}, missing},
		"none yet":               {[]string{api, closed, service("", ports)}, unknown},
		"the API's is not known": {[]string{closed, service(elsewhere, ports)}, unknown},
		"no controller":          {[]string{api, template("{}"), service(controlPlane, ports)}, unknown},
	} {
		t.Run(name, func(t *testing.T) {
			v := located("master tcp/6443 any").Audit(t, targettest.Files(c.files...))
			targettest.Expect(t, v.Findings, c.want...)
			if mentions(v.Warnings, "no ingress rule") != (c.want != nil) || !mentions(v.Notes, "tcp/80") {
				t.Errorf("warnings %q, notes %q", v.Warnings, v.Notes)
			}
		})
	}
}

func TestAServiceIsExcessOnlyForTheAPI(t *testing.T) {
	c := located("master tcp/6443 192.0.2.0/24")
	narrow := apiOut("[{from: [{cidr: 192.0.2.0/24}], ports: [{port: 6443}]}]")
	targettest.Expect(t, c.Audit(t, targettest.Files(narrow, service(elsewhere, "[{port: 80}, {port: 443}]"))).Findings)
	targettest.Expect(t, c.Audit(t, targettest.Files(narrow, endpoint(6443),
		service(controlPlane, "[{port: 6443}]"))).Findings, "world master tcp/6443 0.0.0.0/0")
}

func TestTheControlPlanesServiceOpensNothingOnWorkers(t *testing.T) {
	v := located("master tcp/443 any", "worker tcp/443 any").Audit(t, targettest.Files(
		apiOut("[]"), endpoint(443), service(controlPlane, "[{port: 443}]")))
	targettest.Expect(t, v.Findings, "missing worker tcp/443 0.0.0.0/0")
}

func TestAServiceNeverStandsInForARuleThatIsRemoved(t *testing.T) {
	c := located("master tcp/6443 any")
	for _, address := range []string{controlPlane, elsewhere, ""} {
		model := storeOf(t, strings.Join([]string{
			service(address, "[{port: 6443}]"), endpoint(6443), apiOut("[{ports: [{port: 6443}, {port: 8080}]}]"),
		}, "\n---\n"))
		c.ApplyPlan(t, model, target.Reset)
		targettest.Expect(t, c.Audit(t, model.Dump()[1:]).Findings)
	}
}

func TestNoPlanRepeatsTheControlPlanesService(t *testing.T) {
	for address, want := range map[string]int{controlPlane: 0, elsewhere: 1, "": 1} {
		files := targettest.Files(service(address, "[{port: 6443}]"), endpoint(6443), apiOut("[]"))
		if plan := located("master tcp/6443 any").Plan(t, files, target.Sync); len(plan.Add) != want {
			t.Errorf("%q:\n%s", address, plan.Script())
		}
	}
}

func TestAServiceMeetsItsOwnRows(t *testing.T) {
	own := strings.Replace(service(elsewhere, "[{port: 80}]"), "name: lb", "name: server-of-80", 1)
	c := located("worker tcp/80 192.0.2.0/24")
	limited := strings.Replace(own, "ports:", "loadBalancerSourceRanges: [192.0.2.0/24], ports:", 1)
	c.Mutate(t, apiOut("[]")+"\n---\n"+limited, []targettest.Mutation{
		{Name: "at its node port", Old: "[{port: 80}]", New: "[{port: 8, nodePort: 80}]"},
		{Name: "narrowed", Old: "2.0/24", New: "2.0/25", Want: []string{"missing worker tcp/80 192.0.2.0/24"}},
		{Name: "widened", Old: "192.0.2.0/24", Want: []string{"world worker tcp/80 0.0.0.0/0"}},
		{Name: "another's", Old: "server-of-80", New: "b", Want: []string{"unknown worker tcp/80 192.0.2.0/24"}},
	}...)
	if plan := c.Plan(t, targettest.Files(apiOut("[]"), own), target.Sync); len(plan.Add) > 0 {
		t.Errorf("the Service is repeated:\n%s", plan.Script())
	}
}

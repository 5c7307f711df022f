package metalstack_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/internal/target"
	"github.com/commatrix-tests/commatrix-tests/internal/target/metalstack"
	"github.com/commatrix-tests/commatrix-tests/internal/target/targettest"
)

func TestABareAddressIsNoNetwork(t *testing.T) {
	rules := template(`{ingress: [{protocol: TCP, ports: [1], from: [192.0.2.7/32]}],
  egress: [{protocol: TCP, ports: [2], to: [192.0.2.8/32]}]}`)
	located("master tcp/1 192.0.2.7/32").Mutate(t, rules, []targettest.Mutation{
		{Name: "in", Old: "7/32", New: "7", Want: []string{"invalid"}, Blames: "ingress[0]"},
		{Name: "out", Old: "8/32", New: "8", Want: []string{"invalid"}, Blames: "egress[0]"},
	}...)
}

func TestOneRefusedRuleVoidsItsPolicy(t *testing.T) {
	rules := policy("p", `{ingress: [{ports: [{port: 1}]}],
  egress: [{to: [{cidr: 192.0.2.8/32}], ports: [{protocol: UDP, port: 2}]}]}`)
	want := []string{"missing master tcp/1 0.0.0.0/0", "invalid"}
	located("master tcp/1 any").Mutate(t, rules, []targettest.Mutation{
		{Name: "a bare address", Old: "8/32", New: "8", Want: want},
		{Name: "SCTP", Old: "UDP", New: "SCTP", Want: want},
		{Name: "lower case", Old: "UDP", New: "udp", Want: want},
	}...)
}

func TestNoPlanMovesARuleIntoAVoidPolicy(t *testing.T) {
	rules, err := metalstack.Target{}.Read(targettest.Files(
		policy("commatrix", "{}")+"\nstatus: {state: ignored}",
		policy("p", "{ingress: [{ports: [{port: 1}, {port: 2}]}]}")), target.Options{})
	if err != nil {
		t.Fatal(err)
	}
	plan, err := rules.(target.Planner).Plan(located("master tcp/1 any").Cluster, target.Reset)
	if !strings.Contains(fmt.Sprint(err), "has no effect") {
		t.Errorf("got %v and:\n%s", err, plan.Script())
	}
}

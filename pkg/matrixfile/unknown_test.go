package matrixfile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrixfile"
)

// inEachForm returns a row for tcp/5140 with one more column.
func inEachForm(title, value string) []string {
	return []string{
		fmt.Sprintf("Protocol,Port,NodeGroup,%s\nTCP,5140,worker,%q\n", title, value),
		fmt.Sprintf("| Protocol | Port | NodeGroup | %s |\n|--|--|--|--|\n| TCP | 5140 | worker | %s |\n", title, value),
		fmt.Sprintf("- {protocol: TCP, port: 5140, nodeGroup: worker, %q: %q}\n", title, value),
	}
}

func TestUsualSpellingsAreUnderstoodAndRemarksIgnored(t *testing.T) {
	const plain, narrow = "tcp/5140 allow ", "tcp/5140 allow 198.51.100.0/24"
	for _, c := range [][3]string{
		{"Source", "198.51.100.0/24", narrow}, {"Source CIDR", "198.51.100.0/24", narrow},
		{"source_ranges", "198.51.100.0/24", narrow}, {"Verdict", "drop", "tcp/5140 deny "},
		{"End Port", "5150", "tcp/5140-5150 allow "}, {"LastPort", "5140", plain}, {"endPort", "", plain},
		{"Notes", "10.0.0.1", plain}, {"Comment", "deny", plain}, {"Ticket", "OPS-12", plain}, {"Owner", "ops", plain},
		{"Support team", "ops", plain}, {"Resource", "x", plain}, {"Reviewed", "2026.1.2", plain},
		{"Enabled", "yes", plain}, {"Status", "Approved", plain}, {"Disabled", "false", plain}, {"Client IP", "", plain},
	} {
		for _, text := range inEachForm(c[0], c[1]) {
			row := read(t, text).Rows()[0]
			if got := fmt.Sprint(row, " ", row.Action(), " ", row.Enforced()); got != c[2] {
				t.Errorf("%q: got %q, want %q", text, got, c[2])
			}
		}
	}
	if got := fmt.Sprint(read(t, "Protocol,From Port,To Port\nTCP,80,81\nUDP,53,\nESP,,\n").Flows()); got !=
		"[esp tcp/80-81 udp/53]" {
		t.Errorf("got %s", got)
	}
}

func TestAColumnThatMayDecideIsRefusedByName(t *testing.T) {
	for _, c := range [][2]string{
		{"From", "office"}, {"Allowed Clients", "office"}, {"srcIPs", "office"}, {"IPv6", "no"}, {"Addresses", "x"},
		{"Iface", "eth1"}, {"Soruces", "office"}, {"Audience", "10.0.0.0/8"}, {"Audience", "fd00::/8"},
		{"Source Port", "53"}, {"Port 2", "5150"}, {"To", "5150"}, {"To Port", "8080"}, {"Nodes", "w1"},
		{"Enabled", "false"}, {"Status", "retired"}, {"Blocked", "x"}, {"Rule", "DENY"}, {"Allow?", "no"},
	} {
		for _, text := range inEachForm(c[0], c[1]) {
			if _, err := matrixfile.Read(strings.NewReader(text), "m", matrixfile.ReadOptions{}); err == nil ||
				!strings.Contains(err.Error(), c[0]) {
				t.Errorf("%q: got %v", text, err)
			}
		}
	}
}

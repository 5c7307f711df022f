package plugin

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/commatrix-tests/commatrix-tests/internal/command/cli"
	"github.com/commatrix-tests/commatrix-tests/internal/firewall/drops"
	"github.com/commatrix-tests/commatrix-tests/internal/judge"
	"github.com/commatrix-tests/commatrix-tests/internal/nftable"
	"github.com/commatrix-tests/commatrix-tests/internal/nftable/nftabletest"
	"github.com/commatrix-tests/commatrix-tests/internal/node/agent/wire"
	"github.com/commatrix-tests/commatrix-tests/internal/node/inventory"
	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrixfile"
)

func workerRows(texts string, reasons ...matrix.Reason) matrix.Matrix {
	var flows []matrix.Flow
	for text := range strings.FieldsSeq(texts) {
		flow, err := matrix.ParseFlow(text)
		if err != nil {
			panic(err)
		}
		flow.Group, flow.Reasons = "worker", reasons
		flows = append(flows, flow)
	}
	return matrix.New(flows...)
}

func withSources(flows []matrix.Flow) string {
	var all []string
	for _, flow := range flows {
		all = append(all, fmt.Sprintf("%s %s%v", flow.Group, flow, flow.Sources().List()))
	}
	return strings.Join(all, ", ")
}

const aNode, aStranger = "192.0.2.7", "198.51.100.1"

// judged returns what "drops" makes of a connection to node a, on which only tcp/80, tcp/443 and tcp/2379 listen.
func judged(port uint16, source string, live matrix.Matrix, loaded nftable.Loaded) drop {
	survey := &judge.Survey{Result: &derive.Result{
		Matrix: live, Groups: []derive.Group{{Name: "worker", Nodes: []string{"a"}}},
		Networks: matrix.Networks{Groups: map[string][]netip.Prefix{
			"worker": {netip.MustParsePrefix(aNode + "/32"), netip.MustParsePrefix("192.0.2.9/32")},
		}},
	}}
	from := netip.MustParseAddr(source)
	var reading inventory.Reading
	for _, port := range []uint16{80, 443, 2379} {
		reading.Sockets = append(reading.Sockets, inventory.Socket{
			Protocol: matrix.TCP, Port: port, Processes: []inventory.Process{{Name: "web", PID: 7}},
			Clients: []wire.Flow{{Source: from, Stage: wire.Open}}, // as audit mode lets anyone in
		})
	}
	survey.Readings = map[string]inventory.Reading{"a": reading}
	log := drops.NewLog("a", time.Now())
	key := wire.DropKey{Class: nftable.Connection, Protocol: matrix.TCP.Number(), Port: port, Source: from}
	log.AddDrops(wire.State{Drops: []wire.Drop{{DropKey: key, Packets: 1}}}, time.Now())
	log.AddListeners(reading, time.Now())
	return dropOf(log.Losses(drops.RefereeInForce("a", survey, loaded))[0], loaded.Audit)
}

func TestWhatDropsProposes(t *testing.T) {
	private, _ := matrix.ParseSources("10.0.0.0/8")
	narrow := matrix.Reason{Sources: private, Enforced: private}
	etcd := narrow
	etcd.Evidence, etcd.Owner.Service = matrix.FromCatalog, "etcd"
	deny := workerRows("tcp/80").Flows()[0]
	deny.Denied = true
	cases := map[string]struct {
		port      uint16
		source    string
		live      matrix.Matrix
		open      string
		kind      drops.Kind
		why, mend string
	}{
		"a listener without a row": {port: 80, source: aStranger, kind: drops.Needed, why: `"web"`, mend: "worker tcp/80[]"},
		"a scan":                   {port: 81, source: aStranger, kind: drops.Noise, why: "nothing listened"},
		"rules behind the matrix": {
			port: 80, source: aStranger, live: workerRows("tcp/80"), kind: drops.Needed, why: "apply them again",
		},
		"a denied port": {port: 80, source: aNode, live: matrix.New(deny), kind: drops.Denied},
		"a node that is left out": {
			port: 80, source: aNode, live: workerRows("tcp/80", narrow), kind: drops.Needed, mend: "worker tcp/80[192.0.2.7/32]",
		},
		"a stranger":               {port: 80, source: aStranger, live: workerRows("tcp/80", narrow), kind: drops.Attempt},
		"one at a forgotten entry": {port: 80, source: aStranger, open: "tcp/80", kind: drops.Attempt},
		"a worker at etcd":         {port: 2379, source: aNode, live: workerRows("tcp/2379", etcd), kind: drops.Attempt},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			for _, audit := range []bool{false, true} {
				loaded := nftabletest.Accepting(c.open)
				loaded.Audit = audit
				d := judged(c.port, c.source, c.live, loaded)
				if d.Kind != c.kind || d.Needed != (c.kind == drops.Needed) || !strings.Contains(d.Why, c.why) ||
					withSources(d.mend) != c.mend || d.Enforced == audit {
					t.Errorf("with audit %t, got %+v and the rows %q", audit, d, withSources(d.mend))
				}
			}
		})
	}
}

func TestMendAddsRowsAndLosesNone(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	loaded := nftabletest.Accepting("tcp/443")
	const first, both = "worker tcp/80[]", "worker tcp/80[], worker tcp/443[192.0.2.7/32 192.0.2.9/32]"
	for _, step := range []struct {
		port         uint16
		source, want string
	}{
		{80, aNode, first},
		{81, aNode, first},
		{443, aNode, first + ", worker tcp/443[192.0.2.7/32]"},
		{443, "192.0.2.9", both},
		{80, "192.0.2.9", both},
	} {
		report := dropReport{Drops: []drop{judged(step.port, step.source, matrix.Matrix{}, loaded)}}
		if err := report.mend(dir, nil); err != nil {
			t.Fatal(err)
		}
		m, err := matrixfile.ReadFile(filepath.Join(dir, cli.DropsName), matrixfile.ReadOptions{})
		if got := withSources(m.Flows()); err != nil || got != step.want {
			t.Fatalf("after %d, got %q and %v, want %q", step.port, got, err, step.want)
		}
	}
}

func TestMendLeavesAloneAFileThatItCannotRead(t *testing.T) {
	const edited = "Direction,Protocol,Port,NodeGroup\nIngress,TCP,http,worker\n"
	path := filepath.Join(t.TempDir(), cli.DropsName)
	if err := os.WriteFile(path, []byte(edited), 0o600); err != nil {
		t.Fatal(err)
	}
	err := dropReport{Drops: []drop{{mend: workerRows("tcp/80").Flows()}}}.mend(filepath.Dir(path), nil)
	if now, _ := os.ReadFile(path); err == nil || string(now) != edited {
		t.Errorf("got %v and %q", err, now)
	}
}

func TestNoProposalUndoesTheUsersEdit(t *testing.T) {
	const edited = "Protocol,Port,NodeGroup,Sources,Action\nTCP,80,worker,,deny\nTCP,443,,10.0.0.0/8,allow\n"
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, cli.DropsName), []byte(edited), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := addProposals(dir, cli.DropsName, workerRows("tcp/80 tcp/443 udp/514")); err != nil {
		t.Fatal(err)
	}
	m, err := readEarlier(dir, cli.DropsName)
	if got := withSources(m.Rows()); err != nil || got != "worker udp/514[],  tcp/443[10.0.0.0/8], worker tcp/80[]" {
		t.Errorf("got %q and %v", got, err)
	}
}

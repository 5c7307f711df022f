package plugin

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/internal/recorder"
	"github.com/commatrix-tests/commatrix-tests/internal/rollout"
	"github.com/commatrix-tests/commatrix-tests/internal/sockets"
	"github.com/commatrix-tests/commatrix-tests/internal/verdict"
	"github.com/commatrix-tests/commatrix-tests/internal/watch"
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

// lossAt returns connections that a web server lost or, with a reason why that is harmless, that nobody did.
func lossAt(port uint16, harmless string, sources ...string) watch.Loss {
	loss := watch.Loss{Flow: matrix.Flow{Protocol: matrix.TCP, Ports: matrix.Port(port)}, Harmless: harmless}
	if harmless == "" {
		loss.Listener = sockets.Socket{Protocol: matrix.TCP, Port: port, Processes: []sockets.Process{{Name: "web", PID: 7}}}
	}
	for _, source := range sources {
		loss.Sources = append(loss.Sources, netip.MustParseAddr(source))
	}
	return loss
}

func judged(loss watch.Loss, live matrix.Matrix, loaded rollout.Loaded) drop {
	return judge(loss, "worker", &verdict.Survey{Result: &derive.Result{Matrix: live}}, loaded)
}

func TestNeedIsToldFromNoise(t *testing.T) {
	const idle, stale = "nothing listened", "and the rules do not: apply them again"
	required, optional := workerRows("tcp/80", matrix.Reason{}), workerRows("tcp/80", matrix.Reason{Optional: true})
	cases := map[string]struct {
		harmless   string
		live, open matrix.Matrix
		needed     bool
		why, mend  string
	}{
		"a listener without a row": {needed: true, why: `process "web"`, mend: "worker tcp/80[]"},
		"a scan":                   {harmless: idle, why: idle},
		"rules behind the matrix":  {live: required, needed: true, why: stale},
		"a required row, idle now": {harmless: idle, live: required, needed: true, why: stale},
		"an optional row, idle":    {harmless: idle, live: optional, why: idle},
		"an optional row in use":   {live: optional, needed: true, why: stale},
		"a scan of an open port":   {harmless: idle, live: required, open: required, why: idle},
		"a source that is not admitted": {
			live: required, open: required, needed: true, why: "not to these sources",
			mend: "worker tcp/80[192.0.2.7/32 192.0.2.9/32]",
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			for _, audit := range []bool{false, true} {
				d := judged(lossAt(80, c.harmless, "192.0.2.7", "192.0.2.9"), c.live, rollout.Loaded{Open: c.open, Audit: audit})
				if d.Needed != c.needed || !strings.Contains(d.Why, c.why) || withSources(d.mend) != c.mend || d.Enforced == audit {
					t.Errorf("with audit %t, got %+v and the rows %q", audit, d, withSources(d.mend))
				}
			}
		})
	}
}

func TestMendAddsRowsAndLosesNone(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	loaded := rollout.Loaded{Open: workerRows("tcp/443")}
	const first, both = "worker tcp/80[]", "worker tcp/80[], worker tcp/443[192.0.2.7/32 192.0.2.9/32]"
	for _, step := range []struct {
		loss watch.Loss
		want string
	}{
		{lossAt(80, "", "192.0.2.7"), first},
		{lossAt(81, "nothing listened", "192.0.2.7"), first},
		{lossAt(443, "", "192.0.2.7"), first + ", worker tcp/443[192.0.2.7/32]"},
		{lossAt(443, "", "192.0.2.9"), both},
		{lossAt(80, "", "192.0.2.9"), both},
	} {
		if err := (dropReport{Drops: []drop{judged(step.loss, matrix.Matrix{}, loaded)}}).mend(dir, nil); err != nil {
			t.Fatal(err)
		}
		m, err := matrixfile.ReadFile(filepath.Join(dir, mendName), matrixfile.ReadOptions{})
		if got := withSources(m.Flows()); err != nil || got != step.want {
			t.Fatalf("after %s, got %q and %v, want %q", step.loss.Flow, got, err, step.want)
		}
	}
}

func TestMendLeavesAloneAFileThatItCannotRead(t *testing.T) {
	const edited = "Direction,Protocol,Port,NodeGroup\nIngress,TCP,http,worker\n"
	path := filepath.Join(t.TempDir(), mendName)
	if err := os.WriteFile(path, []byte(edited), 0o600); err != nil {
		t.Fatal(err)
	}
	err := dropReport{Drops: []drop{{mend: workerRows("tcp/80").Flows()}}}.mend(filepath.Dir(path), nil)
	if now, _ := os.ReadFile(path); err == nil || string(now) != edited {
		t.Errorf("got %v and %q", err, now)
	}
}

func TestProtocolsWithoutPortsCanBeNeeded(t *testing.T) {
	vrrp := workerRows("vrrp", matrix.Reason{})
	for name, c := range map[string]struct {
		protocol matrix.Protocol
		rows     matrix.Matrix
		mend     string
	}{
		"the routers' VRRP":           {matrix.VRRP, matrix.Matrix{}, ""},
		"VRRP from an unknown source": {matrix.VRRP, vrrp, "worker vrrp[fe80::1/128]"},
		"ESP without a row":           {matrix.ESP, matrix.Matrix{}, "worker esp[]"},
	} {
		loss := lossAt(0, "no row has this protocol", "fe80::1")
		loss.Class, loss.Flow.Protocol = recorder.Portless, c.protocol
		if got := judged(loss, c.rows, rollout.Loaded{Open: c.rows}); withSources(got.mend) != c.mend ||
			got.Needed != (c.mend != "") {
			t.Errorf("%s: got %+v, want the mend %q", name, got, c.mend)
		}
	}
}

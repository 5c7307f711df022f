package derive_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

func wide(port uint16) derive.Listener { return derive.Listener{Protocol: matrix.TCP, Port: port} }

func loopback(port uint16) derive.Listener {
	return derive.Listener{Protocol: matrix.TCP, Port: port, Loopback: true}
}

func TestSocketsSettleDoubt(t *testing.T) {
	type sockets = map[string][]derive.Listener
	const open = "worker:tcp/9000"
	lo, udp := loopback(9000), derive.Listener{Protocol: matrix.UDP, Port: 9000, Loopback: true}
	both := objects{pod("w1"), pod("w2")}
	flagged := objects{pod("w1", runs("--listen=127.0.0.1:9000"))}
	hostPort := objects{pod("w1", onPodNetwork, declares(corev1.ContainerPort{HostPort: 9000}))}
	dead := objects{with(slice("kubelet", 10255, address(workerIP)), in("kube-system"))}

	for name, c := range map[string]struct {
		objects       objects
		sockets       sockets
		open, leftOut string
	}{
		"loopback on all that run it":    {both, sockets{"w1": {lo}, "w2": {lo}}, "", open},
		"others need not have it":        {objects{pod("w1")}, sockets{"w1": {lo}, "w2": {wide(22)}}, "", open},
		"wide on one":                    {both, sockets{"w1": {lo}, "w2": {wide(9000)}}, open, ""},
		"loopback and wide":              {both, sockets{"w1": {lo}, "w2": {lo, wide(9000)}}, open, ""},
		"one was not read":               {both, sockets{"w1": {lo}}, open, ""},
		"one does not listen yet":        {both, sockets{"w1": {lo}, "w2": {wide(22)}}, open, ""},
		"none listens":                   {both, sockets{"w1": {wide(22)}, "w2": {wide(22)}}, open, ""},
		"another protocol":               {both, sockets{"w1": {udp}, "w2": {udp}}, open, ""},
		"group by group":                 {objects{pod("w1"), pod("e")}, sockets{"w1": {lo}}, "edge:tcp/9000", open},
		"where it could move":            {objects{pod("w1", movable)}, sockets{"w1": {lo}}, "", "edge:tcp/9000 " + open},
		"an endpoint on a node":          {objects{slice("s", 9000, address(workerIP))}, sockets{"w1": {lo}}, "", open},
		"a hostPort has no socket":       {hostPort, sockets{"w1": {lo}}, open, ""},
		"a socket overrules a flag":      {flagged, sockets{"w1": {wide(9000)}}, open, ""},
		"a socket overrules the catalog": {dead, sockets{"w1": {wide(10255)}}, "worker:tcp/10255", ""},
		"a host service stays":           {nil, sockets{"m": {loopback(10250)}}, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			result := derived(t, derive.Options{Listeners: c.sockets}, append(usualNodes(), c.objects...)...)
			wantRows(t, "matrix", declared(result.Matrix), c.open)
			wantRows(t, "left out", result.LeftOut.Flows(), c.leftOut)
		})
	}
}

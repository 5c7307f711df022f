//go:build linux && long

package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/test/internal/program"
	"github.com/commatrix-tests/commatrix-tests/test/prereq"
)

// scenes holds, by name and then by node, the scripts that the walk-throughs call for. The reader's is the node "".
var scenes = map[string]map[string]string{
	"an operator brings a port": {"": hostPod("kube-system", "probe-agent", 9180)},
	"the operator is removed":   {"": "kubectl delete pod --namespace=kube-system probe-agent"},
	"keepalived and a collector run": {
		"w1": keepalived(200) + daemon("collector", "socat -u TCP-LISTEN:6514,fork,reuseaddr /dev/null"),
		"w2": keepalived(100) + daemon("debug-server", "socat TCP-LISTEN:8000,fork,reuseaddr EXEC:true") +
			daemon("shipper", "sh -c 'while sleep 1; do echo; done | socat -u - TCP:10.200.0.11:6514,retry=9'"),
	},
	"the backup runs": {
		"w2":    daemon("backup", "socat TCP-LISTEN:9102,fork,reuseaddr EXEC:true"),
		"outer": "socat -u /dev/null TCP:10.200.0.12:9102,retry=9",
	},
	"a tenant brings a port": {"": "kubectl create namespace shop; " + hostPod("shop", "meter", 9190)},
	"the ceiling is raised": {
		"": `sed -i 's|^  ceiling: {}|  ceiling: {allow: [{namespace: shop, ports: [tcp/9190]}]}|' policy.yaml`,
	},
	"a node has no rules":    {"w2": "nft delete table inet openshift_filter; rm /etc/commatrix/firewall.nft"},
	"a boot file is altered": {"w1": "sed -i 's/policy drop/policy accept/' /etc/commatrix/firewall.nft"},
}

func daemon(unit, command string) string { return "systemd-run --unit=" + unit + " " + command + "\n" }

func keepalived(priority int) string {
	return fmt.Sprintf(`printf 'vrrp_instance vip {\nstate BACKUP\ninterface eth0\nvirtual_router_id 51\npriority %d
virtual_ipaddress {\n10.200.0.100/24\n}\n}\n' >/etc/keepalived.conf
`, priority) + daemon("keepalived", `--setenv=LD_LIBRARY_PATH="$(echo "$0"/lib/*-linux-* "$0"/usr/lib/*-linux-* | `+
		`tr ' ' :)" "$0"/usr/sbin/keepalived --vrrp --dont-fork --use-file /etc/keepalived.conf`)
}

func hostPod(namespace, name string, port int) string {
	return fmt.Sprintf(`until kubectl get serviceaccount --namespace=%[1]s default; do sleep 1; done
kubectl run --namespace=%[1]s %[2]s --image=localhost/tools:lab --port=%[3]d --command \
  --overrides='{"spec": {"nodeName": "w1", "hostNetwork": true, "terminationGracePeriodSeconds": 0}}' \
  -- httpd -f -p %[3]d
kubectl wait --namespace=%[1]s --for=condition=Ready pod/%[2]s`, namespace, name, port)
}

func TestTheWalkThroughsOnALab(t *testing.T) {
	m, tree := newMachine(t), prereq.DebianTree(t, "keepalived")
	program.Build(t, "commatrix-agent")
	lab := program.NewLiveLab(t)
	lab.Run(t, "up").Must(t)
	kubeconfig, dir := lab.Line(t, "kubeconfig"), m.workDir(t)
	m.Admit(t, kubeconfig)
	bash := func(t *testing.T, script string) program.Result {
		return program.Run(t, m.Command(dir, m.env(kubeconfig), "bash", "-ec", "exec 2>&1\n"+script))
	}
	take := func(t *testing.T, s step) {
		switch {
		case s.file != "":
			must(t, os.WriteFile(filepath.Join(dir, s.file), []byte(strings.Join(s.shown, "\n")+"\n"), 0o600))
		case s.command != "":
			result := bash(t, s.command)
			t.Logf("$ %s\n%s", s.command, result.Stdout)
			if line := missing(s.shown, result.Stdout); line != "" || result.Code != s.exitCode() {
				t.Errorf("line %d: exit %d, and the first line that it did not print is %q", s.line, result.Code, line)
			}
		case scenes[s.scene] == nil:
			t.Fatalf("line %d: there is no scene %q", s.line, s.scene)
		}
		for _, node := range []string{"", "w1", "w2", "outer"} {
			if script := scenes[s.scene][node]; script != "" && node == "" {
				bash(t, script).Must(t)
			} else if script != "" {
				lab.Run(t, "exec", node, "sh", "-ec", script, tree).Must(t)
			}
		}
	}
	for _, name := range walkThroughs {
		t.Run(filepath.Base(name), func(t *testing.T) {
			for _, s := range stepsOf(read(t, inCheckout(t, name))) {
				take(t, s)
			}
		})
	}
}

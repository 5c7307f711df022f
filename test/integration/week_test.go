//go:build linux && long

package integration

import (
	"encoding/json"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/commatrix-tests/commatrix-tests/pkg/api/v1alpha1"
	"github.com/commatrix-tests/commatrix-tests/test/internal/program"
)

const inController = "--namespace=commatrix-controller"

func TestDayTwo(t *testing.T) {
	up(t).subtests(t,
		subtest{"the rules of the first release are taken over", takenOver},
		subtest{"a change is staged", staged},
		// Last, since its upgrade cannot be undone.
		subtest{"a week", week},
	)
}

// withController runs it in the cluster, from the image and with the manifests' roles, until the test ends.
func (c *cluster) withController(t *testing.T) {
	t.Helper()
	c.loadImage(t)
	c.kubectl(t, "apply", "--kustomize", manifestDir+"controller-automatic")
	c.kubectl(t, "patch", inController, "deployment", "commatrix-controller", "--type=json", "--patch", `[
		{"op": "add", "path": "/spec/template/spec/containers/0/args", "value": ["--verify-every=10s"]},
		{"op": "add", "path": "/spec/template/spec/nodeName", "value": "w2"}]`)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(program.Run(t, program.Command(c.env, c.kubectlPath, "logs", inController, "--tail=80",
				"deployment/commatrix-controller")).Stdout)
		}
		c.kubectl(t, "delete", "--ignore-not-found", "namespace", "commatrix-controller")
		c.firewall(t, "remove").Must(t)
	})
}

func (c *cluster) storedPolicy(t *testing.T) (policy v1alpha1.FirewallPolicy) {
	t.Helper()
	// The API server may be away.
	text := program.Run(t, program.Command(c.env, c.kubectlPath, "get", "firewallpolicy/cluster", "-o=json")).Stdout
	_ = json.Unmarshal([]byte(text), &policy)
	return policy
}

// await waits until a condition of the present spec has a reason, and returns the status.
func (c *cluster) await(t *testing.T, kind, reason string) v1alpha1.Status {
	t.Helper()
	var policy v1alpha1.FirewallPolicy
	NewWithT(t).Eventually(func() string {
		policy = c.storedPolicy(t)
		if found := meta.FindStatusCondition(policy.Status.Conditions, kind); found != nil &&
			found.ObservedGeneration == policy.Generation {
			return found.Reason + ": " + found.Message
		}
		return ""
	}).WithPolling(time.Second).Should(HavePrefix(reason + ":"))
	return policy.Status
}

func (c *cluster) awaitMetric(t *testing.T, line string) {
	t.Helper()
	NewWithT(t).Eventually(func() string {
		return program.Run(t, program.Command(c.env, c.kubectlPath, "get", "--raw",
			"/api/v1/namespaces/commatrix-controller/services/commatrix-controller:metrics/proxy/metrics")).Stdout
	}).WithPolling(time.Second).Should(MatchRegexp(`(?m)^commatrix_` + line + `$`))
}

func (c *cluster) changePolicy(t *testing.T, spec string) {
	t.Helper()
	c.kubectl(t, "patch", "firewallpolicy", "cluster", "--type=merge", "--patch", `{"spec": `+spec+`}`)
}

func week(t *testing.T, c *cluster) {
	g := NewWithT(t)
	reaches := func(port string) bool { return c.connects(t, "outer", "10.200.0.11:"+port) }
	// allWell waits for a visit that began after the call.
	allWell := func() {
		t.Helper()
		for range 2 {
			before := c.storedPolicy(t).Status.LastVerified
			g.Eventually(func() bool { return c.storedPolicy(t).Status.LastVerified.Equal(before) }).
				WithPolling(time.Second).Should(BeFalse())
		}
		status := c.await(t, v1alpha1.Verified, "RulesHold")
		g.Expect(append(status.DriftedNodes, status.NodesWithoutRules...)).To(BeEmpty())
		c.awaitMetric(t, `verified_nodes{group="worker"} 2`)
		g.Expect(reaches("7049")).To(BeFalse(), "the port that the policy denies")
	}
	c.on(t, "w1", `printf '[Service]\nExecStart=socat TCP-LISTEN:7049,fork,reuseaddr EXEC:true\n[Install]\n`+
		`WantedBy=multi-user.target\n' >/etc/systemd/system/secret.service; systemctl enable --now secret.service`)
	c.awaitListener(t, "w1", "7049")
	g.Expect(reaches("7049")).To(BeTrue())

	t.Log("Monday: the policy is applied, and a controller watches")
	c.withController(t)
	c.firewall(t, "apply", "--policy", policyFile(t, `{rows: [{protocol: TCP, port: 7049, action: deny}],
  ceiling: {allow: [{namespace: default, ports: [tcp/7040-7041]}]}}`)).Must(t)
	allWell()
	g.Expect(c.await(t, v1alpha1.Progressing, "Manual").Groups).To(HaveEach(HaveField("Revision", BeEquivalentTo(1))))

	t.Log("Tuesday: a workload on the host's network, and a hostPort beyond the ceiling")
	c.startPod(t, "w1", "7040", "{containerPort: 7040}")
	g.Expect(reaches("7040")).To(BeFalse())
	g.Expect(c.await(t, v1alpha1.Verified, "Drifted").DriftedNodes).To(ContainElement("w1"))
	g.Eventually(func() []v1alpha1.Port { return c.storedPolicy(t).Status.Unapplied }).
		Should(ConsistOf(HaveField("Port", "tcp/7040")))
	c.awaitMetric(t, `needed_packets_dropped{group="worker",port="tcp/7040"} [1-9]\d*`)
	c.tenantPod(t, "published", `"containerPort": 7045, "hostPort": 7045`, "7045", false)
	g.Expect(c.await(t, v1alpha1.Decided, "PortsWait").Waiting).
		To(ConsistOf(And(HaveField("Port", "tcp/7045"), HaveField("NotEnforceable", true))))
	c.awaitMetric(t, `waiting_ports{state="not_enforceable"} 1`)
	g.Eventually(func() bool { return reaches("7045") }).Should(BeTrue())

	t.Log("Wednesday: an altered boot file, and then the controller may mend")
	c.firewall(t, "apply").Must(t)
	allWell()
	c.on(t, "w1", "sed -i 's/policy drop/policy accept/' /etc/commatrix/firewall.nft")
	g.Expect(c.await(t, v1alpha1.Verified, "Drifted").DriftedNodes).To(Equal([]string{"w1"}))
	c.awaitMetric(t, `drifted_nodes{group="worker"} 1`)
	c.on(t, "w1", "nft delete table inet openshift_filter")
	g.Expect(c.await(t, v1alpha1.Verified, "NodesWithoutRules").NodesWithoutRules).To(Equal([]string{"w1"}))
	c.awaitMetric(t, `nodes_without_rules{group="worker"} 1`)
	g.Expect(reaches("7049")).To(BeTrue())
	c.changePolicy(t, `{"reconcile": "Automatic", "guardNAT": true}`)
	allWell()
	g.Expect([]bool{reaches("7040"), reaches("7045")}).To(Equal([]bool{true, false}))
	c.awaitMetric(t, `waiting_ports{state="closed"} 1`)

	t.Log("Thursday: a new port within the ceiling opens by itself, and one beyond it does not")
	c.tenantPod(t, "beyond", `"containerPort": 7046`, "7046", true)
	start := time.Now()
	c.tenantPod(t, "within", `"containerPort": 7041`, "7041", true)
	g.Eventually(func() bool { return reaches("7041") }).Should(BeTrue())
	t.Logf("it answered %s after its pod was made", time.Since(start).Round(time.Second))
	allWell()
	g.Expect(reaches("7046")).To(BeFalse())

	t.Log("Friday: a reboot and an upgrade")
	c.Run(t, "reboot", "w1").Must(t)
	c.awaitListener(t, "w1", "7049")
	g.Expect(reaches("7049")).To(BeFalse())
	c.Run(t, "upgrade").Must(t)
	allWell()

	t.Log("Saturday: a rollback to Monday")
	c.firewall(t, "rollback", "1").Must(t)
	c.await(t, v1alpha1.Progressing, "Manual")
	allWell()
	c.awaitMetric(t, "policy_revision 3")
	g.Expect(c.rulesOn(t, "w1")).NotTo(ContainSubstring("GUARD"))
	g.Expect(c.storedPolicy(t).Status.History[1].Author).To(HaveSuffix(":commatrix-controller"))
	g.Expect(c.kubectl(t, "get", "events", "--field-selector=involvedObject.kind=FirewallPolicy")).
		To(And(ContainSubstring("NodesWithoutRules"), ContainSubstring("RollingOut"), ContainSubstring("PortsWait")))

	t.Log("Sunday: the policy and the controller go, and the rules stay")
	c.forgetPolicy(t)
	g.Eventually(func() string { return c.kubectl(t, "get", "pods", inController) }).ShouldNot(ContainSubstring("debug-"))
	c.kubectl(t, "delete", "namespace", "commatrix-controller")
	g.Expect(reaches("7049")).To(BeFalse())
}

// tenantPod serves a port on w1 until the test ends.
func (c *cluster) tenantPod(t *testing.T, name, declared, port string, hostNetwork bool) {
	t.Helper()
	network, _ := json.Marshal(hostNetwork)
	c.kubectl(t, "create", "--filename", file(t, "pod.json", `{"apiVersion": "v1", "kind": "Pod",
		"metadata": {"name": "`+name+`"},
		"spec": {"nodeName": "w1", "hostNetwork": `+string(network)+`, "terminationGracePeriodSeconds": 0, "containers": [{
		"name": "web", "image": "localhost/tools:lab", "command": ["httpd", "-f", "-p", "`+port+`"],
		"ports": [{`+declared+`}]}]}}`))
	t.Cleanup(func() { c.kubectl(t, "delete", "--ignore-not-found", "pod", name) })
}

// controllerKilled kills it at each step of a rollout, and then lets it meet rules that fail their trial.
func controllerKilled(t *testing.T, c *cluster) {
	g := NewWithT(t)
	c.withController(t)
	c.kubectl(t, "wait", "--for=condition=Established", "customresourcedefinitions", "--all")
	c.kubectl(t, "create", "--filename",
		policyFile(t, "{reconcile: Automatic, rollout: {watchFor: 5s, confirmWithin: 20s}}"))
	kill := func() { c.on(t, "w2", "pkill --signal KILL --full ^/usr/bin/commatrix-controller") }
	killWhen := func(script string) {
		t.Helper()
		g.Eventually(func() string { return c.on(t, "w1", script+" || true") }).ShouldNot(BeEmpty())
		kill()
	}
	const onTrial = "systemctl is-active commatrix-undo.timer | grep -x active"
	g.Eventually(func() string { return c.kubectl(t, "get", "namespaces") }).Should(ContainSubstring("plugin-auto-"))
	kill()
	killWhen(onTrial)
	g.Eventually(func() string { return c.on(t, "w1", onTrial+" || true") }).Should(BeEmpty())
	c.kubectl(t, "get", "--raw", "/api/v1/nodes/w1/proxy/healthz")
	killWhen("find /etc/commatrix/firewall.nft 2>/dev/null")
	c.await(t, v1alpha1.Progressing, "UpToDate")
	c.firewall(t, "verify", "--require=enforce", "--destDir", t.TempDir()).Must(t)

	// The inventory cannot refuse this, since the sender is never answered.
	c.daemon(t, "w1", "collector", "socat -u UDP-RECV:7050 /dev/null")
	c.daemon(t, "cp", "sender", "sh -c 'while sleep 0.5; do echo | socat -u - UDP:10.200.0.11:7050; done'")
	before := c.rulesOn(t, "w1")
	c.changePolicy(t, `{"rows": [{"protocol": "UDP", "port": 7050, "sources": ["192.0.2.1"]}]}`)
	c.await(t, v1alpha1.Halted, "TrialFailed")
	g.Expect(c.rulesOn(t, "w1")).To(Equal(before))
	c.awaitMetric(t, "rollout_halted 1")
	c.changePolicy(t, `{"rows": [{"protocol": "UDP", "port": 7050, "sources": ["cluster"]}]}`)
	c.await(t, v1alpha1.Verified, "RulesHold")
	c.awaitMetric(t, "rollout_halted 0")
}

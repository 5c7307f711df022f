//go:build linux

package bench

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/internal/target/targets"
)

// pools writes an OpenShift cluster with a master and n pools of one node, on which one DaemonSet holds ten ports.
func pools(b *testing.B, n int) string {
	b.Helper()
	items := []string{
		`{"apiVersion":"config.openshift.io/v1","kind":"Infrastructure","metadata":{"name":"cluster"},"status":{
		  "platformStatus":{"type":"None"},"infrastructureName":"demo","controlPlaneTopology":"HighlyAvailable"}}`,
		`{"apiVersion":"config.openshift.io/v1","kind":"Network","metadata":{"name":"cluster"},"status":{
		  "clusterNetwork":[{"cidr":"10.128.0.0/14"}],"networkType":"OVNKubernetes"}}`,
		`{"apiVersion":"v1","kind":"Service","metadata":{"name":"kubernetes","namespace":"default"},
		  "spec":{"ports":[{"port":443}]}}`,
		`{"apiVersion":"discovery.k8s.io/v1","kind":"EndpointSlice","metadata":{"name":"kubernetes","namespace":"default",
		  "labels":{"kubernetes.io/service-name":"kubernetes"}},"endpoints":[{"addresses":["10.0.0.1"]}],
		  "ports":[{"port":6443}]}`,
	}
	var ports []string
	for port := range 10 {
		ports = append(ports, fmt.Sprintf(`{"containerPort":%d}`, 7100+2*port))
	}
	for i := range n + 1 {
		pool, role, address := fmt.Sprint("pool-", i), "worker", fmt.Sprintf("10.0.%d.%d", i/100, 1+2*(i%100))
		if i == 0 {
			pool, role = "master", "control-plane"
		}
		items = append(items, fmt.Sprintf(`{"apiVersion":"v1","kind":"Node","metadata":{"name":"node-%d",
		  "labels":{"node-role.kubernetes.io/%s":"","node-role.kubernetes.io/%s":""},"annotations":{
		  "machineconfiguration.openshift.io/currentConfig":"rendered-%[3]s-4445fd590c375b5d8c697b056faa8277",
		  "k8s.ovn.org/node-primary-ifaddr":"{\"ipv4\":\"%[4]s/16\"}"}},"spec":{"podCIDR":"10.%d.%d.0/24"},
		  "status":{"addresses":[{"type":"InternalIP","address":"%[4]s"}]}}`, i, role, pool, address, 128+i/256, i%256),
			fmt.Sprintf(`{"apiVersion":"v1","kind":"Pod","metadata":{"name":"agent-%d","namespace":"shop",
		  "ownerReferences":[{"kind":"DaemonSet","name":"agent","controller":true}]},"spec":{"hostNetwork":true,
		  "nodeName":"node-%[1]d","containers":[{"name":"agent","ports":[%s]}]},"status":{"phase":"Running"}}`,
				i, strings.Join(ports, ",")))
	}
	return saved(b, "cluster.json", `{"apiVersion":"v1","kind":"List","items":[`+strings.Join(items, ",")+`]}`)
}

func saved(b *testing.B, name, text string) string {
	b.Helper()
	path := filepath.Join(b.TempDir(), name)
	must(b, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// installed returns a cloud's rules as an installer leaves them: one set for all pools, with a rule for each port.
func installed(b *testing.B, cloud string) (args []string) {
	b.Helper()
	var rules []string
	for port := 7100; port < 7120; port += 2 {
		rules = append(rules, fmt.Sprintf(map[string]string{
			"aws": `{"IpProtocol":"tcp","FromPort":%d,"ToPort":%[1]d,"IpRanges":[{"CidrIp":"10.0.0.0/16"}]}`,
			"ibm": `{"id":"r%d","direction":"inbound","ip_version":"ipv4","protocol":"tcp","port_min":%[1]d,
			  "port_max":%[1]d,"remote":{"cidr_block":"10.0.0.0/16"}}`,
			"gcp": `{"name":"demo-%d","network":"demo-network","targetTags":["demo-control-plane","demo-worker"],
			  "sourceRanges":["10.0.0.0/16"],"allowed":[{"IPProtocol":"tcp","ports":["%[1]d"]}]}`,
		}[cloud], port))
	}
	text := fmt.Sprintf(map[string]string{
		"aws": `{"SecurityGroups":[{"GroupId":"sg-1","GroupName":"demo-controlplane","IpPermissions":[]},
		  {"GroupId":"sg-2","GroupName":"demo-node","IpPermissions":[%s]}]}`,
		"ibm": `[{"id":"g1","name":"demo-sg-cluster-wide","rules":[%s]},` +
			`{"id":"g2","name":"demo-sg-control-plane","rules":[]}]`,
		"gcp": `[%s]`,
	}[cloud], strings.Join(rules, ","))
	if !json.Valid([]byte(text)) {
		b.Fatal("the rules are no JSON:", text)
	}
	return []string{saved(b, "rules.json", text)}
}

// ours returns the files that the plugin renders for a target.
func ours(b *testing.B, name, dump string, flags []string) []string {
	b.Helper()
	dir := b.TempDir()
	plugin(b, append([]string{"generate", "--format", name, "--from", dump, "--destDir", dir}, flags...)...)
	pattern := cmp.Or(map[string]string{"nft": "*.nft", "firewalld": "*/*/*.xml"}[name], "*.yaml")
	files, err := filepath.Glob(filepath.Join(dir, pattern))
	must(b, err)
	for i, file := range files {
		if name == "nft" { // whose audit takes what a node lists
			files[i] = saved(b, strings.TrimSuffix(filepath.Base(file), "nft")+"json", `{"nftables":[{"chain":{"family":"inet",
			  "table":"t","name":"in","type":"filter","hook":"input","prio":0,"policy":"drop"}}]}`)
		}
	}
	return files
}

// flagsOf returns those that "generate" needs for a format of these clusters.
func flagsOf(format string) []string {
	if format == "ingress-node-firewall" {
		return []string{"--allow-incomplete", "--interface", "eth0"}
	}
	return []string{"--allow-incomplete"}
}

// BenchmarkPools renders and audits every target's rules, for 10 and 100 pools.
func BenchmarkPools(b *testing.B) {
	for _, entry := range targets.All() {
		name, flags := entry.Name, flagsOf(entry.Name)
		growth(b, "generate/"+name, func(b *testing.B, dump string) []string {
			return append([]string{"generate", "--format", name, "--destDir", b.TempDir(), "--from", dump}, flags...)
		})
		if entry.Auditor == nil || name == "nmap" { // whose files only a scan can make
			continue
		}
		growth(b, "audit/"+name, func(b *testing.B, dump string) []string {
			args := []string{"audit", name, "--from", dump, "--allow-incomplete"}
			if slices.Contains([]string{"aws", "gcp", "ibm"}, name) {
				return append(args, installed(b, name)...)
			}
			return append(args, ours(b, name, dump, flags)...)
		})
	}
}

func growth(b *testing.B, name string, command func(b *testing.B, dump string) []string) {
	b.Helper()
	var before cost
	for _, n := range []int{10, 100} {
		b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
			args := command(b, pools(b, n))
			var runs []cost
			for b.Loop() {
				runs = append(runs, plugin(b, args...))
			}
			run := summary(runs)
			if run.report(b); before.seconds > 0 {
				budget(b, "the CPU time over that of a tenth", run.cpuSeconds/before.cpuSeconds, 12)
				budget(b, "the time in seconds", run.seconds, 1)
			}
			before = run
		})
	}
}

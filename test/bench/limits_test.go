//go:build linux

package bench

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
)

// largeFile is a file that repeats a row up to a limit. In the row, #I is its number, #P a port and #A an address.
type largeFile struct {
	name string
	// command stands before the file's path, and has it also in place of FILE.
	command         string
	mib             int
	head, row, tail string
}

// maxYAMLLines is the limit of YAML that is parsed in one piece.
const maxYAMLLines = 750_000

func (f largeFile) write(b *testing.B) string {
	b.Helper()
	var text strings.Builder
	text.WriteString(f.head)
	rows := (f.mib << 20) / len(f.row)
	if strings.HasSuffix(f.name, "-yaml-whole") {
		rows = (maxYAMLLines - 100) / max(strings.Count(f.row, "\n"), strings.Count(f.row, ","))
	}
	for i := 0; i < rows && text.Len() < f.mib<<20-1000; i++ {
		row := strings.ReplaceAll(strings.ReplaceAll(f.row, "#I", strconv.Itoa(i)), "#P", strconv.Itoa(1+i%65535))
		text.WriteString(strings.ReplaceAll(row, "#A", fmt.Sprintf("10.%d.%d.%d", byte(i>>16), byte(i>>8), byte(i))))
	}
	b.Logf("the file has %d MiB", (text.Len()+1<<19)>>20)
	return saved(b, "pool-1", text.String()+f.tail)
}

const (
	withEntries = "generate --custom-entries-file="
	withDump    = "generate --from="
	bigPod      = `"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "big", "namespace": "shop"},
	  "status": {"phase": "Running"}, "spec": {"hostNetwork": true, "nodeName": "node-1", "containers": [{"name": "a"`
)

var atTheLimit = []largeFile{
	{"entries-csv", withEntries, 16, "Protocol,Port,NodeGroup,Service\n", "TCP,#P,pool-1,svc#I\n", ""},
	{"entries-csv-repeats", withEntries, 16, "Protocol,Port\n", "TCP,22\n", ""},
	{"entries-json", withEntries, 16, "[", `{"protocol":"TCP","port":#P,"service":"#I"},`, `{"protocol":"gre"}]`},
	{"entries-yaml", withEntries, 16, "", "- protocol: TCP\n  port: #P\n  service: s#I\n", ""},

	{"object-json", withDump, 64, "{" + bigPod + `, "env": [`, `{"name":"V#I","value":"#P"},`, `{}]}]}}`},
	{
		"object-yaml-whole", withDump, 64,
		"apiVersion: v1\nkind: Pod\nmetadata:\n  name: big\n  namespace: shop\nstatus:\n  phase: Running\nspec:\n" +
			"  hostNetwork: true\n  nodeName: node-1\n  containers:\n  - name: a\n    env:\n",
		"    - name: V#I\n      value: " + strings.Repeat("v", 143) + "\n", "",
	},
	{
		"list-yaml-whole", withDump, 64, "{apiVersion: v1, kind: List, items: [\n",
		" {apiVersion: v1,\n kind: Service,\n metadata: {name: s#I,\n namespace: shop,\n annotations: {note: " +
			strings.Repeat("v", 390) + "}},\n spec: {ports: [{port: #P}]}},\n", "]}\n",
	},
	{
		"sockets", "generate --sockets=node-1=", 32, "udp UNCONN 0 0 *:111 *:*\n",
		`tcp LISTEN 0 4096 #A:#P 0.0.0.0:* users:(("server",pid=#I,fd=3))` + "\n", "",
	},

	{
		"aws", "audit aws ", 32, `{"SecurityGroups":[{"GroupId":"sg-1","GroupName":"demo-controlplane","IpPermissions":[]},
		  {"GroupId":"sg-2","GroupName":"demo-node","IpPermissions":[`,
		`{"IpProtocol":"tcp","FromPort":#P,"ToPort":#P,"IpRanges":[{"CidrIp":"10.0.0.0/16","Description":"rule #I"}]},`,
		`{"IpProtocol":"-1","IpRanges":[{"CidrIp":"10.0.0.0/24"}]}]}]}`,
	},
	{
		"ibm", "audit ibm ", 32, `[{"id":"g2","name":"demo-sg-control-plane","rules":[]},
		  {"id":"g1","name":"demo-sg-cluster-wide","rules":[`,
		`{"id":"r#I","direction":"inbound","ip_version":"ipv4","protocol":"tcp","port_min":#P,"port_max":#P,` +
			`"remote":{"cidr_block":"10.0.0.0/16"}},`,
		`{"id":"r","direction":"outbound","protocol":"all","remote":{"cidr_block":"0.0.0.0/0"}}]}]`,
	},
	{
		"gcp", "audit gcp ", 32, "[",
		`{"name":"demo-#I","network":"demo-network","targetTags":["demo-control-plane","demo-worker"],` +
			`"sourceRanges":["10.0.0.0/16"],"allowed":[{"IPProtocol":"tcp","ports":["#P"]}]},`,
		`{"name":"icmp","network":"demo-network","sourceRanges":["10.0.0.0/16"],"allowed":[{"IPProtocol":"icmp"}]}]`,
	},
	{
		"firewalld", "audit firewalld --target-group=pool-1=FILE ", 32, `<zone><interface name="eth0"/>`,
		`<rule family="ipv4"><source address="10.0.0.0/16"/><port port="#P" protocol="tcp"/><accept/></rule>`, "</zone>",
	},
	{
		"nmap", "audit nmap ", 32, `<nmaprun scanner="nmap"><scaninfo type="syn" protocol="tcp" services="1-65535"/>`,
		`<host><status state="up"/><address addr="#A" addrtype="ipv4"/><ports><extraports state="filtered" count="65534"/>` +
			`<port protocol="tcp" portid="22"><state state="open" reason="syn-ack"/></port></ports></host>`,
		`<runstats><finished exit="success"/></runstats></nmaprun>`,
	},
	{
		"nft", "audit nft ", 32, `{"nftables":[`,
		`{"chain":{"family":"ip","table":"kube-proxy","name":"service-#I"}},{"rule":{"family":"ip","table":"kube-proxy",` +
			`"chain":"service-#I","handle":#I,"expr":[{"match":{"op":"==","left":{"payload":{"protocol":"tcp",` +
			`"field":"dport"}},"right":#P}},{"dnat":{"addr":"#A","port":80}}]}},`,
		`{"chain":{"family":"inet","table":"t","name":"in","type":"filter","hook":"input","prio":0,"policy":"drop"}}]}`,
	},
}

// BenchmarkLimits reads a file at each limit that the manual states.
func BenchmarkLimits(b *testing.B) {
	for _, file := range atTheLimit {
		b.Run(file.name, func(b *testing.B) {
			command := strings.ReplaceAll(file.command+"FILE", "FILE", file.write(b))
			args := append(strings.Split(command, " "), "--from", pools(b, 1))
			if args[0] == "generate" {
				args = append(args, "--destDir", b.TempDir())
			}
			if strings.HasPrefix(file.command, withDump) { // a file that is not read whole is a gap, which stops rules
				args = append(args, "--format", "nft")
			}
			peak(b, 1024, args...)
		})
	}
}

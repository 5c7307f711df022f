package aws_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/internal/target"
	"github.com/commatrix-tests/commatrix-tests/internal/target/targettest"
)

func TestMain(m *testing.M) { targettest.Main(m) }

// ec2 is a stand-in for the part of EC2 that a plan calls. All of its groups are synthetic.
type ec2 struct {
	// names holds the groups' names. A group's ID is "sg-" and its name.
	names []string
	rules []rule
	// withIDs makes Dump add the output of describe-security-group-rules.
	withIDs bool
	// services holds the Service of each group that is a classic load balancer's.
	services map[string]string
	serial   int
}

type rule struct {
	group, protocol string
	from, to        int
	source          string
	id, description string
}

// add takes "tcp/22", "udp/1-2", "50" or "-1", with spaces between, from networks, groups' names or prefix lists.
func (m *ec2) add(group, traffic string, sources ...string) *ec2 {
	for item := range strings.FieldsSeq(traffic) {
		r := rule{group: "sg-" + group, from: -1, to: -1}
		protocol, ports, hasPorts := strings.Cut(item, "/")
		if r.protocol = protocol; hasPorts {
			ends := strings.Split(ports, "-")
			r.from, _ = strconv.Atoi(ends[0])
			r.to, _ = strconv.Atoi(ends[len(ends)-1])
		}
		for _, r.source = range sources {
			if !strings.Contains(r.source, "/") && !strings.HasPrefix(r.source, "pl-") {
				r.source = "sg-" + r.source
			}
			_ = m.authorize(r) // generators repeat themselves
		}
	}
	return m
}

func (m *ec2) index(r rule) int {
	return slices.IndexFunc(m.rules, func(other rule) bool {
		other.id, other.description = r.id, r.description
		return other == r
	})
}

var validDescription = regexp.MustCompile(`^[a-zA-Z0-9 ._\-:/()#,@\[\]+=;{}!$*]{0,255}$`)

func (m *ec2) authorize(r rule) error {
	switch {
	case !slices.Contains(m.names, strings.TrimPrefix(r.group, "sg-")):
		return errors.New("InvalidGroup.NotFound")
	case m.index(r) >= 0:
		return errors.New("InvalidPermission.Duplicate")
	case !validDescription.MatchString(r.description):
		return errors.New("InvalidParameterValue")
	}
	m.serial++
	r.id = fmt.Sprint("sgr-", m.serial)
	m.rules = append(m.rules, r)
	return nil
}

func (m *ec2) revoke(i int) error {
	if i < 0 {
		return errors.New("InvalidPermission.NotFound")
	}
	m.rules = slices.Delete(m.rules, i, i+1)
	return nil
}

func (m *ec2) Run(args []string) (err error) {
	if len(args) < 7 || strings.Join(args[:2], " ") != "aws ec2" || args[3] != "--group-id" {
		return errors.New("usage")
	}
	verb, group := args[2], args[4]
	if verb == "revoke-security-group-ingress" && args[5] == "--security-group-rule-ids" {
		for _, id := range args[6:] {
			named := func(r rule) bool { return r.id == id && r.group == group }
			err = errors.Join(err, m.revoke(slices.IndexFunc(m.rules, named)))
		}
		return err
	}
	var permissions []struct {
		IPProtocol                             string
		FromPort, ToPort                       *int
		IPRanges, IPv6Ranges, UserIDGroupPairs []map[string]string
	}
	if err := json.Unmarshal([]byte(args[6]), &permissions); err != nil || args[5] != "--ip-permissions" {
		return fmt.Errorf("usage: %w", err)
	}
	for _, p := range permissions {
		r := rule{group: group, protocol: p.IPProtocol, from: -1, to: -1}
		if p.FromPort != nil {
			r.from, r.to = *p.FromPort, *p.ToPort
		}
		for _, s := range slices.Concat(p.IPRanges, p.IPv6Ranges, p.UserIDGroupPairs) {
			r.source, r.description = s["CidrIp"]+s["CidrIpv6"]+s["GroupId"], s["Description"]
			if verb == "authorize-security-group-ingress" {
				err = errors.Join(err, m.authorize(r))
			} else {
				err = errors.Join(err, m.revoke(m.index(r)))
			}
		}
	}
	return err
}

func (m *ec2) Dump() []target.Input {
	var groups, listed []string
	for _, name := range m.names {
		var permissions []string
		for _, r := range m.rules {
			if r.group != "sg-"+name {
				continue
			}
			inGroup, inList := `"UserIdGroupPairs": [{"GroupId": %q, %s}]`, `"ReferencedGroupInfo": {"GroupId": %q}, %s`
			switch {
			case strings.Contains(r.source, ":"):
				inGroup, inList = `"Ipv6Ranges": [{"CidrIpv6": %q, %s}]`, `"CidrIpv6": %q, %s`
			case strings.Contains(r.source, "/"):
				inGroup, inList = `"IpRanges": [{"CidrIp": %q, %s}]`, `"CidrIpv4": %q, %s`
			case strings.HasPrefix(r.source, "pl-"):
				inGroup, inList = `"PrefixListIds": [{"PrefixListId": %q, %s}]`, `"PrefixListId": %q, %s`
			}
			start := fmt.Sprintf(`{"IpProtocol": %q, "FromPort": %d, "ToPort": %d, `, r.protocol, r.from, r.to)
			description := fmt.Sprintf(`"Description": %q`, r.description)
			permissions = append(permissions, start+fmt.Sprintf(inGroup, r.source, description)+"}")
			listed = append(listed, start+fmt.Sprintf(inList, r.source, description)+
				fmt.Sprintf(`, "SecurityGroupRuleId": %q, "GroupId": %q, "IsEgress": false}`, r.id, r.group))
		}
		naming := fmt.Sprintf(`"GroupName": "terraform-1", "Tags": [{"Key": "Name", "Value": %q}]`, name)
		if service := m.services[name]; service != "" {
			naming = fmt.Sprintf(`"GroupName": %q, "Description": "Security group for Kubernetes ELB a1 (%s)",
				"Tags": [{"Key": "kubernetes.io/cluster/c", "Value": "owned"}]`, name, service)
		}
		groups = append(groups, fmt.Sprintf(`{"GroupId": "sg-%s", %s, "VpcId": "vpc-1", "IpPermissions": [%s]}`,
			name, naming, strings.Join(permissions, ",")))
	}
	texts := []string{`{"SecurityGroups": [` + strings.Join(groups, ",") + "]}"}
	if m.withIDs {
		texts = append(texts, `{"SecurityGroupRules": [`+strings.Join(listed, ",")+"]}")
	}
	return targettest.Files(texts...)
}

const clusterSet = "icmp 50 tcp/22 udp/500 udp/4500 udp/4789 udp/6081 tcp/9000-9999 udp/9000-9999 tcp/30000-32767 " +
	"udp/30000-32767"

// clusterAPI is the groups that the installer makes through Cluster API, written from its source.
func clusterAPI() *ec2 {
	const node, master, services, balancer = "c-node", "c-controlplane", "c-lb", "c-apiserver-lb"
	return (&ec2{names: []string{node, master, services, balancer, "bastion"}}).
		add(node, clusterSet+" tcp/6441-6442 tcp/10250", node, master).add(node, "tcp/30000-32767", "10.0.0.0/16").
		add(master, clusterSet+" tcp/6441-6442 tcp/10257 tcp/10259", node, master).
		add(master, "tcp/6443 tcp/22623", node, master, balancer).add(master, "tcp/2379 tcp/2380", master).
		add(services, "tcp/6443", "10.0.0.0/16").
		add(balancer, "tcp/6443", "0.0.0.0/0").add(balancer, "tcp/22623", node, master).
		add("bastion", "tcp/22", "0.0.0.0/0")
}

// terraform is the groups that the installer made before that.
func terraform() *ec2 {
	const master, worker = "c-master-sg", "c-worker-sg"
	return (&ec2{names: []string{master, worker, "bastion"}}).
		add(master, "icmp tcp/22 tcp/6443 tcp/22623", "10.0.0.0/16").add(master, "tcp/2379-2380", master).
		add(master, clusterSet+" tcp/6641-6642 tcp/10250 tcp/10257 tcp/10259", master, worker).
		add(worker, clusterSet+" tcp/10250", master, worker).add("bastion", "tcp/22", "0.0.0.0/0")
}

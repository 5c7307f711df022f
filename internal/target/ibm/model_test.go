package ibm_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/internal/target"
	"github.com/commatrix-tests/commatrix-tests/internal/target/targettest"
)

func TestMain(m *testing.M) { targettest.Main(m) }

const vpcID = "r006-00000000-0000-0000-0000-000000000000"

// vpc is a stand-in for IBM Cloud, and all that it holds is synthetic. A rule is "GROUP DIRECTION TRAFFIC REMOTE", and
// its ID is its index. One that was deleted is empty.
type vpc struct {
	groups, rules []string
	// defaults is what the cluster service's sync adds.
	defaults []string
}

func (m *vpc) add(rules ...string) *vpc {
	m.rules = slices.Concat(m.rules, rules)
	return m
}

func (m *vpc) remove(part string) *vpc {
	m.rules = slices.DeleteFunc(slices.Clone(m.rules), func(r string) bool { return strings.Contains(r, part) })
	return m
}

func (m *vpc) rulesOf(groups ...string) []string {
	return slices.DeleteFunc(slices.Clone(m.rules), func(r string) bool {
		group, _, _ := strings.Cut(r, " ")
		return !slices.Contains(groups, group)
	})
}

func (m *vpc) Run(args []string) error {
	line := strings.ReplaceAll(strings.Join(args, " "), " id-", " ")
	var group, direction, protocol, remote string
	var first, last int
	if n, _ := fmt.Sscanf(line, "ibmcloud is security-group-rule-add %s %s %s --remote %s --port-min %d --port-max %d",
		&group, &direction, &protocol, &remote, &first, &last); n >= 4 {
		if ported := protocol == "tcp" || protocol == "udp"; ported != (n == 6) || strings.Contains(remote, ":") ||
			!slices.Contains(m.groups, group) || !strings.Contains(remote, ".") && !slices.Contains(m.groups, remote) {
			return errors.New("bad request")
		} else if ported {
			protocol += fmt.Sprintf("/%d-%d", first, last)
		}
		m.add(strings.Join([]string{group, direction, protocol, remote}, " "))
		return nil
	}
	n, _ := fmt.Sscanf(line, "ibmcloud is security-group-rule-delete %s rule-%d --force", &group, &first)
	if n == 2 && strings.HasPrefix(m.rules[first], group+" ") {
		m.rules[first] = ""
		return nil
	}
	_, err := fmt.Sscanf(line, "ibmcloud ks security-group sync --cluster c --security-group %s", &group)
	for _, r := range (&vpc{rules: m.defaults}).rulesOf(group) {
		if !slices.Contains(m.rules, r) {
			m.add(r)
		}
	}
	return err
}

func (m *vpc) Dump() []target.Input {
	var groups []map[string]any
	for _, name := range m.groups {
		rules := []map[string]any{}
		for i, text := range m.rules {
			if !strings.HasPrefix(text, name+" ") {
				continue
			}
			fields := strings.Fields(text)
			protocol, ports, _ := strings.Cut(fields[2], "/")
			r := map[string]any{"id": fmt.Sprint("rule-", i), "direction": fields[1], "protocol": protocol}
			if first, last, isRange := strings.Cut(ports, "-"); isRange {
				r["port_min"], r["port_max"] = json.Number(first), json.Number(last)
			} else if protocol == "icmp" && ports != "" {
				r["type"] = json.Number(ports)
			} else if ports != "" {
				r["port_min"], r["port_max"] = json.Number(ports), json.Number(ports)
			}
			switch remote := fields[3]; {
			case strings.Contains(remote, "/"):
				r["remote"] = map[string]string{"cidr_block": remote}
			case strings.Contains(remote, "."):
				r["remote"] = map[string]string{"address": remote}
			default:
				r["remote"] = map[string]string{"id": "id-" + remote, "name": remote}
			}
			rules = append(rules, r)
		}
		groups = append(groups,
			map[string]any{"id": "id-" + name, "name": name, "vpc": map[string]string{"id": vpcID}, "rules": rules})
	}
	text, err := json.Marshal(groups)
	if err != nil {
		panic(err)
	}
	return targettest.Files(string(text))
}

func mentions(lines []string, text string) bool {
	return slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, text) })
}

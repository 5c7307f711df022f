package gcp_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/internal/target"
	"github.com/commatrix-tests/commatrix-tests/internal/target/gcp"
	"github.com/commatrix-tests/commatrix-tests/internal/target/targettest"
)

func TestMain(m *testing.M) { targettest.Main(m) }

func located(rows ...string) targettest.Case {
	return targettest.Case{Target: gcp.Target{}, Cluster: targettest.Located(targettest.Matrix(rows...), false)}
}

const networkURL = "https://www.googleapis.com/compute/v1/projects/host/global/networks/"

type entry struct {
	Protocol string   `json:"IPProtocol"`
	Ports    []string `json:"ports,omitempty"`
}

type resource struct {
	Name         string   `json:"name"`
	Description  string   `json:"description"`
	Network      string   `json:"network"`
	Direction    string   `json:"direction,omitempty"`
	Priority     *int     `json:"priority,omitempty"`
	Disabled     bool     `json:"disabled"`
	SourceRanges []string `json:"sourceRanges,omitempty"`
	SourceTags   []string `json:"sourceTags,omitempty"`
	TargetTags   []string `json:"targetTags,omitempty"`
	Allowed      []entry  `json:"allowed,omitempty"`
	Denied       []entry  `json:"denied,omitempty"`
}

// project is a stand-in for the VPC rules of the project "host", behind gcloud.
type project struct {
	rules []resource
	// policies is the JSON of the firewall policies that are in effect, if any are.
	policies string
}

func (p *project) Dump() []target.Input {
	text, _ := json.Marshal(append([]resource{}, p.rules...))
	if p.policies != "" {
		text = fmt.Appendf(nil, `{"firewalls": %s, "firewallPolicys": %s}`, text, p.policies)
	}
	return targettest.Files(string(text))
}

// add takes the flags of "gcloud compute firewall-rules create".
func (p *project) add(t targettest.T, name, flags string) *project {
	args := "gcloud compute firewall-rules create " + name + " --project=host --network=c-network --action=ALLOW " + flags
	if err := p.Run(strings.Fields(args)); err != nil {
		t.Fatalf("%s: %v", args, err)
	}
	return p
}

var validName = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$`)

func (p *project) Run(args []string) error {
	flags := map[string]string{"--priority": "1000"}
	for _, arg := range args[5:] {
		name, value, _ := strings.Cut(arg, "=")
		flags[name] = value
	}
	name := args[4]
	at := slices.IndexFunc(p.rules, func(r resource) bool { return r.Name == name })
	switch command := strings.Join(args[:4], " "); {
	case flags["--project"] != "host":
		return errors.New("the network is in another project")
	case command == "gcloud compute firewall-rules delete" && at >= 0:
		p.rules = slices.Delete(p.rules, at, at+1)
		return nil
	case command != "gcloud compute firewall-rules create", at >= 0, !validName.MatchString(name):
		return errors.New("no such command or rule, or a name that is taken or invalid")
	}
	r, err := created(flags)
	r.Name = name
	p.rules = append(p.rules, r)
	return err
}

func created(flags map[string]string) (resource, error) {
	list := func(flag string) []string {
		return strings.FieldsFunc(flags[flag], func(r rune) bool { return r == ',' })
	}
	priority, err := strconv.ParseUint(flags["--priority"], 10, 16)
	r := resource{
		Network: networkURL + flags["--network"], Priority: new(int(priority)), Description: flags["--description"],
		Direction:    cmp.Or(flags["--direction"], "INGRESS"),
		SourceRanges: list("--source-ranges"), SourceTags: list("--source-tags"), TargetTags: list("--target-tags"),
	}
	for _, text := range list("--rules") {
		protocol, ports, _ := strings.Cut(text, ":")
		if r.Allowed = append(r.Allowed, entry{protocol, strings.Fields(ports)}); ports != "" &&
			protocol != "tcp" && protocol != "udp" {
			err = errors.New("only TCP and UDP take ports")
		}
	}
	if len(r.Allowed) > 100 || len(r.Allowed) == 0 {
		err = errors.New("a rule takes 1 to 100 ports")
	}
	if flags["--action"] == "DENY" {
		r.Allowed, r.Denied = nil, r.Allowed
	}
	if ranges := flags["--source-ranges"]; strings.Contains(ranges, ":") && strings.Contains(ranges, ".") {
		err = errors.New("a rule is of one IP family")
	}
	invalid := func(tag string) bool { return !validName.MatchString(tag) }
	if slices.ContainsFunc(slices.Concat(r.SourceTags, r.TargetTags), invalid) {
		err = errors.New("a tag is invalid")
	}
	return r, err
}

// named returns the JSON of the rules whose names have a prefix.
func (p *project) named(prefix string) string {
	text, _ := json.Marshal(slices.DeleteFunc(append([]resource{}, p.rules...), func(r resource) bool {
		return !strings.HasPrefix(r.Name, prefix)
	}))
	return string(text)
}

package target

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/internal/audit"
	"github.com/commatrix-tests/commatrix-tests/internal/verdict"
	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// CheckGroups refuses a --target-group for a group that the cluster lacks.
func (o Options) CheckGroups(c audit.Cluster) error {
	for _, name := range slices.Sorted(maps.Keys(o.Groups)) {
		if !slices.Contains(groupNames(c), name) {
			return fmt.Errorf("--target-group names %q, and the groups are %s", name, strings.Join(groupNames(c), ", "))
		}
	}
	return nil
}

func groupNames(c audit.Cluster) (names []string) {
	for _, group := range c.Groups {
		names = append(names, group.Name)
	}
	return names
}

// GroupOfFile returns the group of the node that a file was taken from, which rules on a node do not state. It goes by
// --target-group GROUP=FILE or GROUP=FOLDER, or else by a name such as worker.json, rules-worker/x.xml or NODE.json.
func (o Options) GroupOfFile(c audit.Cluster, file string) (string, error) {
	if err := o.CheckGroups(c); err != nil {
		return "", err
	}
	if file == stdinName {
		file = "-"
	}
	for path := filepath.Clean(file); path != filepath.Dir(path); path = filepath.Dir(path) {
		var groups []string
		for _, group := range c.Groups {
			if o.calls(group, path, path == filepath.Clean(file)) {
				groups = append(groups, group.Name)
			}
		}
		// "gpu-worker" ends in "worker" too.
		slices.SortFunc(groups, func(a, b string) int { return len(b) - len(a) })
		if len(groups) == 1 || len(groups) > 1 && len(o.Groups) == 0 && strings.HasSuffix(groups[0], groups[1]) {
			return groups[0], nil
		} else if len(groups) > 1 {
			return "", fmt.Errorf("%s cannot be for both %s: a node is in one group", file, strings.Join(groups, " and "))
		}
	}
	if len(c.Groups) == 1 {
		return c.Groups[0].Name, nil
	}
	return "", fmt.Errorf("%s does not say whose rules it holds: give --target-group GROUP=%[1]s, with one of %s",
		file, strings.Join(groupNames(c), ", "))
}

func (o Options) calls(group derive.Group, path string, isFile bool) bool {
	name := filepath.Base(path)
	if len(o.Groups) > 0 {
		return slices.ContainsFunc(o.Groups[group.Name], func(given string) bool {
			return given == name || filepath.Clean(given) == path
		})
	}
	if isFile {
		name = strings.TrimSuffix(name, filepath.Ext(name))
	}
	return name == group.Name || strings.HasSuffix(name, "-"+group.Name) || slices.Contains(group.Nodes, name)
}

// Unjudged gives an Unknown for each group with nodes that no file is for. With --target-group, the user has chosen the
// groups, and the others get a warning.
func (o Options) Unjudged(c audit.Cluster, judged []string) (v verdict.Verdict) {
	for _, group := range c.Groups {
		switch {
		case slices.Contains(judged, group.Name), c.Nodes != nil && len(group.Nodes) == 0:
		case len(o.Groups) > 0 && len(o.Groups[group.Name]) == 0:
			v.Warnf("%s is not judged, since --target-group does not name it", group.Name)
		default:
			v.Failf(matrix.Unknown, matrix.Flow{Group: group.Name},
				"the files hold nothing of %s: add it, or choose the groups to judge with --target-group", group.Name)
		}
	}
	return v
}

// ByAddress refuses openings for senders that are known by name alone, which rules on a node cannot refer to.
func ByAddress(openings []audit.Opening) error {
	for _, o := range openings {
		if len(o.From.Names) > 0 {
			return fmt.Errorf("%s on %s has the source %q, whose addresses are not known: use a cluster or a dump, "+
				"or leave out --restrict-sources", o.Traffic, o.Subject, o.From.Names[0])
		}
	}
	return nil
}

// HostProtocol reads a protocol as Linux hosts name it in /etc/protocols, where "ipip" is not IP in IP.
func HostProtocol(name string) (matrix.Protocol, error) {
	numbers := map[string]string{
		"ipencap": "4", "ipv4": "4", "dccp": "33", "ipv6": "41", "ospf": "89", "ipip": "94", "pim": "103", "udplite": "136",
	}
	if number, known := numbers[strings.ToLower(name)]; known {
		name = number
	}
	return audit.ParseProtocol(name)
}

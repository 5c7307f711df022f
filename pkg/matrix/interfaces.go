package matrix

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Interfaces is the network interfaces by which a flow comes in. The zero value is all of them. Values can be compared
// with ==.
type Interfaces struct {
	text string // sorted, and joined with commas
}

// interfaceName is narrower than what Linux takes, so that a name is safe in a rule.
var interfaceName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,14}$`)

// ParseInterfaces reads a list such as "eth1, bond0.100".
func ParseInterfaces(text string) (Interfaces, error) {
	list := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(",; \t\r\n", r) })
	for _, name := range list {
		if !interfaceName.MatchString(name) || slices.Contains([]string{"any", "all"}, strings.ToLower(name)) {
			return Interfaces{}, fmt.Errorf("%q is not the name of an interface, such as eth1: name none for all", name)
		}
	}
	slices.Sort(list)
	return Interfaces{strings.Join(slices.Compact(list), ",")}, nil
}

// List returns the names in sorted order.
func (i Interfaces) List() []string {
	return strings.FieldsFunc(i.text, func(r rune) bool { return r == ',' })
}

// All reports whether no interface is named.
func (i Interfaces) All() bool { return i.text == "" }

// Has reports whether an interface is among them.
func (i Interfaces) Has(name string) bool { return i.All() || slices.Contains(i.List(), name) }

// String returns what ParseInterfaces reads.
func (i Interfaces) String() string { return i.text }

// Equal is ==, for comparers such as go-cmp that do not look at unexported fields.
func (i Interfaces) Equal(other Interfaces) bool { return i == other }

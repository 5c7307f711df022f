package matrix

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// PortRange is the ports from Min to Max, both included.
type PortRange struct {
	Min, Max uint16
}

// Port returns the range that holds one port.
func Port(port uint16) PortRange { return PortRange{port, port} }

// ParsePortRange reads "22" or "30000-32767". Ports run from 1 to 65535.
func ParsePortRange(text string) (PortRange, error) {
	first, last, isRange := strings.Cut(text, "-")
	if !isRange {
		last = first
	}
	low, lowErr := strconv.ParseUint(strings.TrimSpace(first), 10, 16)
	high, highErr := strconv.ParseUint(strings.TrimSpace(last), 10, 16)
	switch {
	case lowErr != nil || highErr != nil || low == 0:
		return PortRange{}, fmt.Errorf("port %q is neither a number from 1 to 65535 nor a range such as 9000-9999", text)
	case low > high:
		return PortRange{}, fmt.Errorf("port range %q ends before it starts", text)
	}
	return PortRange{uint16(low), uint16(high)}, nil
}

// String returns "22" or "30000-32767".
func (r PortRange) String() string {
	if r.Min == r.Max {
		return strconv.Itoa(int(r.Min))
	}
	return fmt.Sprintf("%d-%d", r.Min, r.Max)
}

// Contains reports whether every port of other lies in r.
func (r PortRange) Contains(other PortRange) bool { return r.Min <= other.Min && other.Max <= r.Max }

func comparePorts(a, b PortRange) int {
	return cmp.Or(cmp.Compare(a.Min, b.Min), cmp.Compare(a.Max, b.Max))
}

// PortSet is an immutable set of ports. The zero value is empty.
type PortSet struct {
	ranges []PortRange // sorted; no two overlap or touch
}

// NewPortSet returns the union of the ranges. One that ends before it starts is empty.
func NewPortSet(ranges ...PortRange) PortSet {
	var merged []PortRange
	for _, r := range slices.SortedFunc(slices.Values(ranges), comparePorts) {
		last := len(merged) - 1
		switch {
		case r.Min > r.Max:
		case last >= 0 && int(r.Min) <= int(merged[last].Max)+1:
			merged[last].Max = max(merged[last].Max, r.Max)
		default:
			merged = append(merged, r)
		}
	}
	return PortSet{merged}
}

// Ranges returns the set as the fewest ranges, in rising order.
func (s PortSet) Ranges() []PortRange { return slices.Clone(s.ranges) }

// Contains reports whether every port of r is in the set.
func (s PortSet) Contains(r PortRange) bool {
	i := s.firstReaching(r.Min)
	return i < len(s.ranges) && s.ranges[i].Contains(r)
}

// Overlaps reports whether any port of r is in the set.
func (s PortSet) Overlaps(r PortRange) bool {
	i := s.firstReaching(r.Min)
	return i < len(s.ranges) && s.ranges[i].Min <= r.Max
}

// Subtract returns the ports of s that other lacks.
func (s PortSet) Subtract(other PortSet) PortSet {
	var rest []PortRange
	for _, r := range s.ranges {
		next := int(r.Min)
		for _, cut := range other.ranges[other.firstReaching(r.Min):] {
			if cut.Min > r.Max {
				break
			}
			if int(cut.Min) > next {
				rest = append(rest, PortRange{uint16(next), cut.Min - 1})
			}
			next = int(cut.Max) + 1
		}
		if next <= int(r.Max) {
			rest = append(rest, PortRange{uint16(next), r.Max})
		}
	}
	return PortSet{rest}
}

// firstReaching returns the index of the first range that ends at or after port.
func (s PortSet) firstReaching(port uint16) int {
	i, _ := slices.BinarySearchFunc(s.ranges, port, func(r PortRange, p uint16) int { return cmp.Compare(r.Max, p) })
	return i
}

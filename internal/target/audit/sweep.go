package audit

import (
	"cmp"
	"slices"
	"sort"
)

// sweep returns a function whose nth call gives the items that cover the nth part, in their own order. parts is sorted,
// and cut at every border of the items' traffic. Only the items of one part are held, since there may be 100,000 parts.
func sweep[T any](parts []Traffic, items []T, trafficOf func(T) []Traffic) (next func() []T) {
	type span struct{ item, first, end int }
	spans := make([]span, 0, len(items))
	for i, item := range items {
		for _, t := range trafficOf(item) {
			first, end := t.among(parts)
			spans = append(spans, span{i, first, end})
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.first, b.first) })

	var open []span
	part := -1
	return func() (covering []T) {
		part++
		before := len(open)
		for ; len(spans) > 0 && spans[0].first == part; spans = spans[1:] {
			open = append(open, spans[0])
		}
		if len(open) > before {
			slices.SortFunc(open, func(a, b span) int { return cmp.Compare(a.item, b.item) })
		}
		open = slices.DeleteFunc(open, func(s span) bool { return s.end <= part })
		for i, s := range open {
			if i == 0 || s.item != open[i-1].item { // an item's own ranges may overlap
				covering = append(covering, items[s.item])
			}
		}
		return covering
	}
}

// among returns the bounds of the parts that the traffic covers.
func (t Traffic) among(parts []Traffic) (first, end int) {
	if t.Protocol == AnyProtocol {
		return 0, len(parts)
	}
	first = sort.Search(len(parts), func(i int) bool {
		at := parts[i]
		return at.Protocol > t.Protocol ||
			at.Protocol == t.Protocol && (!t.Protocol.HasPorts() || at.Ports.Min >= t.Ports.Min)
	})
	return first, first + sort.Search(len(parts)-first, func(i int) bool { return !t.contains(parts[first+i]) })
}

package audit

import (
	"net/netip"
	"slices"
	"strconv"
)

// With N pools, the source "cluster" has N names, and there are N times the rows that ask for it. To keep the cost from
// growing with the square, whatever depends on all the senders is worked out once, and then shared. So no slice of a
// Peers, nor a list of senders, may be changed in place.

// memo remembers a function's results. A nil one remembers nothing.
type memo[K comparable, V any] map[K]V

func (m memo[K, V]) get(key K, compute func() V) V {
	value, known := m[key]
	if !known {
		if value = compute(); m != nil {
			m[key] = value
		}
	}
	return value
}

// sliceID is the same for two slices that are the same memory.
type sliceID[T any] struct {
	first  *T
	length int
}

func idOf[T any](list []T) sliceID[T] {
	if len(list) == 0 {
		return sliceID[T]{}
	}
	return sliceID[T]{&list[0], len(list)}
}

type peersID struct {
	networks sliceID[netip.Prefix]
	names    sliceID[string]
	// network and name stand for a list of one, of which each rule of a cloud has a copy of its own.
	network netip.Prefix
	name    string
}

func (p Peers) id() peersID {
	id := peersID{networks: idOf(p.Networks), names: idOf(p.Names)}
	if len(p.Networks) == 1 {
		id.networks.first, id.network = nil, p.Networks[0]
	}
	if len(p.Names) == 1 {
		id.names.first, id.name = nil, p.Names[0]
	}
	return id
}

// shared returns peers to which several holders can append.
func (p Peers) shared() Peers { return Peers{slices.Clip(p.Networks), slices.Clip(p.Names)} }

// numbering gives equal Peers one number, and reads each in full only once.
type numbering struct {
	byID   memo[peersID, int]
	byText memo[string, int]
	all    []Peers
}

func newNumbering() *numbering {
	return &numbering{byID: memo[peersID, int]{}, byText: memo[string, int]{}}
}

func (n *numbering) of(p Peers) int {
	return n.byID.get(p.id(), func() int {
		return n.byText.get(strconv.Itoa(len(p.Names))+","+p.String(), func() int {
			n.all = append(n.all, p)
			return len(n.all) - 1
		})
	})
}

// shape is equal for cells in which every sender has the same fate, and is as much needed, by the rules and needs at
// the same places in their lists.
func (c *comparison) shape(at cell) int {
	text := make([]byte, 0, 256) // which stays on the stack
	add := func(number int, flags ...bool) {
		text = strconv.AppendInt(text, int64(number), 10)
		for _, flag := range flags {
			text = strconv.AppendBool(text, flag)
		}
		text = append(text, ' ')
	}
	add(len(at.needs), at.rest != nil, at.openByDefault(), at.Traffic == toDHCP)
	for _, n := range at.needs {
		add(c.peers.of(n.Must))
		add(c.peers.of(n.Open))
		add(c.peers.of(n.May), n.Doubt != "")
	}
	add(len(at.denials))
	for _, d := range at.denials {
		add(c.peers.of(d.From))
		add(c.peers.of(Peers{Networks: d.unplaced}))
	}
	for i, r := range at.rules {
		add(c.peers.of(r.From), r.Doubt != "", r.Platform, i > 0 && at.rules[i-1].Tier == r.Tier)
		add(int(r.Action))
	}
	if _, known := c.shapes[string(text)]; !known {
		c.shapes[string(text)] = len(c.shapes)
	}
	return c.shapes[string(text)]
}

// sorting is the senders of a cell under the rules that decide on them, surely or perhaps.
type sorting struct {
	rules        []*rule
	sure, unsure byRule
}

type sortingKey struct {
	shape int
	// need is a place in the cell's needs, or -1 for its excess.
	need int
}

// sorted returns what sort does, or did for another cell of this shape.
func (c *comparison) sorted(at cell, need int, sort func() (sure, unsure byRule)) (sure, unsure byRule) {
	s := c.sortings.get(sortingKey{at.shape, need}, func() (s sorting) {
		s.sure, s.unsure = sort()
		s.rules = at.rules
		return s
	})
	here := func(there byRule) byRule {
		if len(there.rules) == 0 {
			return there
		}
		moved := byRule{senders: map[*rule][]int{}}
		for _, r := range there.rules {
			own := r
			if r != nil {
				own = at.rules[slices.Index(s.rules, r)]
			}
			moved.rules, moved.senders[own] = append(moved.rules, own), there.senders[r]
		}
		return moved
	}
	return here(s.sure), here(s.unsure)
}

type sourceKey struct {
	peers   int
	senders sliceID[int]
	// way tells apart the functions of these two.
	way string
}

// source returns the text for some senders of some peers.
func (c *comparison) source(way string, p Peers, senders []int, of func(Peers, []int) Peers) string {
	return c.sources.get(sourceKey{c.peers.of(p), idOf(senders), way}, func() string { return of(p, senders).String() })
}

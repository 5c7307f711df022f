package page

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// The diagram's measures, in pixels and in characters.
const (
	peerHeight, peerGap           = 30, 12
	groupHead, wireHeight, boxGap = 34, 20, 12
	maxName, maxPortsText         = 18, 45
	// maxBoxes bounds each side, beyond which nobody could follow the wires.
	maxBoxes = 12
)

// diagram has peers on the left and groups on the right. Each wire ends at a line of the ports that it stands for.
type diagram struct {
	Height        int
	Peers, Groups []box
	Wires         []wire
	// Bundles spells out the peers that stand for several networks.
	Bundles []string
	// Omitted counts the peers and groups that did not fit.
	Omitted int
	// List says it all in words, with what the drawing has no room for.
	List []string
}

type box struct {
	Name      string
	Y, Height int
}

type wire struct {
	Peer, Ports string
	From, To    int
	// World is set for a wire from any address.
	World bool
}

const unstated = "not stated"

// statedTalks returns who may talk to whom, by the rows' sources.
func statedTalks(rows []row) iter.Seq[Talk] {
	return func(yield func(Talk) bool) {
		for _, r := range rows {
			peers := r.Sources().List()
			if len(peers) == 0 {
				peers = []string{unstated}
			}
			for _, peer := range peers {
				if r.Direction == matrix.Ingress && !r.Unlisted && !yield(Talk{peer, r.Flow}) {
					return
				}
			}
		}
	}
}

func diagramOf(talks iter.Seq[Talk]) diagram {
	type pair struct{ peer, group string }
	var (
		d             diagram
		peers, groups []string
		flows         = map[pair][]span{}
	)
	bundleOf := d.bundle(talks)
	for talk := range talks {
		p := pair{cmp.Or(bundleOf[talk.Peer], talk.Peer), talk.To.Group}
		if flows[p] == nil {
			peers, groups = append(peers, p.peer), append(groups, p.group)
		}
		flows[p] = append(flows[p], span{talk.To.Protocol, talk.To.Ports})
	}
	for p, ports := range flows {
		slices.SortFunc(ports, func(a, b span) int { return comparePorts(a.flow(), b.flow()) })
		flows[p] = slices.Compact(ports)
	}
	peers, groups = distinct(peers), distinct(groups)
	slices.SortStableFunc(peers, func(a, b string) int { return cmp.Compare(distance(b), distance(a)) })
	d.Omitted = max(len(peers)-maxBoxes, 0) + max(len(groups)-maxBoxes, 0)
	for _, group := range groups {
		for _, peer := range peers {
			if ports := flows[pair{peer, group}]; len(ports) > 0 {
				d.List = append(d.List, peer+" to "+group+": "+abridge(ports, math.MaxInt))
			}
		}
	}
	peers, groups = peers[:min(len(peers), maxBoxes)], groups[:min(len(groups), maxBoxes)]

	var origins []int
	for _, group := range groups {
		b := box{Name: clip(group, maxPortsText), Y: d.Height + 1, Height: groupHead}
		for i, peer := range peers {
			if ports := flows[pair{peer, group}]; len(ports) > 0 {
				d.Wires, origins = append(d.Wires, wire{
					Peer: peer, Ports: abridge(ports, maxPortsText), To: b.Y + b.Height + 4, World: peer == matrix.SourceAny,
				}), append(origins, i)
				b.Height += wireHeight
			}
		}
		d.Groups, d.Height = append(d.Groups, b), d.Height+b.Height+boxGap
	}
	d.Height = max(d.Height, len(peers)*(peerHeight+peerGap))
	for i, peer := range peers {
		middle := (d.Height - boxGap) * (2*i + 1) / (2 * len(peers))
		d.Peers = append(d.Peers, box{clip(peer, maxName), max(middle-peerHeight/2, 1), peerHeight})
	}
	for i, origin := range origins {
		d.Wires[i].From = d.Peers[origin].Y + peerHeight/2
	}
	return d
}

// bundle gives one name to networks that talk to the same ports, as the ranges of a cloud's health checks do.
func (d *diagram) bundle(talks iter.Seq[Talk]) (bundleOf map[string]string) {
	targets := map[string][]string{}
	for talk := range talks {
		if strings.Contains(talk.Peer, "/") {
			targets[talk.Peer] = append(targets[talk.Peer], talk.To.Group+" "+talk.To.String())
		}
	}
	alike := map[string][]string{}
	for _, network := range slices.Sorted(maps.Keys(targets)) {
		key := strings.Join(distinct(targets[network]), "\n")
		alike[key] = append(alike[key], network)
	}
	bundleOf = map[string]string{}
	for _, networks := range slices.SortedFunc(maps.Values(alike), slices.Compare) {
		if len(networks) > 1 {
			name := fmt.Sprintf("%d networks (%d)", len(networks), len(d.Bundles)+1)
			d.Bundles = append(d.Bundles, fmt.Sprintf("(%d) %s", len(d.Bundles)+1, strings.Join(networks, ", ")))
			for _, network := range networks {
				bundleOf[network] = name
			}
		}
	}
	return bundleOf
}

// distance puts the widest sources first, so that they are the last to be omitted.
func distance(peer string) int {
	return slices.Index([]string{unstated, matrix.SourceCluster, matrix.SourceAny}, peer)
}

// span is a flow's protocol and ports alone, since a wire may stand for tens of thousands.
type span struct {
	protocol matrix.Protocol
	ports    matrix.PortRange
}

func (s span) flow() matrix.Flow { return matrix.Flow{Protocol: s.protocol, Ports: s.ports} }

// abridge lists sorted ports as far as they fit into a length, as in "tcp 22, 80; udp 53 +4".
func abridge(spans []span, length int) string {
	var text strings.Builder
	for i, s := range spans {
		next := strings.Replace(s.flow().String(), "/", " ", 1)
		if i > 0 && spans[i-1].protocol == s.protocol {
			next = ", " + s.ports.String()
		} else if i > 0 {
			next = "; " + next
		}
		if rest := fmt.Sprintf(" +%d", len(spans)-i); text.Len()+len(next)+len(rest) > length {
			return text.String() + rest
		}
		text.WriteString(next)
	}
	return text.String()
}

func clip(text string, length int) string {
	if letters := []rune(text); len(letters) > length {
		return string(letters[:length-1]) + "…"
	}
	return text
}

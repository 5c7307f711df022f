package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/internal/node/agent/wire"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

var (
	// The first column, when ss lists several kinds of socket. The others have no port that a firewall could close.
	netids = map[string]matrix.Protocol{
		"tcp": matrix.TCP, "mptcp": matrix.TCP, "udp": matrix.UDP, "sctp": matrix.SCTP,
		"raw": wire.RawIP, "???": wire.RawIP,
	}
	otherNetid = regexp.MustCompile(`^(nl|icmp6?|tipc|xdp|(u|p|v|ti)_[a-z]+)$`)

	// Where the kernel has raw_diag, ss calls a raw socket after its protocol, or ??? if it has no name for that. Only
	// the protocol's number in the place of the port then tells it from an ordinary socket.
	unconnected = regexp.MustCompile(`^(\w+)\s+UNCONN(?:\s+\d+){2}\s+\S+:(\d+)\s`)
	rawNumbers  = map[string]string{"tcp": "6", "udp": "17", "dccp": "33", "sctp": "132"}

	connected = regexp.MustCompile(
		"^(`- )?(ESTAB|SYN-SENT|SYN-RECV|FIN-WAIT-[12]|TIME-WAIT|CLOSE-WAIT|LAST-ACK|CLOSING)\\b")
	// colour comes with a terminal's log, as no-break spaces do with a copy from a web console.
	colour = regexp.MustCompile("\x1b\\[[0-9;]*[mK]")
	// chatter is what surrounds a listing that was copied from a terminal, or saved from "oc debug".
	chatter = regexp.MustCompile(`^(Netid\s*)?State\s*Recv-Q|^#|^(\S+|\[.*\])?\s?[#$%]( (.* )?(ss|chroot|exit)\b|$)|` +
		`^(Starting pod/|Removing debug pod|To use host binaries|Temporary namespace |Pod IP: |If you don't see a |` +
		`Creating debugging pod|Defaulted container|All commands and output|Warning: (would violate|metadata|Perm)|` +
		`Last login: |(Shared c|C)onnection to \S+ closed|(exit|logout)$)|^` + "```")
	// sudo's question ends no line, so a socket may follow it.
	sudo    = regexp.MustCompile(`\[sudo\] [^:\n]*:`)
	netstat = regexp.MustCompile(
		`(?m)^(Active Internet conn|Proto\s+Recv-Q|(tcp|udp)6?(\s+\d+){2}(\s+\S+){2}\s+(LISTEN|\d+/))`)
)

// listing is saved output of ss, as far as it has been read.
type listing struct {
	// only is the protocol that the file's name gives, if it gives one.
	only     matrix.Protocol
	node     string
	readings map[string]Reading
	// lines is joined into the readings at the end, since adding each to a string would copy all before it.
	lines map[section][]string
}

type section struct {
	node     string
	protocol matrix.Protocol
}

// parseListing reads what any "ss -n" printed, with or without its header, the Netid column and "node: NAME" lines.
// What stands before the first of those is the node ""'s. A line that cannot be read is an error.
func parseListing(text string, only matrix.Protocol) (map[string]Reading, error) {
	if netstat.MatchString(text) {
		return nil, errors.New(`this is the output of netstat: save that of "ss -tulpnw" in its place`)
	}
	text = sudo.ReplaceAllString(text, "")
	l := listing{only: only, readings: map[string]Reading{}, lines: map[section][]string{}}
	lines := strings.Split(colour.ReplaceAllString(strings.ReplaceAll(text, "\u00a0", " "), ""), "\n")
	for i := 0; i < len(lines); i++ {
		number, line := i+1, strings.TrimSpace(lines[i])
		// On a narrow terminal ss puts the processes on a line of their own.
		if i+1 < len(lines) && strings.HasPrefix(strings.TrimSpace(lines[i+1]), "users:(") {
			i++
			line += " " + strings.TrimSpace(lines[i])
		}
		if err := l.add(line); err != nil {
			return nil, fmt.Errorf("line %d: %w: %.200q", number, err, line)
		}
	}
	for at, lines := range l.lines {
		l.readings[at.node].Raw[at.protocol] = strings.Join(lines, "\n") + "\n"
	}
	return l.readings, nil
}

func (l *listing) add(line string) error {
	if node, isHeading := strings.CutPrefix(line, "node:"); isHeading {
		if l.node = strings.TrimSpace(node); l.node == "" {
			return errors.New("the node has no name")
		}
		l.covers(l.only)
		return nil
	}
	if line == "" || chatter.MatchString(line) {
		return nil
	}

	first := strings.Fields(line)[0]
	protocol, hasNetid := netids[first]
	if match := unconnected.FindStringSubmatch(line); match != nil && rawNumbers[match[1]] == match[2] {
		protocol, hasNetid = wire.RawIP, true
	}
	if hasNetid || otherNetid.MatchString(first) {
		// ss names the kinds only when it was asked for several, so one without a line has no socket.
		l.covers(matrix.TCP, matrix.UDP)
		if line = strings.TrimSpace(strings.TrimPrefix(line, first)); !hasNetid {
			return nil
		}
	} else {
		protocol = cmp.Or(l.only, map[string]matrix.Protocol{"UNCONN": matrix.UDP}[first], matrix.TCP)
	}
	if connected.MatchString(line) && protocol != wire.RawIP {
		return nil
	}
	socket, listens, err := parseLine(line, protocol)
	if err != nil {
		return err
	}
	socket.Saved = true
	at := section{l.node, protocol}
	l.lines[at] = append(l.lines[at], line)
	var reading Reading
	if listens {
		reading.Sockets = []Socket{socket}
	}
	merge(l.readings, l.node, reading)
	return nil
}

// covers notes that the listing speaks for these protocols on the current node, even if it shows no socket of theirs.
func (l *listing) covers(protocols ...matrix.Protocol) {
	reading := Reading{Raw: map[matrix.Protocol]string{}}
	for _, protocol := range protocols {
		if slices.Contains(Listings, protocol) {
			reading.Raw[protocol] = ""
		}
	}
	merge(l.readings, l.node, reading)
}

func merge(readings map[string]Reading, node string, more Reading) {
	all := readings[node]
	if all.Raw == nil {
		all.Raw = map[matrix.Protocol]string{}
	}
	for protocol, raw := range more.Raw {
		all.Raw[protocol] += raw
	}
	all.Sockets, all.Headings = append(all.Sockets, more.Sockets...), append(all.Headings, more.Headings...)
	readings[node] = all
}

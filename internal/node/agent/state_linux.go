package agent

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/google/nftables"

	"github.com/commatrix-tests/commatrix-tests/internal/nftable"
	"github.com/commatrix-tests/commatrix-tests/internal/node/agent/wire"
)

var familyNames = map[nftables.TableFamily]string{
	nftables.TableFamilyINet: "inet", nftables.TableFamilyIPv4: "ip", nftables.TableFamilyIPv6: "ip6",
	nftables.TableFamilyARP: "arp", nftables.TableFamilyBridge: "bridge", nftables.TableFamilyNetdev: "netdev",
}

func inetTable(name string) *nftables.Table {
	return &nftables.Table{Family: nftables.TableFamilyINet, Name: name}
}

func isOurs(table *nftables.Table, name string) bool {
	return table.Family == nftables.TableFamilyINet && table.Name == name
}

func tableExists(name string) (bool, error) {
	tables, err := new(nftables.Conn).ListTables()
	if err != nil {
		return false, fmt.Errorf("listing nftables tables: %w", err)
	}
	return slices.ContainsFunc(tables, func(t *nftables.Table) bool { return isOurs(t, name) }), nil
}

// deleteTable succeeds whether or not the table exists.
func deleteTable(name string) error {
	var conn nftables.Conn
	conn.DelTable(conn.AddTable(inetTable(name)))
	if err := conn.Flush(); err != nil {
		return fmt.Errorf("deleting table inet %s: %w", name, err)
	}
	return nil
}

func inspect(context.Context, wire.Nothing) (wire.State, error) {
	state, err := readTables()
	if err != nil || !state.Recording {
		return state, err
	}
	state.Drops, state.Full, err = readRecords(nftable.Table, nftable.Classes)
	return state, err
}

// readRecords returns the elements of the classes' sets, and the classes that have no room for more.
func readRecords(table string, classes []nftable.Class) (records []wire.Drop, full []nftable.Class, _ error) {
	for _, class := range classes {
		for _, name := range []string{string(class) + "_v4", string(class) + "_v6"} {
			elements, err := readSet(table, name)
			if err != nil {
				return nil, nil, err
			}
			if len(elements) >= nftable.Size && !slices.Contains(full, class) {
				full = append(full, class)
			}
			for _, element := range elements {
				record, err := parseDrop(class, element)
				if err != nil {
					return nil, nil, fmt.Errorf("reading the set %s: %w", name, err)
				}
				records = append(records, record)
			}
		}
	}
	return records, full, nil
}

func readSet(table, name string) ([]nftables.SetElement, error) {
	elements, err := new(nftables.Conn).GetSetElements(&nftables.Set{Table: inetTable(table), Name: name})
	if err != nil {
		return nil, fmt.Errorf("reading the set %s: %w", name, err)
	}
	return elements, nil
}

// isPassing reports whether a table is one of those that these programs make for a while.
func isPassing(table *nftables.Table) bool {
	return isOurs(table, scratchTable) || strings.HasPrefix(table.Name, nftable.ObserverPrefix)
}

// readTables returns the state without its drops.
func readTables() (wire.State, error) {
	var (
		state wire.State
		conn  nftables.Conn
	)
	tables, err := conn.ListTables()
	if err != nil {
		return state, fmt.Errorf("listing nftables tables: %w", err)
	}
	for _, table := range tables {
		if isOurs(table, nftable.Table) {
			state.Loaded = true
		} else if !isPassing(table) {
			state.Foreign = append(state.Foreign, "table "+familyNames[table.Family]+" "+table.Name)
		}
	}
	chains, err := conn.ListChains()
	if err != nil {
		return state, fmt.Errorf("listing nftables chains: %w", err)
	}
	for _, chain := range chains {
		holder, isMark := strings.CutPrefix(chain.Name, wire.HolderPrefix)
		if ours := isOurs(chain.Table, nftable.Table); ours && isMark {
			state.Holder = holder
		} else if number, is := strings.CutPrefix(chain.Name, wire.RevisionPrefix); ours && is {
			state.Revision, _ = strconv.ParseInt(number, 10, 64) // somebody else's chain is of no revision
		} else if ours && chain.Name == "record_"+string(nftable.Connection) {
			state.Recording = true
		} else if !ours && chain.Hooknum != nil && !isPassing(chain.Table) {
			state.Foreign = append(state.Foreign,
				"chain "+familyNames[chain.Table.Family]+" "+chain.Table.Name+" "+chain.Name)
		}
	}
	slices.Sort(state.Foreign)
	return state, nil
}

// parseDrop reads a concatenated key, in which the kernel pads every field to four bytes.
func parseDrop(class nftable.Class, element nftables.SetElement) (wire.Drop, error) {
	const field = 4
	drop, key, start := wire.Drop{DropKey: wire.DropKey{Class: class}}, element.Key, field
	if class.HasPorts() {
		start += field
	}
	source, valid := netip.AddrFromSlice(key[min(start, len(key)):])
	if !valid || element.Counter == nil {
		return drop, fmt.Errorf("the element %x is not a record of drops", key)
	}
	drop.Protocol, drop.Source, drop.Packets = key[0], source, element.Counter.Packets
	if drop.Left = element.Expires; class.HasPorts() {
		drop.Port = binary.BigEndian.Uint16(key[field:])
	}
	return drop, nil
}

// recordsAgain returns the commands that put records into new sets, each for the time that it had left.
func recordsAgain(drops []wire.Drop) string {
	var text strings.Builder
	for _, drop := range drops {
		family, key := "v6", fmt.Sprint(drop.Protocol)
		if drop.Source.Is4() {
			family = "v4"
		}
		if drop.Class.HasPorts() {
			key += fmt.Sprint(" . ", drop.Port)
		}
		fmt.Fprintf(&text, "add element inet %s %s_%s { %s . %s counter packets %d bytes 0 expires %.0fs }\n",
			nftable.Table, drop.Class, family, key, drop.Source, drop.Packets, max(1, math.Floor(drop.Left.Seconds())))
	}
	return text.String()
}

// classOfSet returns the class of drops that a set records, or "".
func classOfSet(name string) nftable.Class {
	for _, class := range nftable.Classes {
		if name == string(class)+"_v4" || name == string(class)+"_v6" {
			return class
		}
	}
	return ""
}

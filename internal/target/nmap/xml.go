package nmap

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"

	"github.com/commatrix-tests/commatrix-tests/internal/target"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

type xmlRun struct {
	Scans []struct {
		Type     string `xml:"type,attr"`
		Protocol string `xml:"protocol,attr"`
		Services string `xml:"services,attr"`
	} `xml:"scaninfo"`
	Hosts    []xmlHost `xml:"host"`
	Finished *struct {
		Exit    string `xml:"exit,attr"`
		Message string `xml:"errormsg,attr"`
	} `xml:"runstats>finished"`
	Counts *struct {
		Up    int `xml:"up,attr"`
		Total int `xml:"total,attr"`
	} `xml:"runstats>hosts"`
}

type xmlHost struct {
	TimedOut  bool `xml:"timedout,attr"`
	Addresses []struct {
		Address string `xml:"addr,attr"`
		Type    string `xml:"addrtype,attr"`
	} `xml:"address"`
	Extra []struct {
		State   string `xml:"state,attr"`
		Count   int    `xml:"count,attr"`
		Reasons []struct {
			Protocol string `xml:"proto,attr"`
			Ports    string `xml:"ports,attr"`
			Count    int    `xml:"count,attr"`
		} `xml:"extrareasons"`
	} `xml:"ports>extraports"`
	Ports []struct {
		Protocol string `xml:"protocol,attr"`
		Port     string `xml:"portid,attr"`
		State    struct {
			State string `xml:"state,attr"`
		} `xml:"state"`
	} `xml:"ports>port"`
}

// readXML takes every run in a file, since --append-output and cat make several.
func (s *scans) readXML(text string) error {
	for decoder, runs := target.XMLDecoder(text), 0; ; runs++ {
		var doc xmlRun
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF) && runs > 0:
			return nil
		case err != nil:
			return fmt.Errorf("not the whole XML of a scan: %w", err)
		case doc.Finished == nil && len(doc.Scans)+len(doc.Hosts) == 0:
			return errors.New("this XML is not the output of nmap -oX")
		case doc.Finished == nil:
			return errUnfinished
		case doc.Finished.Exit == "error":
			return fmt.Errorf("the scan failed: %q", doc.Finished.Message)
		}
		if doc.Counts != nil {
			s.finish(doc.Counts.Up, doc.Counts.Total)
		}
		if err := s.addRun(doc); err != nil {
			return err
		}
	}
}

func (s *scans) addRun(doc xmlRun) error {
	by := newRun()
	for _, scan := range doc.Scans {
		protocol, err := matrix.ParseProtocol(scan.Protocol)
		if err != nil || scan.Services == "" {
			continue
		}
		ports, err := parsePorts(scan.Services)
		if err != nil {
			return fmt.Errorf("scaninfo: %w", err)
		}
		by.ports[protocol] = matrix.NewPortSet(ports...)
		if !slices.Contains([]string{"syn", "connect", "udp", "sctpinit"}, scan.Type) {
			by.indirect[protocol] = scan.Type
		}
	}
	for i, h := range doc.Hosts {
		var address netip.Addr
		for _, a := range h.Addresses {
			if a.Type != "mac" {
				address, _ = netip.ParseAddr(a.Address) // refused below
			}
		}
		if !address.IsValid() {
			return fmt.Errorf("host %d has no IP address", i+1)
		}
		r, err := h.result()
		if err != nil {
			return fmt.Errorf("host %s: %w", address, err)
		}
		s.record(address, by, r)
	}
	return nil
}

func (h xmlHost) result() (r result, err error) {
	if h.TimedOut {
		return r, nil
	}
	r.ignored = map[string]int{}
	for _, p := range h.Ports {
		if err := r.list(p.Protocol, p.State.State, p.Port); err != nil {
			return r, err
		}
	}
	for _, extra := range h.Extra {
		for _, reason := range extra.Reasons {
			if reason.Ports == "" || reason.Protocol == "" {
				continue
			}
			if err := r.list(reason.Protocol, extra.State, reason.Ports); err != nil {
				return r, err
			}
			extra.Count -= reason.Count
		}
		if extra.Count != 0 {
			r.ignored[extra.State] += extra.Count
		}
	}
	return r, nil
}

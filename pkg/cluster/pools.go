package cluster

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/url"
	"regexp"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
)

// maxChronyFile bounds what a compressed configuration file may expand to.
const maxChronyFile = 4 << 20

var allowDirective = regexp.MustCompile(`(?im)^[ \t]*allow(\s|$)`)

type pool struct {
	Pool
	// Rendered names the MachineConfigs that its nodes have, and are getting. During an update they differ.
	Rendered []string
}

func poolFact(o *mcfgv1.MachineConfigPool) fact {
	rendered := sortedSet([]string{o.Spec.Configuration.Name, o.Status.Configuration.Name})
	r, p := revisionOf(&o.ObjectMeta), pool{
		Pool:     Pool{Name: o.Name, NodeSelector: o.Spec.NodeSelector},
		Rendered: slices.DeleteFunc(rendered, func(name string) bool { return name == "" }),
	}
	return func(b *builder) { b.pools.put(r, &p) }
}

func (b *builder) sortedPools() []Pool {
	var (
		pools  []Pool
		unread []string
	)
	for _, p := range b.pools.sorted() {
		for _, name := range p.Rendered {
			serves, known := b.servesTime[name]
			if p.ServesTime = p.ServesTime || serves; !known {
				unread = append(unread, p.Name)
			}
		}
		pools = append(pools, p.Pool)
	}
	if len(unread) > 0 {
		b.warnf("the cluster shows no rendered MachineConfig for %s, so %s",
			some("pool", sortedSet(unread)), machineConfigKind.without)
	}
	return pools
}

// machineConfigFact keeps one bit of a MachineConfig, and quotes none of it: they hold pull secrets and keys.
func machineConfigFact(o *mcfgv1.MachineConfig) fact {
	name := o.Name
	serves, err := servesTime(o.Spec.Config.Raw)
	return func(b *builder) {
		if err != nil && strings.HasPrefix(name, "rendered-") {
			b.warnf("MachineConfig %s: %v, so UDP 123 is missing if chronyd serves time", name, err)
		}
		b.noteMachineConfig(name, serves)
	}
}

func (b *builder) noteMachineConfig(name string, serves bool) {
	if b.servesTime == nil {
		b.servesTime = map[string]bool{}
	}
	b.servesTime[name] = b.servesTime[name] || serves
}

// ignitionContent is a file's content in any version of Ignition.
type ignitionContent struct{ Source, Compression string }

func servesTime(ignition []byte) (serves bool, err error) {
	var config struct {
		Storage struct {
			Files []struct {
				Path     string
				Contents ignitionContent
				// Append was a boolean before Ignition 3.
				Append json.RawMessage
			}
		}
	}
	if len(ignition) > 0 && json.Unmarshal(ignition, &config) != nil {
		return false, errors.New("its Ignition config cannot be read")
	}
	for _, file := range config.Storage.Files {
		if file.Path != "/etc/chrony.conf" && !strings.HasPrefix(file.Path, "/etc/chrony.d/") {
			continue
		}
		var appended []ignitionContent
		_ = json.Unmarshal(file.Append, &appended)
		for _, content := range append(appended, file.Contents) {
			text, readable := content.decode()
			if allowDirective.Match(text) {
				return true, nil
			}
			if !readable {
				err = errors.New("the content of " + file.Path + " cannot be read")
			}
		}
	}
	return false, err
}

func (c ignitionContent) decode() (text []byte, readable bool) {
	if c.Source == "" {
		return nil, true
	}
	header, escaped, _ := strings.Cut(c.Source, ",")
	data, err := url.PathUnescape(escaped)
	if err != nil || !strings.HasPrefix(header, "data:") {
		return nil, false
	}
	if text = []byte(data); strings.HasSuffix(header, ";base64") {
		if text, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(data, "=\r\n ")); err != nil {
			return nil, false
		}
	}
	if c.Compression == "" {
		return text, true
	}
	plain, err := gzip.NewReader(bytes.NewReader(text))
	if err != nil {
		return nil, false
	}
	text, err = io.ReadAll(io.LimitReader(plain, maxChronyFile))
	return text, err == nil && len(text) < maxChronyFile
}

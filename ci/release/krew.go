package main

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"sigs.k8s.io/yaml"
)

const (
	// manifestName must be the plugin's name, for Krew's index.
	manifestName = "commatrix.yaml"
	manifestBase = "manifests/krew.yaml"
	defaultURL   = "https://" + module + "/releases/download/"
)

// manifest is the part of Krew's Plugin that is used.
type manifest struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name string `json:"name"`
	} `json:"metadata"`
	Spec struct {
		Version          string     `json:"version"`
		Homepage         string     `json:"homepage"`
		ShortDescription string     `json:"shortDescription"`
		Description      string     `json:"description"`
		Caveats          string     `json:"caveats"`
		Platforms        []download `json:"platforms"`
	} `json:"spec"`

	archives *url.URL
}

// download lists no files, so Krew installs all of the archive, and the agents stay beside the plugin.
type download struct {
	Selector struct {
		MatchLabels map[string]string `json:"matchLabels"`
	} `json:"selector"`
	URI    string `json:"uri"`
	SHA256 string `json:"sha256"`
	Bin    string `json:"bin"`
}

func newManifest(s source, archives string) (m manifest, err error) {
	m.archives, err = url.Parse(cmp.Or(archives, defaultURL+s.version))
	if err != nil || m.archives.Host == "" || m.archives.Scheme != "https" && m.archives.Scheme != "http" {
		return m, fmt.Errorf("--url %q is not an http or https address", archives)
	}
	base, err := os.ReadFile(filepath.Join(s.dir, manifestBase))
	if err != nil {
		return m, fmt.Errorf("%w: run this in the root of the checkout", err)
	}
	if err := yaml.UnmarshalStrict(base, &m); err != nil {
		return m, fmt.Errorf("%s: %w", manifestBase, err)
	}
	m.Spec.Version = s.version
	return m, nil
}

func (m *manifest) add(p platform, archive, sum string) {
	d := download{URI: m.archives.JoinPath(archive).String(), SHA256: sum, Bin: p.executable(plugin)}
	d.Selector.MatchLabels = map[string]string{"os": p.os, "arch": p.arch}
	m.Spec.Platforms = append(m.Spec.Platforms, d)
}

func (m *manifest) render() ([]byte, error) { return yaml.Marshal(m) }

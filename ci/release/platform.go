package main

import (
	"fmt"
	"slices"
	"strings"
)

var (
	defaultPlatforms = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64"}
	otherPlatforms   = []string{"linux/ppc64le", "linux/s390x", "windows/arm64"}
	// nodeArchitectures is OpenShift's. Every archive has an agent for each, whatever machine it is unpacked on.
	nodeArchitectures = []string{"amd64", "arm64", "ppc64le", "s390x"}
)

const (
	plugin = "oc-commatrix"
	suite  = "commatrix-tests"
	agent  = "commatrix-agent"
)

type platform struct{ os, arch string }

func parsePlatforms(names []string) (platforms []platform, _ error) {
	known := slices.Concat(defaultPlatforms, otherPlatforms)
	if len(names) == 0 {
		return nil, fmt.Errorf("--platforms is empty: name some of %s", strings.Join(known, ", "))
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("--platforms: %q is not one of %s", name, strings.Join(known, ", "))
		}
		os, arch, _ := strings.Cut(name, "/")
		if p := (platform{os, arch}); !slices.Contains(platforms, p) {
			platforms = append(platforms, p)
		}
	}
	return platforms, nil
}

func (p platform) windows() bool { return p.os == "windows" }

// programs leaves the suite out on Windows, since it runs its user's commands with sh.
func (p platform) programs() []string {
	if p.windows() {
		return []string{plugin}
	}
	return []string{plugin, suite}
}

func (p platform) executable(program string) string {
	if p.windows() {
		return program + ".exe"
	}
	return program
}

func (p platform) archiveName(program, version string) string {
	stem := strings.Join([]string{program, version, p.os, p.arch}, "_")
	if p.windows() {
		return stem + ".zip"
	}
	return stem + ".tar.gz"
}

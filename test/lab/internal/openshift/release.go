package openshift

import (
	"crypto/sha256"
	"fmt"
)

// Release is a stand-in for a release payload. Its images are only names, and nothing pulls them.
type Release struct {
	Version string
	Image   string
	// OSImage is the operating system of its nodes, which to the lab is a version of kubelet.
	OSImage string
	Signed  bool
}

// The lab's releases. UnsignedRelease has the content of NewRelease, as a payload from CI would.
var (
	OldRelease      = signed("4.20.0")
	NewRelease      = signed("4.21.0")
	UnsignedRelease = Release{
		Version: NewRelease.Version, Image: "localhost/release:4.21.0-ci", OSImage: NewRelease.OSImage,
	}
)

func signed(version string) Release {
	byDigest := func(name string) string {
		return fmt.Sprintf("localhost/%s@sha256:%x", name, sha256.Sum256([]byte(name+version)))
	}
	return Release{Version: version, Image: byDigest("release"), OSImage: byDigest("os"), Signed: true}
}

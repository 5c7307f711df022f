// Package fetch gets released programs, from conda-forge or from their makers, into a cache.
package fetch

import (
	"fmt"
	"runtime"
)

const (
	// CoreDNSVersion is the one that conda-forge has.
	CoreDNSVersion = "1.8.4"
	ocVersion      = "4.20.2"
)

// Release is a set of programs of one version, and the two places to get them from.
type Release struct {
	// Name includes the version, and names the directory in the cache.
	Name     string
	Programs []string
	// Conda lists the conda-forge packages that have the programs.
	Conda     []string
	Downloads []Download
}

// Download is an official file with one program.
type Download struct {
	Program string
	// URL is the program itself, or a .tgz or .tar.gz archive with the program at its top.
	URL string
	// ChecksumURL has the file's SHA-256, alone or in the format of sha256sum.
	ChecksumURL string
}

// Kubernetes is what nodes and their images need of a version such as 1.34.3.
func Kubernetes(version string) Release {
	return kubernetesRelease("kubernetes", version, []string{"kubernetes-server", "kubernetes-node"},
		"kubeadm", "kubelet", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy")
}

// Kubectl is the Kubernetes client.
func Kubectl(version string) Release {
	return kubernetesRelease("kubectl", version, []string{"kubernetes-client"}, "kubectl")
}

func kubernetesRelease(name, version string, packages []string, programs ...string) Release {
	release := Release{Name: name + "-" + version, Programs: programs}
	for _, p := range packages {
		release.Conda = append(release.Conda, p+"=="+version)
	}
	for _, program := range programs {
		url := fmt.Sprintf("https://dl.k8s.io/release/v%s/bin/linux/%s/%s", version, runtime.GOARCH, program)
		release.Downloads = append(release.Downloads, Download{program, url, url + ".sha256"})
	}
	return release
}

// CoreDNS is the cluster's DNS server.
func CoreDNS() Release {
	url := fmt.Sprintf("https://github.com/coredns/coredns/releases/download/v%[1]s/coredns_%[1]s_linux_%[2]s.tgz",
		CoreDNSVersion, runtime.GOARCH)
	return Release{
		Name:      "coredns-" + CoreDNSVersion,
		Programs:  []string{"coredns"},
		Conda:     []string{"coredns==" + CoreDNSVersion},
		Downloads: []Download{{"coredns", url, url + ".sha256"}},
	}
}

// OC is the OpenShift client.
func OC() Release {
	dir := fmt.Sprintf("https://mirror.openshift.com/pub/openshift-v4/%s/clients/ocp/%s/", runtime.GOARCH, ocVersion)
	return Release{
		Name:      "oc-" + ocVersion,
		Programs:  []string{"oc"},
		Conda:     []string{"openshift-cli==" + ocVersion},
		Downloads: []Download{{"oc", dir + "openshift-client-linux-" + ocVersion + ".tar.gz", dir + "sha256sum.txt"}},
	}
}

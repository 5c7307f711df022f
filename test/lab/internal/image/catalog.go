package image

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/command"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/system"
)

// The images that the lab's own configuration names.
const (
	PauseTag   = "registry.k8s.io/pause:3.10"
	ToolsTag   = "localhost/tools:lab"
	MinimalTag = "localhost/minimal:lab"
)

// CoreDNSTag names the image of a CoreDNS version.
func CoreDNSTag(version string) string { return "registry.k8s.io/coredns/coredns:v" + version }

// Recipe describes an image when it is called.
type Recipe func(context.Context) (Image, error)

func named(name string, tags ...string) Image {
	return Image{Name: name, Tags: tags, Files: map[string]File{}}
}

// Pause is a stand-in for the sandbox image, under the tags that kubeadm 1.33 and 1.34 ask for. It reaps no orphans.
func Pause(busybox string) Recipe {
	return func(ctx context.Context) (Image, error) {
		i := named("pause", PauseTag, "registry.k8s.io/pause:3.10.1")
		// The health check of "kubeadm upgrade" is a Job that runs this image with -v and expects it to end.
		i.Entrypoint = []string{
			"/bin/busybox", "sh", "-c", `[ "$1" = -v ] || exec /bin/busybox sleep 2147483647`, "pause",
		}
		return i, i.addProgram(ctx, "/bin/busybox", busybox)
	}
}

// Tools is busybox with all its applets. It also stands in for the busybox image of upstream's e2e tests.
func Tools(busybox string) Recipe {
	return func(ctx context.Context) (Image, error) {
		i := named("tools", ToolsTag, "registry.k8s.io/e2e-test-images/busybox:1.37.0-1")
		i.Cmd = []string{"sh"}
		applets, err := command.Output(exec.CommandContext(ctx, busybox, "--list"))
		if err != nil {
			return i, err
		}
		for _, applet := range strings.Fields(string(applets)) {
			i.Files["/bin/"+applet] = File{Link: "busybox"}
		}
		i.Files["/tmp"] = File{Scratch: true}
		i.Files["/etc/passwd"] = File{Text: "root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n"}
		i.Files["/etc/group"] = File{Text: "root:x:0:\nnobody:x:65534:\n"}
		return i, i.addProgram(ctx, "/bin/busybox", busybox)
	}
}

// Minimal has sh, cat and chroot, and nothing else.
func Minimal(ctx context.Context) (Image, error) {
	i := named("minimal", MinimalTag)
	i.Cmd = []string{"sh"}
	dash, err := system.Find("dash")
	if err != nil {
		return i, err
	}
	return i, errors.Join(i.addProgram(ctx, "/bin/sh", dash), i.addInstalled(ctx, "/bin", "cat", "chroot"))
}

// Program is an image with a single program, in the place where kubeadm's manifests look for it.
func Program(source, tag string) Recipe {
	return func(ctx context.Context) (Image, error) {
		i := named(filepath.Base(source), tag)
		return i, i.addProgram(ctx, "/usr/local/bin/"+i.Name, source)
	}
}

// Component is the image of a Kubernetes program in dir.
func Component(dir, program, version string) Recipe {
	return Program(filepath.Join(dir, program), fmt.Sprintf("registry.k8s.io/%s:v%s", program, version))
}

// KubeProxy is kube-proxy with the programs that it runs in either mode.
func KubeProxy(dir, version string) Recipe {
	return func(ctx context.Context) (Image, error) {
		i, err := Component(dir, "kube-proxy", version)(ctx)
		if err != nil {
			return i, err
		}
		if err := i.addInstalled(ctx, "/usr/sbin", "xtables-nft-multi", "nft", "conntrack"); err != nil {
			return i, err
		}
		for _, program := range system.IptablesNames {
			i.Files["/usr/sbin/"+program] = File{Link: "xtables-nft-multi"}
		}
		i.Files["/etc/protocols"] = File{Text: "icmp 1 ICMP\ntcp 6 TCP\nudp 17 UDP\nipv6-icmp 58\nsctp 132 SCTP\n"}
		return i, i.addXtablesPlugins(ctx)
	}
}

func (i Image) addXtablesPlugins(ctx context.Context) error {
	for _, pattern := range []string{"/usr/lib/*/xtables/*.so", "/usr/lib*/xtables/*.so"} {
		plugins, _ := filepath.Glob(pattern) // Only a malformed pattern is an error.
		if len(plugins) == 0 {
			continue
		}
		for _, plugin := range plugins {
			i.Files[plugin] = File{Source: plugin}
		}
		// Of the plug-ins that kube-proxy uses, only this one needs a library that iptables itself does not.
		statistic := filepath.Join(filepath.Dir(plugins[0]), "libxt_statistic.so")
		return i.addProgram(ctx, statistic, statistic)
	}
	return errors.New("found no xtables plug-ins under /usr/lib")
}

var etcdVersion = regexp.MustCompile(`(?m)^etcd Version: (\S+)`)

// EtcdTag returns the image tag that tells kubeadm the true version of an etcd program.
func EtcdTag(ctx context.Context, etcd string) (string, error) {
	out, err := command.Output(exec.CommandContext(ctx, etcd, "--version"))
	if err != nil {
		return "", err
	}
	match := etcdVersion.FindSubmatch(out)
	if match == nil {
		return "", fmt.Errorf("%s --version names no version: %q", etcd, out)
	}
	return string(match[1]) + "-0", nil
}

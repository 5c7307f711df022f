package image

import (
	"context"
	"errors"

	"k8s.io/client-go/util/cert"
)

// e2eRegistry starts the names under which the e2e tests of Kubernetes 1.34 ask for their images.
const e2eRegistry = "registry.k8s.io/e2e-test-images/"

// E2E returns stand-ins for the images of the e2e specs that the kubernetes preset selects. Only agnhost is
// upstream's own program, so a pass with them is no conformance result.
func E2E(agnhost, busybox string) []Recipe {
	return []Recipe{e2eAgnhost(agnhost, busybox), e2eBusybox(busybox), e2eWeb(busybox)}
}

// toolsAs is the tools image under other names.
func toolsAs(ctx context.Context, busybox, name string, tags ...string) (Image, error) {
	i, err := Tools(busybox)(ctx)
	i.Name, i.Tags = name, nil
	for _, tag := range tags {
		i.Tags = append(i.Tags, e2eRegistry+tag)
	}
	return i, err
}

func e2eBusybox(busybox string) Recipe {
	return func(ctx context.Context) (Image, error) {
		return toolsAs(ctx, busybox, "e2e-busybox", "busybox:1.36.1-1")
	}
}

func e2eWeb(busybox string) Recipe {
	return func(ctx context.Context) (Image, error) {
		i, err := toolsAs(ctx, busybox, "e2e-web", "httpd:2.4.38-4", "httpd:2.4.39-4", "nginx:1.14-4", "nginx:1.15-4")
		// As a container's first process, httpd would ignore SIGTERM, and every deletion would take 30 seconds.
		i.Cmd = []string{"sh", "-c", "trap exit TERM; httpd -f -p 80 -h /www & wait"}
		i.Files["/www/index.html"] = File{Text: "<html><body><h1>It works!</h1></body></html>\n"}
		return i, err
	}
}

func e2eAgnhost(agnhost, busybox string) Recipe {
	return func(ctx context.Context) (Image, error) {
		i, err := toolsAs(ctx, busybox, "e2e-agnhost", "agnhost:2.56", "jessie-dnsutils:1.7")
		if err != nil {
			return i, err
		}
		// The specs of the API server's proxy have agnhost serve TLS, and do not verify it.
		certificate, key, err := cert.GenerateSelfSignedCertKey("localhost", nil, nil)
		if err != nil {
			return i, err
		}
		i.Entrypoint, i.Cmd = []string{"/agnhost"}, []string{"pause"}
		i.Files["/localhost.crt"], i.Files["/localhost.key"] = File{Text: string(certificate)}, File{Text: string(key)}
		i.Files["/etc/nsswitch.conf"] = File{Text: "hosts: files dns\n"}
		// Busybox's sh would run its own nc and timeout, which lack options that the specs use.
		for path, target := range map[string]string{"/bin/sh": "dash", "/bin/bash": "bash", "/usr/bin/nc": "nc.openbsd"} {
			i.Files[path] = File{Link: "/usr/bin/" + target}
		}
		return i, errors.Join(i.addProgram(ctx, "/agnhost", agnhost),
			i.addInstalled(ctx, "/usr/bin", "bash", "curl", "dash", "dig", "getent", "ip", "nc.openbsd", "ss", "timeout"))
	}
}

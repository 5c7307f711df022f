package derive

import (
	"cmp"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/commatrix-tests/commatrix-tests/internal/catalog"
	"github.com/commatrix-tests/commatrix-tests/internal/cmdline"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

var (
	// listenFlag matches the flags that say where a program listens. A bare "address" or "endpoint" is as often a
	// client's, so only the forms that always mean a server are taken.
	listenFlag = regexp.MustCompile(
		`(^|[-._])(listen|bind)([-._]|$)|^(health|healthz|health-probe|metrics|pprof)-addr(ess)?$|^http-endpoint$`)
	// clientFlag matches flags that have such a word in them and still name somebody else's address.
	clientFlag = regexp.MustCompile(`upstream|advertise|target|remote|connect|ldap`)
)

// whyUnreachable returns why a port of a host-network pod takes no traffic from outside its node, or "". Leaving out
// a port that is needed is an outage, so any doubt gives "".
func (d *deriver) whyUnreachable(p *pod, container string, key claimKey) string {
	var why string
	for _, c := range p.containers {
		onLoopback, elsewhere := bindingsOf(c, key)
		if elsewhere {
			return ""
		}
		if c.Name == container {
			why = onLoopback
		}
	}
	return cmp.Or(why, d.knownUnreachable(p.Namespace, p.workload, key))
}

func (d *deriver) knownUnreachable(namespace, name string, key claimKey) string {
	for _, entry := range catalog.Get().Unreachable {
		lists := func(p catalog.Ports) bool { return p.Protocol == key.protocol && p.Ports.Contains(key.ports) }
		if slices.ContainsFunc(entry.Ports, lists) &&
			entry.When.HoldsOn(d.snapshot.Profile) && entry.When.HoldsForWorkload(namespace, name) {
			return entry.Why
		}
	}
	return ""
}

// bindingsOf returns what puts a container's port on loopback, and whether anything may put it elsewhere.
func bindingsOf(c corev1.Container, key claimKey) (onLoopback string, elsewhere bool) {
	bind := func(host, why string) {
		if isLoopback(host) {
			onLoopback = why
		} else {
			elsewhere = true
		}
	}
	for _, declared := range c.Ports {
		if key.is(declared) && declared.HostIP != "" {
			bind(declared.HostIP, "its hostIP is "+declared.HostIP)
		}
	}
	// A flag does not say which protocol it means, and one number may serve TCP on loopback and UDP widely.
	if key.protocol != matrix.TCP {
		return onLoopback, elsewhere
	}

	port := key.ports.String()
	flags := cmdline.Parse(c.Command, c.Args)
	securePort := cmp.Or(flags.Value("secure-port"), strconv.Itoa(int(catalog.Get().SecurePorts[c.Name])))
	for _, flag := range flags {
		why := "it is started with --" + flag.Name + "=" + flag.Value
		listens := listenFlag.MatchString(flag.Name) && !clientFlag.MatchString(flag.Name)
		for address := range strings.SplitSeq(flag.Value, ",") {
			host, boundPort := splitAddress(address)
			switch {
			case flag.Name == "bind-address" && boundPort == "" && securePort == port,
				listens && boundPort == port:
				bind(host, why)
			case flag.Name != "secure-port" && address == port,
				boundPort == port && isWildcard(host),
				listens && strings.Contains(cmp.Or(boundPort, host), "$") && !isLoopback(host):
				// Another flag names the port, or listens on one that only the running container knows.
				elsewhere = true
			}
		}
	}
	return onLoopback, elsewhere
}

// splitAddress splits "host", "host:port" or a URL.
func splitAddress(address string) (host, port string) {
	if _, rest, isURL := strings.Cut(address, "://"); isURL {
		address, _, _ = strings.Cut(rest, "/")
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return strings.Trim(address, "[]"), ""
	}
	return host, port
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && ip.Unmap().IsLoopback()
}

func isWildcard(host string) bool { return host == "" || host == "0.0.0.0" || host == "::" }

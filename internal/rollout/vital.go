package rollout

import (
	"fmt"
	"slices"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// The services without which a cluster cannot be reached or mended.
const (
	APIServer = "the API server"
	Kubelet   = "the kubelet"
	Etcd      = "etcd"
	Overlay   = "the pod network"
)

// vitalByService is keyed by the catalog's names, so that a service is known on whichever port it runs.
var vitalByService = map[string]string{
	"kube-apiserver": APIServer, "kubelet": Kubelet, "etcd": Etcd,
	"geneve": Overlay, "ipsec": Overlay, "flannel": Overlay, "calico": Overlay,
}

// Vital returns which vital service a flow of a derived matrix serves, or "".
func Vital(flow matrix.Flow) string {
	for _, r := range flow.Reasons {
		if r.Owner.Namespace == "default" && r.Owner.Service == "kubernetes" {
			return APIServer
		}
		if service := vitalByService[r.Owner.Service]; service != "" && r.Evidence == matrix.FromCatalog {
			return service
		}
	}
	return ""
}

// RefuseLockout returns an error that names every vital flow of the live matrix that the rules would close.
func RefuseLockout(live, rules matrix.Matrix) error {
	var closed []string
	for _, flow := range live.Without(rules).Flows() {
		if service := Vital(flow); service != "" {
			closed = append(closed, fmt.Sprintf("%s (%s) on group %s", flow, service, flow.Group))
		}
	}
	if len(closed) == 0 {
		return nil
	}
	return fmt.Errorf("the rules would close %s: add the rows to --matrix, or pass --force to try them anyway",
		strings.Join(slices.Compact(closed), ", "))
}

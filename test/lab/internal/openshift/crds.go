package openshift

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/command"
)

const apiModule = "github.com/openshift/api"

// crdFiles are those of the Default feature set on a self-managed cluster, by the directory of their group.
var crdFiles = []struct{ group, name string }{
	{"config", "0000_00_cluster-version-operator_01_clusteroperators"},
	{"config", "0000_00_cluster-version-operator_01_clusterversions-Default"},
	{"config", "0000_10_config-operator_01_infrastructures-Default"},
	{"config", "0000_10_config-operator_01_networks-Default"},
	{"machineconfiguration", "0000_80_machine-config_01_machineconfigpools-SelfManagedHA"},
	{"machineconfiguration", "0000_80_machine-config_01_machineconfigs"},
	{"operator", "0000_70_network_01_networks-Default"},
	{"operator", "0000_80_machine-config_01_machineconfigurations"},
	{"security", "0000_03_config-operator_01_securitycontextconstraints"},
}

// imageStreams stands in for a kind that OpenShift serves from an API server of its own, and has no CRD for.
const imageStreams = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: imagestreams.image.openshift.io}
spec:
  group: image.openshift.io
  scope: Namespaced
  names: {kind: ImageStream, plural: imagestreams, shortNames: [is]}
  versions:
  - name: v1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`

// ReadCRDs returns OpenShift's CRDs as a YAML stream. No package of their module embeds them, so they come from Go's
// module cache, at the version that this program was built with.
func ReadCRDs(ctx context.Context) ([]byte, error) {
	module, err := builtWith()
	if err != nil {
		return nil, err
	}
	cache := os.Getenv("GOMODCACHE")
	if cache == "" {
		out, err := command.Output(exec.CommandContext(ctx, "go", "env", "GOMODCACHE"))
		if err != nil {
			return nil, fmt.Errorf("OpenShift's CRDs are read from Go's module cache; put go on PATH or set GOMODCACHE: %w", err)
		}
		cache = strings.TrimSpace(string(out))
	}
	stream := []byte(imageStreams)
	for _, file := range crdFiles {
		dir := filepath.Join(cache, module, file.group, "v1", "zz_generated.crd-manifests")
		crd, err := os.ReadFile(filepath.Join(dir, file.name+".crd.yaml"))
		if err != nil {
			return nil, fmt.Errorf("OpenShift's CRDs are read from Go's module cache; run go mod download %s: %w", module, err)
		}
		stream = append(append(stream, "\n---\n"...), crd...)
	}
	return stream, nil
}

func builtWith() (string, error) {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range info.Deps {
			if module.Path == apiModule {
				return module.Path + "@" + module.Version, nil
			}
		}
	}
	return "", errors.New("this program does not record its version of " + apiModule)
}

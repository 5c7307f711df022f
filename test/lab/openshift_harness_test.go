//go:build linux && long

package lab_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"sigs.k8s.io/yaml"

	"github.com/commatrix-tests/commatrix-tests/test/internal/program"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/cluster"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/openshift"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/poll"
)

// flavour is a running lab of the OpenShift flavour.
type flavour struct {
	program.Lab
	api         openshift.Client
	kubectlPath string
	kubectlArgs []string
}

func startFlavour(t *testing.T) flavour {
	t.Helper()
	c := program.NewLiveLab(t)
	t.Log(c.Run(t, "up", "--flavour", "openshift").Must(t).Stderr)
	kubeconfig := c.Line(t, "kubeconfig")
	api, err := cluster.Cluster{Kubeconfig: kubeconfig}.API()
	if err != nil {
		t.Fatal(err)
	}
	return flavour{
		c, openshift.NewClient(api), c.Line(t, "tool", "kubectl"),
		[]string{"--kubeconfig", kubeconfig, "--cache-dir", t.TempDir()},
	}
}

func eventually(t *testing.T, check func(context.Context) error) {
	t.Helper()
	if err := poll.Until(t.Context(), time.Minute, check); err != nil {
		t.Fatal(err)
	}
}

func (f flavour) kubectl(t *testing.T, stdin string, args ...string) {
	t.Helper()
	cmd := program.Command(nil, f.kubectlPath, slices.Concat(f.kubectlArgs, args)...)
	cmd.Stdin = strings.NewReader(stdin)
	program.Run(t, cmd).Must(t)
}

// on runs a script on a node, where it must succeed.
func (f flavour) on(t *testing.T, node, script string) {
	t.Helper()
	f.Run(t, "exec", node, "sh", "-c", script).Must(t)
}

func (f flavour) bootID(t *testing.T, node string) string {
	t.Helper()
	return f.Line(t, "exec", node, "cat", "/proc/sys/kernel/random/boot_id")
}

// create creates a MachineConfig, given its Ignition config as YAML with no version.
func (f flavour) create(t *testing.T, name, role, ignition string) {
	t.Helper()
	raw, err := yaml.YAMLToJSON([]byte("ignition: {version: 3.2.0}\n" + ignition))
	if err != nil {
		t.Fatal(err)
	}
	var config mcfgv1.MachineConfig
	config.APIVersion, config.Kind, config.Name = mcfgv1.GroupVersion.String(), "MachineConfig", name
	config.Labels = map[string]string{"machineconfiguration.openshift.io/role": role}
	config.Spec.Config.Raw = raw
	if err := f.api.Configs.Create(t.Context(), config); err != nil {
		t.Fatal(err)
	}
}

// awaitPool waits until a pool of one node is at rest with exactly these configs.
func (f flavour) awaitPool(t *testing.T, name string, configs ...string) {
	t.Helper()
	eventually(t, func(ctx context.Context) error {
		pool, err := f.api.Pools.Get(ctx, name)
		if err != nil {
			return err
		}
		var sources []string
		for _, source := range pool.Status.Configuration.Source {
			sources = append(sources, source.Name)
		}
		if !slices.Equal(sources, configs) || !openshift.PoolIs(pool, mcfgv1.MachineConfigPoolUpdated) ||
			pool.Status.ReadyMachineCount != 1 {
			status, _ := json.Marshal(pool.Status)
			return fmt.Errorf("pool %s is not at rest with %v: %s", name, configs, status)
		}
		return nil
	})
}

// awaitDegraded waits until the pool infra reports that w2 has failed for this cause.
func (f flavour) awaitDegraded(t *testing.T, cause string) {
	t.Helper()
	eventually(t, func(ctx context.Context) error {
		pool, err := f.api.Pools.Get(ctx, "infra")
		if err != nil {
			return err
		}
		said := fmt.Sprint(pool.Status.Conditions)
		if !openshift.PoolIs(pool, mcfgv1.MachineConfigPoolDegraded) || !strings.Contains(said, "Node w2") ||
			!strings.Contains(said, cause) {
			return fmt.Errorf("the pool does not report %q of w2: %s", cause, said)
		}
		return nil
	})
}

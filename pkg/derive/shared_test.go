package derive_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	operatorv1 "github.com/openshift/api/operator/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"

	"github.com/commatrix-tests/commatrix-tests/internal/prereq"
	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrixfile"
)

// load decodes files of objects or lists, and passes over the kinds that a snapshot does not hold.
func load(t *testing.T, patterns ...string) objects {
	t.Helper()
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), discoveryv1.AddToScheme(scheme),
		configv1.Install(scheme), operatorv1.Install(scheme), mcfgv1.Install(scheme)); err != nil {
		t.Fatal(err)
	}
	decoder := serializer.NewCodecFactory(scheme).UniversalDeserializer()

	var (
		all    objects
		decode func(data []byte)
	)
	decode = func(data []byte) {
		object, _, err := decoder.Decode(data, nil, nil)
		switch list, untyped := object.(*corev1.List); {
		case runtime.IsNotRegisteredError(err):
		case err != nil:
			t.Fatal(err)
		case untyped:
			for _, item := range list.Items {
				decode(item.Raw)
			}
		default:
			all = append(all, object)
		}
	}
	for _, pattern := range patterns {
		paths, err := filepath.Glob(pattern)
		if err != nil || len(paths) == 0 {
			t.Fatalf("%s matches no file: %v", pattern, err)
		}
		for _, path := range paths {
			decode(readFile(t, path))
		}
	}
	return all
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

type expectedRow struct {
	NodeGroup, Pod string
	Protocol       matrix.Protocol
	Port           uint16
}

func (r expectedRow) String() string { return fmt.Sprintf("%s/%d", r.Protocol, r.Port) }

func TestSharedCases(t *testing.T) {
	root := prereq.Shared(t, "cases")
	folders, err := os.ReadDir(root)
	if err != nil || len(folders) == 0 {
		t.Fatalf("%s has no cases: %v", root, err)
	}
	for _, folder := range folders {
		t.Run(folder.Name(), func(t *testing.T) {
			var expect struct {
				Claim           string
				Open, NotListed []expectedRow
			}
			decoder := json.NewDecoder(bytes.NewReader(readFile(t, filepath.Join(root, folder.Name(), "expect.json"))))
			decoder.DisallowUnknownFields() // an expectation of a new kind must not pass unread
			if err := decoder.Decode(&expect); err != nil || len(expect.Open) == 0 {
				t.Fatalf("expect.json opens nothing: %v", err)
			}
			t.Log(expect.Claim)

			got := derived(t, derive.Options{}, load(t, filepath.Join(root, folder.Name(), "cluster.json"))...).Matrix
			for _, row := range expect.Open {
				wantOpen(t, got, row.NodeGroup, true, row.String())
				owned := func(f matrix.Flow) bool {
					return f.Protocol == row.Protocol && f.Ports == matrix.Port(row.Port) && f.Owner().Pod == row.Pod
				}
				if row.Pod != "" && !slices.ContainsFunc(got.For(row.NodeGroup).Flows(), owned) {
					t.Errorf("%s on %s does not name the pod %s", row, row.NodeGroup, row.Pod)
				}
			}
			for _, row := range expect.NotListed {
				wantOpen(t, got, row.NodeGroup, false, row.String())
			}
		})
	}
}

func TestARealOpenShiftCluster(t *testing.T) {
	dump := prereq.Shared(t, "data", "clusters", "gcp-4.18-ha")
	scoped := dump + "/cluster-scoped-resources/"
	result := derived(t, derive.Options{}, load(t,
		scoped+"core/nodes/*.yaml", scoped+"machineconfiguration.openshift.io/machineconfigpools/*.yaml",
		scoped+"config.openshift.io/infrastructures.yaml", scoped+"config.openshift.io/clusterversions.yaml",
		scoped+"config.openshift.io/networks.yaml", dump+"/namespaces/*/discovery.k8s.io/endpointslices.yaml",
		dump+"/namespaces/*/core/pods.yaml", dump+"/namespaces/*/core/services.yaml")...)

	published := func(name string) matrix.Matrix {
		path := prereq.Shared(t, "data", "documented", "commatrix-4.18", "raw", name)
		m, err := matrixfile.ReadFile(path, matrixfile.ReadOptions{})
		if err != nil {
			t.Fatal(err)
		}
		return m
	}
	aws := published("aws.csv")
	onBoth := aws.Without(aws.Without(published("bm.csv")))
	wantRows(t, "published for AWS and bare metal, and not found", onBoth.Without(result.Matrix).Flows(),
		"master:tcp/8080 worker:tcp/80 worker:tcp/443") // which this cluster does not have

	for _, group := range []string{"master", "worker"} {
		wantOpen(t, result.Matrix, group, false,
			"tcp/4194", "tcp/9257", "tcp/9259", "tcp/9260", "tcp/10255", "tcp/10258", "tcp/29105", "tcp/29108")
	}
	wantOpen(t, result.Matrix, "worker", false, "tcp/2379", "tcp/6443", "tcp/22623")
}

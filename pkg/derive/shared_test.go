package derive_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/internal/prereq"
	"github.com/commatrix-tests/commatrix-tests/pkg/cluster"
	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrixfile"
)

func load(t *testing.T, path ...string) *derive.Result {
	t.Helper()
	snapshot, err := cluster.Load(t.Context(), prereq.Shared(t, path...))
	if err != nil {
		t.Fatal(err)
	}
	return mustDerive(t, snapshot, derive.Options{})
}

// mustGather is derived once, by the first test that gets that far.
var mustGather *derive.Result

func gcpCluster(t *testing.T) *derive.Result {
	t.Helper()
	if mustGather == nil {
		mustGather = load(t, "data", "clusters", "gcp-4.18-ha")
	}
	return mustGather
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

			got := load(t, "cases", folder.Name(), "cluster.json").Matrix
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
	result := gcpCluster(t)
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

	if found := onBoth.Without(onBoth.Without(result.Matrix)).Flows(); len(found) != 43 {
		t.Errorf("found %d of the known rows, want 43", len(found))
	}

	const loopbackOrDead = "4180 4194 8797 9257 9259 9260 9443 9537 9977 10248 10255 10258 10443 10444 11443 " +
		"29102 29103 29105 29108 29150 29151 29445 39300 39301"
	for port := range strings.FieldsSeq(loopbackOrDead) {
		wantRows(t, "loopback or dead", flowsOn(result.Matrix, "tcp/"+port), "")
	}
	wantOpen(t, result.Matrix, "master", true, "tcp/9202-9205", "tcp/10300-10301", "tcp/10303", "tcp/10357", "tcp/32633")
	wantOpen(t, result.Matrix, "worker", false, "tcp/2379", "tcp/6443", "tcp/22623")

	// The dump lacks some kinds and namespaces, and nothing else is amiss with this cluster.
	for _, warning := range result.Warnings {
		if !strings.HasPrefix(warning, "the cluster shows no") && !strings.HasPrefix(warning, "the dump") {
			t.Errorf("a healthy cluster has the warning %q", warning)
		}
	}
}

func TestTheSourcesOfARealCluster(t *testing.T) {
	result := gcpCluster(t)
	for flow, want := range map[string]string{
		"tcp/2379": "master", "tcp/2380": "master", "tcp/6443": "any", "tcp/10250": "cluster", "udp/6081": "cluster",
		"tcp/111": "local", "tcp/8798": "local", "tcp/17697": "local", "tcp/22": "", "tcp/9979": "",
	} {
		wantSources(t, result, "master", flow, want)
	}
	for _, flow := range []string{"tcp/6080", "tcp/10256", "tcp/22624", "tcp/32633"} {
		got := flowOf(t, result.Matrix, "master", flow).Sources().List()
		for _, want := range []string{"cluster", "35.191.0.0/16", "130.211.0.0/22", "209.85.152.0/22", "209.85.204.0/22"} {
			if !slices.Contains(got, want) {
				t.Errorf("%s admits %v, and not %s", flow, got, want)
			}
		}
	}
}

func TestASingleNodeDumpWithoutPods(t *testing.T) {
	result := load(t, "data", "clusters", "nodes-only-sno")
	wantGroups(t, result, "master:1 worker:0")
	wantOpen(t, result.Matrix, "master", true, "tcp/2379-2380", "tcp/6443", "tcp/10250", "tcp/22623", "udp/53")
	wantOpen(t, result.Matrix, "master", false, "udp/6081")
	wantWarning(t, result, "Pod")
}

// wantGroups wants the groups with the number of their nodes, as in "master:3 worker:0".
func wantGroups(t *testing.T, result *derive.Result, want string) {
	t.Helper()
	var got []string
	for _, group := range result.Groups {
		got = append(got, fmt.Sprint(group.Name, ":", len(group.Nodes)))
	}
	if strings.Join(got, " ") != want {
		t.Errorf("got the groups %v, want %s", got, want)
	}
}

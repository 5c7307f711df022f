package output_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/commatrix-tests/commatrix-tests/internal/output"
	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrixfile"
	"github.com/commatrix-tests/commatrix-tests/pkg/ruleset"
)

// singleNode has an empty worker pool.
var singleNode = &derive.Result{
	Groups:  []derive.Group{{Name: "master", Nodes: []string{"m"}}, {Name: "worker"}},
	Matrix:  matrix.New(tcp("master", 6443), tcp(matrix.EveryGroup, 22)),
	Standby: matrix.New(tcp("worker", 10250)),
	LeftOut: matrix.New(tcp("master", 2381)),
}

func tcp(group string, port uint16) matrix.Flow {
	return matrix.Flow{Group: group, Protocol: matrix.TCP, Ports: matrix.Port(port)}
}

func TestCSVHasNoRowsForEmptyPools(t *testing.T) {
	var text bytes.Buffer
	file := output.Matrix(singleNode.Matrix, matrixfile.WriteOptions{Format: matrixfile.CSV})
	err := file.Print(&text)
	files := []output.File{{Name: file.Name, Content: text.Bytes()}}
	want := []output.File{{Name: "communication-matrix.csv", Content: []byte(
		"Direction,Protocol,Port,Namespace,Service,Pod,Container,NodeGroup,Optional\n" +
			"Ingress,TCP,6443,,,,,master,false\nIngress,TCP,22,,,,,,false\n")}}
	if diff := cmp.Diff(want, files); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestNFTHasRulesForEmptyPoolsToo(t *testing.T) {
	files, err := output.Firewall(singleNode, output.NFT, ruleset.Options{})
	if err != nil || len(files) != 2 {
		t.Fatalf("got %d files, %v", len(files), err)
	}
	for i, want := range []struct{ name, rule string }{
		{"communication-matrix-master.nft", "tcp dport { 22, 6443 } accept"},
		{"communication-matrix-worker.nft", "tcp dport { 22, 10250 } accept"},
	} {
		if files[i].Name != want.name || !strings.Contains(string(files[i].Content), want.rule) {
			t.Errorf("want %+v, got %s:\n%s", want, files[i].Name, files[i].Content)
		}
	}
	if files, err := output.Firewall(singleNode, output.NFT, ruleset.Options{LogRate: "often"}); err == nil ||
		files != nil {
		t.Errorf("a bad log rate gave %d files, %v", len(files), err)
	}
}

func TestWriteReplacesItsOwnFilesOnly(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	file := func(name, content string) output.File { return output.File{Name: name, Content: []byte(content)} }
	for _, files := range [][]output.File{{file("a", "old"), file("b", "old")}, {file("a", "new")}} {
		if err := output.Write(dir, files...); err != nil {
			t.Fatal(err)
		}
	}
	for name, want := range map[string]string{"a": "new", "b": "old"} {
		if got, err := os.ReadFile(filepath.Join(dir, name)); err != nil || string(got) != want {
			t.Errorf("%s: got %q, %v, want %q", name, got, err, want)
		}
	}
	if err := output.Write(filepath.Join(dir, "a"), file("c", "")); err == nil {
		t.Error("a file was taken for a directory")
	}
}

func TestSpare(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := output.Write(".", output.File{Name: "out.csv"}, output.File{Name: "other.csv"}); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("out.csv", "link.csv"); err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		input, output string
		refused       bool
	}{
		"the same name":    {"out.csv", "out.csv", true},
		"another spelling": {"./out.csv", "out.csv", true},
		"through a link":   {"link.csv", "out.csv", true},
		"another file":     {"other.csv", "out.csv", false},
		"no output yet":    {"out.csv", "new.csv", false},
		"neither exists":   {"gone.csv", "new.csv", false},
	} {
		err := output.Spare([]string{"absent.csv", c.input}, "absent.nft", c.output)
		if (err != nil) != c.refused || err != nil && !strings.HasPrefix(err.Error(), c.input) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

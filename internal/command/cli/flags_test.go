package cli_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/commatrix-tests/commatrix-tests/internal/command/cli"
	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
)

func TestMatrixFlags(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, row := range map[string]string{"a,1.csv": "TCP,80", "b.csv": "UDP,53", "bad.csv": "TCP,http"} {
		text := "Direction,Protocol,Port,Namespace,Service,Pod,Container,NodeGroup,Optional\n" +
			"Ingress," + row + ",,,,,worker,false\n"
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	cases := map[string]struct{ args, want string }{
		"none":                   {"", "[] []"},
		"two files":              {"--custom-entries-file a,1.csv --custom-entries-file b.csv", "[tcp/80 udp/53] []"},
		"a selector with commas": {"--custom-node-group edge=zone=east,rack!=1", "[{edge rack!=1,zone=east false}]"},
		"a missing file":         {"--custom-entries-file none.csv", "error: --custom-entries-file: open none.csv"},
		"a bad row":              {"--custom-entries-file bad.csv", "error: --custom-entries-file: bad.csv"},
		"a group of all nodes":   {"--custom-node-group edge=", `error: --custom-node-group "edge=": give NAME=SELECTOR`},
		"no selector":            {"--custom-node-group edge", `error: --custom-node-group "edge": give NAME=SELECTOR`},
		"a bad selector":         {"--custom-node-group edge=((", `error: --custom-node-group "edge=((":`},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			var flags cli.MatrixFlags
			set := pflag.NewFlagSet("", pflag.ContinueOnError)
			flags.AddTo(set)
			if err := set.Parse(strings.Fields(c.args)); err != nil {
				t.Fatal(err)
			}
			asked, err := flags.Resolve()
			chosen, _ := asked.On(nil)
			opts := chosen.Options(derive.Options{}, time.Now())
			got := fmt.Sprintf("%v %v", opts.CustomEntries.Flows(), opts.CustomGroups)
			if err != nil {
				got = "error: " + err.Error()
			}
			if !strings.Contains(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

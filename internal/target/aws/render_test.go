package aws_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/commatrix-tests/commatrix-tests/internal/target"
	"github.com/commatrix-tests/commatrix-tests/internal/target/audit"
	"github.com/commatrix-tests/commatrix-tests/internal/target/aws"
	"github.com/commatrix-tests/commatrix-tests/internal/target/targettest"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

func TestAnAuditOfTheRenderingFindsWhatWasReported(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := targettest.Case{Target: aws.Target{}, Cluster: targettest.Clusters().Draw(t, "cluster")}
		shared := rapid.Bool().Draw(t, "shared")
		if shared {
			c.Options.Groups = map[string][]string{"master": {"sg-1", "sg-2"}, "worker": {"sg-1"}}
		}
		for _, f := range c.RoundTrip(t, nil).Findings {
			inexpressible := f.Protocol == matrix.SCTP || shared || targettest.Undecidable(f, c.Cluster)
			if f.Kind == matrix.Missing || !inexpressible {
				t.Fatalf("AWS can express this: %+v", f)
			}
		}
	})
}

func TestRendering(t *testing.T) {
	c := located("master tcp/2379 master", "master tcp/2380 master", "* esp", "worker sctp/9 192.0.2.0/24",
		"worker tcp/111 local")
	c.Options.Groups = map[string][]string{"master": {"sg-1"}}
	r := c.RoundTrip(t, nil)
	targettest.Expect(t, r.Findings, "excess worker sctp/10-65535 192.0.2.0/24", "excess worker sctp/1-8 192.0.2.0/24")
	const want = `{"GroupId":"sg-1","IpPermissions":[{"IpProtocol":"50","IpRanges":[{"CidrIp":"10.0.0.0/16",` +
		`"Description":"commatrixserver-of-0"}]},{"IpProtocol":"tcp","FromPort":2379,"ToPort":2380,` +
		`"UserIdGroupPairs":[{"GroupId":"sg-1","Description":"commatrixserver-of-2379,server-of-2380"}]}]}`
	if got := strings.Join(strings.Fields(targettest.Text(r.Files[0])), ""); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if r.Files[1].Name != "aws-worker.json" || len(r.Warnings) != 1 || !strings.Contains(r.Warnings[0], "sg-REPLACE-w") {
		t.Errorf("%s, with the warnings %q", r.Files[1].Name, r.Warnings)
	}
}

func TestQuota(t *testing.T) {
	for _, test := range []struct {
		ports   int
		sources string
		quota   int
		over    bool
	}{
		{30, "cluster", 0, false}, {31, "cluster", 0, true}, {31, "cluster", 62, false},
		{60, "192.0.2.0/24,2001:db8::/32", 0, false}, {31, "master,2001:db8::/32", 0, true},
	} {
		rows := []string{"worker tcp/1 local"}
		for i := range test.ports {
			rows = append(rows, fmt.Sprintf("master tcp/%d %s", 2*i+1, test.sources))
		}
		r, err := aws.Target{}.Render(audit.FromMatrix(targettest.Matrix(rows...)), target.Options{RuleQuota: test.quota})
		if over := slices.Equal(targettest.Summary(r.Findings), []string{"quota master"}); over != test.over || err != nil {
			t.Errorf("%+v gives %+v, %v", test, r.Findings, err)
		}
	}
}

func TestAMistypedMappingIsRefused(t *testing.T) {
	for _, groups := range []map[string][]string{{"mastre": {"sg-1"}}, {"master": {"sg-../x"}}, {"master": {"name"}}} {
		if _, err := (aws.Target{}).Render(located("master tcp/1").Cluster, target.Options{Groups: groups}); err == nil {
			t.Errorf("%v was taken", groups)
		}
	}
}

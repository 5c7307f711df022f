package aws_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/internal/output"
	"github.com/commatrix-tests/commatrix-tests/internal/target"
	"github.com/commatrix-tests/commatrix-tests/internal/target/targettest"
	"github.com/commatrix-tests/commatrix-tests/test/prereq"
)

// TestTheRealCLITakesWhatIsWritten has the CLI check its input against EC2's schema and send it, unsigned, to a
// stand-in on loopback. Its environment has no credentials, no configuration and no metadata service.
func TestTheRealCLITakesWhatIsWritten(t *testing.T) {
	program, dir := prereq.CondaTool(t, "aws", "awscli", "2.36.47"), t.TempDir()
	received := make(chan url.Values, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := r.ParseForm(); err != nil {
			t.Error(err)
		}
		received <- r.PostForm
		fmt.Fprint(w, "<Response><return>true</return></Response>")
	}))
	defer server.Close()
	run := func(args ...string) (string, error) {
		cli := exec.CommandContext(t.Context(), program, slices.Concat(args,
			[]string{"--endpoint-url", server.URL, "--no-sign-request", "--region", "us-east-1"})...)
		cli.Dir, cli.Env = dir, []string{"HOME=" + dir, "AWS_EC2_METADATA_DISABLED=true", "AWS_MAX_ATTEMPTS=1", "AWS_PAGER="}
		out, err := cli.CombinedOutput()
		if err != nil {
			return string(out), err
		}
		return url.QueryUnescape((<-received).Encode())
	}
	expect := func(args []string, want ...string) {
		t.Helper()
		got, err := run(args...)
		for _, part := range want {
			if err != nil || !strings.Contains(got, part) {
				t.Errorf("%q sent %s, %v; want %q", args, got, err, part)
			}
		}
	}

	c := located("master esp", "master tcp/2379-2380 master", "master udp/53 2001:db8::/32", "worker tcp/1 local")
	c.Options.Groups = map[string][]string{"master": {"sg-c-master-sg"}, "worker": {"sg-c-worker-sg"}}
	file := c.RoundTrip(t, nil).Files[0]
	misspelt := strings.Replace(targettest.Text(file), "CidrIpv6", "Cidr", 1)
	broken := output.File{Name: "bad.json", Content: []byte(misspelt)}
	if err := output.Write(dir, file, broken); err != nil {
		t.Fatal(err)
	}
	apply := []string{"ec2", "authorize-security-group-ingress", "--cli-input-json"}
	expect(append(apply, "file://"+file.Name), "GroupId=sg-c-master-sg", "1.IpProtocol=50",
		"1.IpRanges.1.CidrIp=10.0.0.0/16", "2.ToPort=2380", "2.Groups.1.GroupId=sg-c-master-sg",
		"3.Ipv6Ranges.1.CidrIpv6=2001:db8::/32")
	out, err := run(append(apply, "file://"+broken.Name)...)
	if err == nil || !strings.Contains(out, "Unknown parameter") {
		t.Errorf("the CLI does not validate: %s, %v", out, err)
	}

	model := (&ec2{names: terraform().names}).add("c-master-sg", "-1", "192.0.2.0/24")
	commands := targettest.Commands(t, c.Plan(t, model.Dump(), target.Reset))
	expect(commands[0][1:], "Action=AuthorizeSecurityGroupIngress", "1.IpProtocol=50")
	expect(commands[len(commands)-1][1:], "Action=RevokeSecurityGroupIngress", "1.IpProtocol=-1", "192.0.2.0/24")
	model.withIDs = true
	commands = targettest.Commands(t, c.Plan(t, model.Dump(), target.Reset))
	expect(commands[len(commands)-1][1:], "SecurityGroupRuleId.1=sgr-1")
}

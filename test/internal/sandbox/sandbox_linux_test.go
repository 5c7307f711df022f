package sandbox_test

import (
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/test/internal/program"
	"github.com/commatrix-tests/commatrix-tests/test/internal/sandbox"
)

func TestNothingIsReachedButWhatIsAdmitted(t *testing.T) {
	g, box, outside := NewWithT(t), sandbox.New(t), t.TempDir()
	bash := func(script string) program.Result {
		return program.Run(t, box.Command(box.Dir, []string{"PATH=" + os.Getenv("PATH")}, "bash", "-ec", script))
	}
	g.Expect(bash("ip -brief link").Must(t).Stdout).To(MatchRegexp(`^lo .*\n$`))

	bash("echo >inside").Must(t)
	bash("echo >"+outside+"/file").Expect(t, 1, "Read-only file system")
	g.Expect(filepath.Join(box.Dir, "inside")).To(BeARegularFile())

	t.Setenv("HTTPS_PROXY", "inherited")
	g.Expect(bash("env").Must(t).Stdout).NotTo(ContainSubstring("inherited"))

	server := httptest.NewServer(nil)
	defer server.Close()
	address, err := url.Parse(server.URL)
	g.Expect(err).NotTo(HaveOccurred())
	get := `exec 3<>/dev/tcp/127.0.0.1/` + address.Port() + `; printf 'GET / HTTP/1.0\r\n\r\n' >&3; cat <&3`
	bash(get).Expect(t, 1, "Connection refused")
	kubeconfig := filepath.Join(outside, "kubeconfig")
	g.Expect(os.WriteFile(kubeconfig, []byte(`{current-context: c, contexts: [{name: c, context: {cluster: c}}],
  clusters: [{name: c, cluster: {server: "`+server.URL+`"}}]}`), 0o600)).To(Succeed())
	box.Admit(t, kubeconfig)
	g.Expect(bash(get).Must(t).Stdout).To(ContainSubstring("404"))
}

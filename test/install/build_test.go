//go:build linux && long

package install

import (
	"path/filepath"
	"runtime"
	"testing"

	. "github.com/onsi/gomega"
)

func TestTheReleaseIsTheSameFromTwoPaths(t *testing.T) {
	c, other := newCheckout(t), filepath.Join(t.TempDir(), "another path")
	shell(t, c.dir, `git worktree add --quiet --detach "$0"`, other)
	first, second := release(t, c.dir), release(t, other)
	NewWithT(t).Expect(read(t, second, "SHA256SUMS")).To(Equal(read(t, first, "SHA256SUMS")))

	shell(t, second, `sha256sum --check SHA256SUMS; for archive in *.tar.gz; do tar -xzf "$archive"; done`)
	c.expectVersions(t, second, "oc-commatrix", "commatrix-tests", "commatrix-agent-linux-"+runtime.GOARCH)
}

// Go records no commit there. The second build is the Containerfile's, from a context without .git.
func TestMakeNamesTheCommitInAWorktreeAndWithoutGit(t *testing.T) {
	c, other := newCheckout(t), filepath.Join(t.TempDir(), "worktree")
	shell(t, c.dir, `git worktree add --quiet --detach "$0"`, other)
	for _, prepare := range []string{"", `rm -r .git bin; export VERSION="$1" COMMIT="$2"`} {
		shell(t, other, prepare+"\n"+`make build AGENT_ARCHITECTURES="$0"`, runtime.GOARCH, tag, c.commit)
		c.expectVersions(t, filepath.Join(other, "bin"),
			"oc-commatrix", "commatrix-tests", "commatrix-lab", "commatrix-agent-linux-"+runtime.GOARCH)
	}
}

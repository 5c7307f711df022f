//go:build linux

package manual

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	firstCell = regexp.MustCompile("(?m)^\\| (`.*?`) \\|")
	quoted    = regexp.MustCompile("`(.*?)`")
	// joint is where one string of Go goes on in the next.
	joint = regexp.MustCompile(`"\s*\+\s*"`)
)

func TestTroubleshootingQuotesRealMessages(t *testing.T) {
	var source strings.Builder
	for _, dir := range []string{"cmd", "internal", "pkg"} {
		must(t, filepath.WalkDir(inCheckout(t, dir), func(path string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
				source.WriteString(joint.ReplaceAllString(read(t, path), ""))
			}
			return err
		}))
	}
	cells := firstCell.FindAllStringSubmatch(read(t, inCheckout(t, "docs/guides/troubleshooting.md")), -1)
	if len(cells) == 0 {
		t.Fatal("the page has no messages")
	}
	for _, cell := range cells {
		for _, message := range quoted.FindAllStringSubmatch(cell[1], -1) {
			parts := regexp.QuoteMeta(strings.Trim(message[1], "… "))
			if !regexp.MustCompile(strings.ReplaceAll(parts, "…", ".*")).MatchString(source.String()) {
				t.Errorf("no program says %s", message[0])
			}
		}
	}
}

package version

import (
	"runtime/debug"
	"testing"
)

func TestEveryKindOfBuildNamesWhatItKnows(t *testing.T) {
	checkout := []debug.BuildSetting{
		{Key: "vcs.revision", Value: "abc"}, {Key: "vcs.time", Value: "then"}, {Key: "vcs.modified", Value: "true"},
	}
	const pseudo = "v1.2.1-0.20260102030405-0123456789ab"
	for kind, test := range map[string]struct {
		linked   Build
		module   string
		settings []debug.BuildSetting
		want     Build
	}{
		"make, without .git":     {Build{"v1", "def", "now", false}, "(devel)", nil, Build{"v1", "def", "now", false}},
		"make, in another's git": {Build{"v1", "def", "now", false}, "v2", checkout, Build{"v1", "def", "now", false}},
		"go install in a clone":  {Build{}, "v2+dirty", checkout, Build{"v2+dirty", "abc", "then", true}},
		"go install of a commit": {Build{}, pseudo, nil, Build{Name: pseudo, Commit: "0123456789ab"}},
		"go install of a tag":    {Build{}, "v1.2.0", nil, Build{Name: "v1.2.0"}},
		"go build, without .git": {Build{}, "(devel)", nil, Build{}},
	} {
		info := &debug.BuildInfo{Main: debug.Module{Version: test.module}, Settings: test.settings}
		if got := merge(test.linked, info); got != test.want {
			t.Errorf("%s: got %#v, want %#v", kind, got, test.want)
		}
	}
	if got := (Build{}).String(); got != "unknown (commit unknown)" {
		t.Errorf("a build that knows nothing is %q", got)
	}
}

package progress

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

var errBroken = errors.New("broken")

func TestOutput(t *testing.T) {
	const redraw = "\r\x1b[K"
	cases := map[string]struct {
		width  int
		colour bool
		want   string
	}{
		"in CI": {want: "  [   0s] reading...\nwarning: one\n    two\n  [   2s] inner...\n" +
			"  [   2s] inner: failed in 0.0s\n  [   2s] reading (1/3 nodes): done in 2.0s\n"},
		"on a narrow terminal": {width: 18, colour: true, want: redraw + "  … reading" + redraw + "  … reading (1/3 " +
			redraw + "\x1b[1;33mwarning:\x1b[0m one\n    two\n  … reading (1/3 " + redraw + "  … inner" +
			redraw + "  ✗ inner, 0.0s\n  … reading (1/3 " + redraw + "  ✓ reading (1/3 nodes), 2.0s\n"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var out strings.Builder
				r := New(&out)
				r.width, r.colour = c.width, c.colour
				step := r.Start("reading")
				step.Count(1, 3)
				r.Warn("one\ntwo")
				time.Sleep(2 * time.Second)
				if inner, outer := r.Start("inner").End(errBroken), step.End(nil); !errors.Is(inner, errBroken) || outer != nil {
					t.Errorf("the steps ended with %v and %v", inner, outer)
				}
				if out.String() != c.want {
					t.Errorf("got  %q\nwant %q", &out, c.want)
				}
			})
		})
	}
}

func TestANilReporterStillPassesErrorsOn(t *testing.T) {
	var r *Reporter
	r.Printf("text")
	r.Warn("text")
	if n, err := fmt.Fprintln(r.Stream(), "text"); n != 5 || err != nil {
		t.Errorf("the stream took %d bytes, with %v", n, err)
	}
	step := r.Start("step")
	step.Count(1, 1)
	if err := step.End(errBroken); !errors.Is(err, errBroken) {
		t.Errorf("got %v", err)
	}
}

func TestPlain(t *testing.T) {
	cases := map[string]struct{ text, want string }{
		"lines, tabs and letters": {"a\n\tü ✓", "a\n\tü ✓"},
		"an escape sequence":      {"\x1b[2J", "\ufffd[2J"},
		"a carriage return":       {"FAIL\rPASS", "FAIL\ufffdPASS"},
		"an eight-bit control":    {"\u009b2J\x9b2J", "\ufffd2J\ufffd2J"},
		"a change of direction":   {"\u202edessap", "\ufffddessap"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			if got := Plain(c.text); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestStreamPassesWholeLines(t *testing.T) {
	long := strings.Repeat("x", maxLine+1)
	cases := map[string]struct {
		writes       []string
		open, closed string
	}{
		"lines in pieces":      {[]string{"o", "ne\ntw", "o\n"}, "one\ntwo\n", "one\ntwo\n"},
		"an unfinished line":   {[]string{"one\ntw"}, "one\n", "one\ntw\n"},
		"a line without limit": {[]string{long}, long + "\n", long + "\n"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			var out strings.Builder
			stream := New(&out).Stream()
			for _, text := range c.writes {
				fmt.Fprint(stream, text)
			}
			open := out.String()
			if err := stream.Close(); err != nil || open != c.open || out.String() != c.closed {
				t.Errorf("got %.40q, then %.40q and %v", open, &out, err)
			}
		})
	}
}

package plugin

import (
	"maps"
	"slices"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/internal/command/console"
	"github.com/commatrix-tests/commatrix-tests/internal/output"
	"github.com/commatrix-tests/commatrix-tests/internal/output/page"
	"github.com/commatrix-tests/commatrix-tests/internal/progress"
	"github.com/commatrix-tests/commatrix-tests/internal/target"
	"github.com/commatrix-tests/commatrix-tests/internal/target/audit"
	"github.com/commatrix-tests/commatrix-tests/internal/target/targets"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
	"github.com/commatrix-tests/commatrix-tests/pkg/ruleset"
)

// downloads returns the formats of "generate" that come from the matrix and need no other flag.
func downloads() (formats []console.Format) {
	for _, name := range []string{"csv", "json", "yaml", "markdown", "asciidoc"} {
		formats = append(formats, generated(name))
	}
	formats = append(formats, console.Format{Name: pageFormat, Render: func(p page.Page) (target.Rendering, error) {
		return target.Rendering{Files: []output.File{output.Page(p)}}, nil
	}})
	for _, name := range slices.Sorted(maps.Keys(wrappings)) {
		formats = append(formats, generated(name))
	}
	for _, entry := range renderers() {
		if needsNoOption(entry) {
			formats = append(formats, console.Format{Name: entry.Name, Render: func(p page.Page) (target.Rendering, error) {
				return targets.Generate(entry, targets.ClusterOf(p.Survey))
			}})
		}
	}
	return formats
}

// needsNoOption asks the target itself, so that a new one is offered without being listed here.
func needsNoOption(entry target.Entry) bool {
	ssh := matrix.Flow{Direction: matrix.Ingress, Group: "worker", Protocol: matrix.TCP, Ports: matrix.Port(22)}
	_, err := targets.Generate(entry, targets.Cluster{Cluster: audit.FromMatrix(matrix.New(ssh))})
	return err == nil
}

// generated goes the way of the command, so that the two cannot come to differ.
func generated(format string) console.Format {
	return console.Format{Name: format, Render: func(p page.Page) (r target.Rendering, err error) {
		g, f := generate{format: format}, found{Survey: p.Survey, place: p.Place}
		if err := g.check(); err != nil {
			return r, err
		}
		rules := ruleset.Options{
			RestrictSources: f.Policy.RestrictSources, GuardNAT: f.Policy.GuardNAT, LogRate: f.Policy.LogRate,
		}
		if r.Files, err = g.render(f, f.Complete(rules), progress.New((*warnings)(&r.Warnings))); err != nil {
			return r, err
		}
		companions, err := g.companions(f)
		r.Files = append(r.Files, companions...)
		return r, err
	}}
}

// warnings collects what a Reporter says, which writes each message at once.
type warnings []string

func (w *warnings) Write(message []byte) (int, error) {
	*w = append(*w, strings.TrimSpace(strings.TrimPrefix(string(message), "warning:")))
	return len(message), nil
}

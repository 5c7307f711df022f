package plugin

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/commatrix-tests/commatrix-tests/internal/check"
	"github.com/commatrix-tests/commatrix-tests/internal/check/checks"
	"github.com/commatrix-tests/commatrix-tests/internal/progress"
	"github.com/commatrix-tests/commatrix-tests/internal/source/objects"
)

// namespacedNames returns the formats that come from a namespace's objects, and not from the matrix.
func namespacedNames() (names []string) {
	for _, format := range checks.Formats() {
		names = append(names, format.Name)
	}
	return slices.Sorted(slices.Values(names))
}

// renderNamespaced is "generate" for one of those.
func (g *generate) renderNamespaced(cmd *cobra.Command, format check.Format) (err error) {
	if err := refuseOtherFlags(cmd, "--format "+g.format, "format", "destDir", "namespace", "from"); err != nil {
		return err
	}
	if err := check.ValidNamespace(g.namespace); err != nil {
		return err
	}
	from := objects.Source{Paths: g.files.From}
	if len(from.Paths) == 0 {
		if from.Client, err = g.connection.Connect(cmd.Context()); err != nil {
			return err
		}
	}
	rendering, err := format.Generate(cmd.Context(), from, g.namespace)
	if err != nil {
		return err
	}
	return g.deliver(cmd, rendering, progress.New(cmd.ErrOrStderr()))
}

// refuseOtherFlags keeps a flag from being ignored in silence.
func refuseOtherFlags(cmd *cobra.Command, what string, used ...string) (err error) {
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && !slices.Contains(used, flag.Name) {
			err = fmt.Errorf("%s does not use --%s: leave it out", what, flag.Name)
		}
	})
	return err
}

package plugin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/commatrix-tests/commatrix-tests/internal/objects"
	"github.com/commatrix-tests/commatrix-tests/internal/progress"
	"github.com/commatrix-tests/commatrix-tests/internal/target"
	"github.com/commatrix-tests/commatrix-tests/internal/target/sni"
)

// fromObjects makes a format's files from the objects of a namespace, which is "" if none was named.
type fromObjects func(ctx context.Context, from objects.Source, namespace string) (target.Rendering, error)

// namespacedFormats holds the formats that do not come from the matrix.
var namespacedFormats = map[string]fromObjects{
	"sni-routes": sni.Routes,
}

func namespacedNames() string { return strings.Join(slices.Sorted(maps.Keys(namespacedFormats)), ", ") }

// renderNamespaced is "generate" for one of those.
func (g *generate) renderNamespaced(cmd *cobra.Command, render fromObjects) (err error) {
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && !slices.Contains([]string{"format", "destDir", "namespace", "from"}, flag.Name) {
			err = fmt.Errorf("--format %s does not use --%s", g.format, flag.Name)
		}
	})
	if err != nil {
		return err
	}
	if g.namespace != "" && len(validation.IsDNS1123Label(g.namespace)) > 0 {
		return fmt.Errorf("--namespace %q is not the name of a namespace", g.namespace)
	}
	from := objects.Source{Paths: g.files.From}
	if len(from.Paths) == 0 {
		if from.Client, err = g.connection.Connect(cmd.Context()); err != nil {
			return err
		}
	}
	rendering, err := render(cmd.Context(), from, g.namespace)
	if err != nil {
		return err
	}
	return g.deliver(cmd, rendering, progress.New(cmd.ErrOrStderr()))
}

// Package plugin is the commands of "oc commatrix" and "kubectl commatrix".
package plugin

import (
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/commatrix-tests/commatrix-tests/internal/cli"
	"github.com/commatrix-tests/commatrix-tests/internal/kube"
)

// NewCommand returns the root command. Its help shows the client that the program's file name is for.
func NewCommand(programPath string) *cobra.Command {
	name := "oc commatrix"
	if strings.HasPrefix(filepath.Base(programPath), "kubectl-") {
		name = "kubectl commatrix"
	}
	root := &cobra.Command{
		Use:         "commatrix",
		Short:       "List the ports that a cluster's nodes must accept, and render them as a firewall",
		Annotations: map[string]string{cobra.CommandDisplayNameAnnotation: name},
	}
	root.CompletionOptions.DisableDefaultCmd = true // a plugin's completion goes through its client
	var connection kube.Flags
	connection.AddTo(root.PersistentFlags())
	root.AddCommand(newGenerate(name, &connection), cli.VersionCommand())
	return root
}

// Command commatrix-tests checks a cluster's communication matrix, and proves that the cluster lives under it.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/commatrix-tests/commatrix-tests/internal/cli"
)

func main() {
	root := &cobra.Command{
		Use:   "commatrix-tests",
		Short: "Check a cluster's communication matrix, and prove that the cluster lives under it as a firewall",
		Example: `  commatrix-tests run --suite validation     # changes no rule
  commatrix-tests run --suite conformance    # firewalls the nodes for the run
  commatrix-tests cleanup                    # after a run that was killed`,
	}
	suite := &cobra.Group{ID: "suite", Title: "Commands:"}
	root.AddGroup(suite)
	commands := []*cobra.Command{
		newRunCommand(), newRunInPodCommand(), newCleanupCommand(), cli.VersionCommand(root.Name()),
		cli.CompletionCommand(root.Name()),
	}
	for _, cmd := range commands {
		cmd.GroupID = suite.ID
		root.AddCommand(cmd)
	}
	var ext extension
	ext.addTo(root)
	cli.Complete(root, values())
	os.Exit(ext.exitCode(root, cli.Main(root)))
}

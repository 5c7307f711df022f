// Command oc-commatrix is the plugin for oc and, under the name kubectl-commatrix, for kubectl.
package main

import (
	"os"

	"github.com/commatrix-tests/commatrix-tests/internal/command/cli"
	"github.com/commatrix-tests/commatrix-tests/internal/command/plugin"
)

func main() {
	root := plugin.NewCommand(os.Args[0])
	root.SetArgs(plugin.Arguments(os.Args))
	os.Exit(cli.Main(cli.Interruptible(root)))
}

// Command commatrix-controller keeps a cluster's FirewallPolicy true.
package main

import (
	"os"

	"github.com/commatrix-tests/commatrix-tests/internal/command/cli"
	"github.com/commatrix-tests/commatrix-tests/internal/command/controller"
)

func main() { os.Exit(cli.Main(controller.NewCommand())) }

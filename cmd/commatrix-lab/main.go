// Command commatrix-lab runs a real Kubernetes cluster in Linux namespaces. See docs/development/lab.md.
package main

import "github.com/commatrix-tests/commatrix-tests/test/lab/command"

func main() { command.Main() }

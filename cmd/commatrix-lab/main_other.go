//go:build !linux

package main

import (
	"fmt"
	"os"
)

func main() {
	fmt.Fprintln(os.Stderr, "commatrix-lab: the lab needs Linux, because its nodes are namespaces and cgroups")
	os.Exit(2)
}

// Command e2eimages writes the archives of the images that Kubernetes' e2e tests need on the lab.
//
//	e2eimages AGNHOST BUSYBOX DIRECTORY
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/image"
)

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(2)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) != 3 {
		return errors.New("usage: e2eimages AGNHOST BUSYBOX DIRECTORY")
	}
	for _, recipe := range image.E2E(args[0], args[1]) {
		described, err := recipe(ctx)
		if err == nil {
			_, err = described.Build(args[2])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

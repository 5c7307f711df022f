// Command image packs the programs that "make build" made into a container image. It needs no container engine and no
// registry, and the same programs always give the same archive.
package main

import (
	"bytes"
	"fmt"
	"os"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/spf13/cobra"

	"github.com/commatrix-tests/commatrix-tests/internal/atomicfile"
	"github.com/commatrix-tests/commatrix-tests/internal/output"
)

type options struct{ bin, base, tag, output string }

func main() {
	var opts options
	cmd := &cobra.Command{
		Use:          "image",
		Short:        "Pack the suite, the plugin, the controller and the agents into an image archive",
		Args:         cobra.NoArgs,
		SilenceUsage: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := write(opts); err != nil {
				return err
			}
			cmd.PrintErrf("Wrote %s to %s\n", opts.tag, opts.output)
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&opts.bin, "bin", "bin", "The `directory` of the programs")
	flags.StringVar(&opts.base, "base", "",
		"An image to build on, as the `file` that \"docker save\" writes (default: none, and so no shell)")
	flags.StringVar(&opts.tag, "tag", "localhost/commatrix-tests:dev", "The image's `name`")
	flags.StringVar(&opts.output, "output", "bin/commatrix-tests-image.tar", "The `file` to write")
	if cmd.Execute() != nil {
		os.Exit(2)
	}
}

func write(opts options) error {
	tag, err := name.NewTag(opts.tag)
	if err != nil {
		return fmt.Errorf("--tag: %w", err)
	}
	if err := output.Spare([]string{opts.base}, opts.output); err != nil {
		return err
	}
	programs, err := readPrograms(opts.bin)
	if err != nil {
		return err
	}
	image, err := assemble(programs, opts.base)
	if err != nil {
		return err
	}
	var archive bytes.Buffer
	if err := tarball.Write(tag, image, &archive); err != nil {
		return err
	}
	return atomicfile.Write(opts.output, archive.Bytes(), 0o644)
}

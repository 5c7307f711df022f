// Command release builds the archives of a release, their checksums and the Krew manifest. It runs in the root of a
// checkout. The same commit and the same Go always give the same bytes.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

type options struct {
	checkout, version, output, url string
	platforms                      []string
}

func main() {
	opts := options{checkout: "."}
	cmd := &cobra.Command{
		Use:          "release",
		Short:        "Build the archives of a release, their checksums and the Krew manifest",
		Example:      "  go run ./ci/release --version v1.0.0 --platforms linux/amd64,darwin/arm64",
		Args:         cobra.NoArgs,
		SilenceUsage: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return write(cmd.Context(), opts, func(path string) { cmd.PrintErrln("Wrote", path) })
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&opts.version, "version", "",
		"The `version`, such as v1.0.0 (default: the commit's tag, else v0.0.0 with its time and hash)")
	flags.StringSliceVar(&opts.platforms, "platforms", defaultPlatforms, "The `OS/ARCH` of each pair of archives")
	flags.StringVar(&opts.output, "output", "bin/release", "The `directory` to write to")
	flags.StringVar(&opts.url, "url", "",
		fmt.Sprintf("The `URL` under which Krew will find the archives (default %sVERSION)", defaultURL))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := cmd.ExecuteContext(ctx)
	if stop(); err != nil {
		os.Exit(2)
	}
}

package plugin

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/commatrix-tests/commatrix-tests/internal/cli"
	"github.com/commatrix-tests/commatrix-tests/internal/kube"
	"github.com/commatrix-tests/commatrix-tests/internal/output"
	"github.com/commatrix-tests/commatrix-tests/internal/progress"
	"github.com/commatrix-tests/commatrix-tests/pkg/cluster"
	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
	"github.com/commatrix-tests/commatrix-tests/pkg/ruleset"
)

var formats = map[string]func(*derive.Result, ruleset.Options) ([]output.File, error){
	"csv": func(result *derive.Result, _ ruleset.Options) ([]output.File, error) { return output.CSV(result) },
	"nft": output.NFT,
}

// spellings maps other names of flags to the ones that are registered.
var spellings = map[string]pflag.NormalizedName{
	"dest-dir": "destDir", "customEntriesPath": "custom-entries-file", "custom-entries-path": "custom-entries-file",
}

type generate struct {
	connection *kube.Flags
	matrix     cli.MatrixFlags
	format     string
	destDir    string
}

func newGenerate(program string, connection *kube.Flags) *cobra.Command {
	g := generate{connection: connection}
	cmd := &cobra.Command{
		Use:   "generate",
		Short: "Write the cluster's communication matrix, or its firewall rules",
		Long:  "Write the cluster's communication matrix, or its firewall rules. The cluster is only read.",
		Example: fmt.Sprintf(`  # The matrix, in communication-matrix/communication-matrix.csv
  %[1]s generate

  # One nftables file for each node group, with rows of your own
  %[1]s generate --format nft --destDir rules --custom-entries-file ours.csv`, program),
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return g.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVar(&g.format, "format", "csv", "What to write: csv or nft")
	flags.StringVar(&g.destDir, "destDir", "communication-matrix", "The `directory` to write to")
	g.matrix.AddTo(flags)
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if registered, found := spellings[name]; found {
			return registered
		}
		return pflag.NormalizedName(name)
	})
	return cmd
}

func (g *generate) run(cmd *cobra.Command) error {
	render := formats[g.format]
	if render == nil {
		return fmt.Errorf("--format %q is neither csv nor nft", g.format)
	}
	if g.destDir == "" || g.destDir == "-" {
		return fmt.Errorf("--destDir %q is not a directory", g.destDir)
	}
	deriveOptions, ruleOptions, err := g.matrix.Resolve()
	if err == nil && g.format == "csv" {
		err = output.Spare(g.matrix.Files(), filepath.Join(g.destDir, output.MatrixName))
	}
	if err != nil {
		return err
	}

	client, err := g.connection.Connect(cmd.Context())
	if err != nil {
		return err
	}
	snapshot, err := cluster.Read(cmd.Context(), client.Config)
	if err != nil {
		return client.Explain(err)
	}
	result, err := derive.Derive(snapshot, deriveOptions)
	if err != nil {
		return err
	}
	files, err := render(result, ruleOptions)
	if err != nil {
		return err
	}

	report := progress.New(cmd.ErrOrStderr())
	for _, warning := range result.Warnings {
		report.Warn(warning)
	}
	if err := output.Write(g.destDir, files...); err != nil {
		return err
	}
	report.Printf("%s (%s) has %d rows.", client.Server(), snapshot.Profile, len(result.Matrix.Flows()))
	for _, file := range files {
		report.Printf("Wrote %s", filepath.Join(g.destDir, file.Name))
	}
	return nil
}

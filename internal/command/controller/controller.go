// Package controller is the command line of commatrix-controller.
package controller

import (
	"errors"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/spf13/cobra"
	runtimelog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/commatrix-tests/commatrix-tests/internal/command/cli"
	"github.com/commatrix-tests/commatrix-tests/internal/firewall/controller"
	"github.com/commatrix-tests/commatrix-tests/internal/kube"
	"github.com/commatrix-tests/commatrix-tests/internal/node/debugpod"
	"github.com/commatrix-tests/commatrix-tests/internal/progress"
)

// NewCommand returns the root command.
func NewCommand() *cobra.Command {
	var (
		connection kube.Flags
		opts       controller.Options
	)
	cmd := &cobra.Command{
		Use:   "commatrix-controller",
		Short: "Keep the FirewallPolicy's status and metrics true, and with reconcile: Automatic its nodes too",
		Long: `Keep the FirewallPolicy's status and metrics true, and with "reconcile: Automatic" its nodes too.
"oc commatrix manifests" prints the objects that run this in a cluster.`,
		Version: cli.Version(),
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if opts.VerifyEvery < time.Second || opts.Settle < 0 {
				return errors.New("--verify-every must be a second or more, and --settle must not be negative")
			}
			client, err := connection.Connect(cmd.Context())
			if err != nil {
				return err
			}
			report := progress.New(cmd.ErrOrStderr())
			log := funcr.New(func(name, line string) { report.Printf("%s %s", name, line) }, funcr.Options{})
			runtimelog.SetLogger(log)
			return controller.Run(cmd.Context(), client, opts, report, log)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.DurationVar(&opts.VerifyEvery, "verify-every", 5*time.Minute, "The longest time between two visits of the nodes")
	flags.DurationVar(&opts.Settle, "settle", 5*time.Second, "How long the rules must stay the same before a rollout")
	flags.StringVar(&opts.Namespace, "namespace", "commatrix-controller", "The `namespace` of its lease and its pods")
	flags.StringVar(&opts.MetricsAddress, "metrics-address", ":8080", "The `address` that serves /metrics, or 0 for none")
	flags.StringVar(&opts.HealthAddress, "health-address", ":8081", "The `address` that serves /healthz, or 0 for none")
	flags.StringVar(&opts.AgentPath, "agent", "", "The agent's `file` (default: the one beside this program)")
	flags.StringVar(&opts.Image, "debug-image", "", debugpod.ImageUsage)
	connection.AddTo(flags)
	return cmd
}

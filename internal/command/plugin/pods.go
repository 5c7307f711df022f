package plugin

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/commatrix-tests/commatrix-tests/internal/command/cli"
	"github.com/commatrix-tests/commatrix-tests/internal/kube"
	"github.com/commatrix-tests/commatrix-tests/internal/node/agent/remote"
	"github.com/commatrix-tests/commatrix-tests/internal/node/debugpod"
	"github.com/commatrix-tests/commatrix-tests/internal/node/roster"
	"github.com/commatrix-tests/commatrix-tests/internal/progress"
)

// podFlags is the flags of the commands that may start debug pods.
type podFlags struct {
	image, agentPath string
	yes              bool
}

func (f *podFlags) addTo(flags *pflag.FlagSet) {
	flags.StringVar(&f.agentPath, "agent", "", "The agent's `file` (default: the one beside this program)")
	flags.StringVar(&f.image, "debug-image", "", debugpod.ImageUsage)
	flags.BoolVarP(&f.yes, "yes", "y", false, "Do not ask before a change")
}

// pods is a command's debug pods.
type pods struct {
	podFlags
	fleet  *debugpod.Fleet
	agents *remote.Agents
	nodes  roster.Roster
	report *progress.Reporter
}

// plan checks that the user may start them, and changes nothing.
func (f podFlags) plan(ctx context.Context, client *kube.Client, report *progress.Reporter) (*pods, error) {
	if err := client.Require(ctx, debugpod.Permissions...); err != nil {
		return nil, err
	}
	fleet := debugpod.New(client, kube.PluginPrefix, f.image)
	if err := fleet.Prepare(ctx); err != nil {
		return nil, err
	}
	nodes, err := roster.List(ctx, client)
	if err != nil {
		return nil, err
	}
	agents := remote.New(fleet, f.agentPath)
	return &pods{f, fleet, agents, nodes, report}, agents.SupportsAll(nodes)
}

// run starts the pods, calls do, and leaves no pod behind.
func (p *pods) run(cmd *cobra.Command, purpose string, do func() error) (err error) {
	ctx := cmd.Context()
	p.report.Printf("Cluster: %s, %s", p.fleet.Client.Server(), progress.Count(len(p.nodes.Nodes), "node"))
	p.report.Printf("Plan: %s, through a privileged pod on every node, from %s, in the temporary namespace %s",
		purpose, p.fleet.Image(), p.fleet.Namespace)
	for _, note := range p.nodes.Notes {
		p.report.Warn(note)
	}
	if err := p.confirm(cmd); err != nil {
		return err
	}
	defer cli.Protect(ctx)()
	defer func() {
		step := p.report.Start("deleting the pods and the namespace")
		err = errors.Join(err, step.End(p.fleet.Close(context.WithoutCancel(ctx))))
	}()
	if err := p.fleet.Start(ctx, p.report, p.nodes.Names()); err != nil {
		return err
	}
	return do()
}

func (p *pods) confirm(cmd *cobra.Command) error {
	if p.yes {
		return nil
	}
	return cli.Confirm(cmd.Context(), cmd)
}

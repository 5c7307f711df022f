package plugin

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/commatrix-tests/commatrix-tests/internal/cli"
	"github.com/commatrix-tests/commatrix-tests/internal/debugpod"
	"github.com/commatrix-tests/commatrix-tests/internal/kube"
	"github.com/commatrix-tests/commatrix-tests/internal/progress"
	"github.com/commatrix-tests/commatrix-tests/internal/roster"
	"github.com/commatrix-tests/commatrix-tests/internal/sockets"
	"github.com/commatrix-tests/commatrix-tests/internal/survey"
	"github.com/commatrix-tests/commatrix-tests/internal/verdict"
	"github.com/commatrix-tests/commatrix-tests/pkg/ruleset"
)

// source is the flags that say where a command's matrix comes from.
type source struct {
	connection *kube.Flags
	matrix     cli.MatrixFlags
	files      cli.FileFlags

	hostOpenPorts, yes, debug bool
	debugImage                string
}

func (s *source) addTo(flags *pflag.FlagSet) {
	s.matrix.AddTo(flags)
	s.files.AddTo(flags)
	flags.BoolVar(&s.hostOpenPorts, "host-open-ports", false,
		"Also read the listening sockets, through a privileged pod on every node; --sockets implies it")
	flags.StringVar(&s.debugImage, "debug-image", debugpod.DefaultImage,
		"The `image` of those pods; it needs sh, cat and chroot")
	flags.BoolVarP(&s.yes, "yes", "y", false, "Do not ask before starting those pods")
	flags.BoolVar(&s.debug, "debug", false, "Also report each step, the groups, and the ports that were left out")
}

// found is what a source gave.
type found struct {
	*verdict.Survey
	place string
	rules ruleset.Options
}

// read takes the survey, and reports whatever may make it incomplete.
func (s *source) read(cmd *cobra.Command, report *progress.Reporter) (f found, err error) {
	ctx := cmd.Context()
	var surveyor survey.Surveyor
	if surveyor.Derive, f.rules, err = s.matrix.Resolve(); err != nil {
		return f, err
	}
	onNodes := s.hostOpenPorts && len(s.files.Sockets) == 0
	if onNodes && len(s.files.From) > 0 {
		return f, errors.New("a dump has no sockets for --host-open-ports to read: give saved ss output with --sockets")
	}
	if surveyor.Files, err = s.files.Resolve(ctx); err != nil {
		return f, err
	}
	if surveyor.Dump == nil {
		if surveyor.Client, err = s.connection.Connect(ctx); err != nil {
			return f, err
		}
	}
	if s.debug || onNodes {
		surveyor.Progress = report
	}
	if f.place = surveyor.Place(); onNodes {
		f.Survey, err = s.withPods(cmd, surveyor)
	} else {
		f.Survey, err = surveyor.Take(ctx)
	}
	if err != nil {
		return f, err
	}

	for _, warning := range f.Warnings {
		report.Warn(warning)
	}
	if len(f.Unread) > 0 {
		report.Warn("listeners may be missing on " + f.Unread.Error())
	}
	if s.debug {
		for _, note := range f.Generated().Notes {
			report.Printf("%s", note)
		}
	}
	return f, nil
}

// withPods takes the survey with the sockets of every node, and leaves no pod behind.
func (s *source) withPods(cmd *cobra.Command, surveyor survey.Surveyor) (_ *verdict.Survey, err error) {
	ctx, client, report := cmd.Context(), surveyor.Client, surveyor.Progress
	if err := client.Require(ctx, debugpod.Permissions...); err != nil {
		return nil, err
	}
	nodes, err := roster.List(ctx, client)
	if err != nil {
		return nil, err
	}
	fleet := debugpod.New(client, s.debugImage)
	report.Printf("Cluster: %s\nPlan: run ss in a privileged pod on every node, from %s, in the temporary namespace %s",
		client.Server(), s.debugImage, fleet.Namespace)
	if !s.yes {
		if err := cli.Confirm(ctx, cmd); err != nil {
			return nil, err
		}
	}

	defer func() {
		step := report.Start("deleting the pods and the namespace")
		err = errors.Join(err, step.End(fleet.Close(context.WithoutCancel(ctx))))
	}()
	if err := fleet.Start(ctx, report, nodes.Names()); err != nil {
		return nil, err
	}
	surveyor.Reader = sockets.NewReader(fleet)
	taken, err := surveyor.Take(ctx)
	if err == nil && len(taken.Unread) > 0 {
		// Rules that were to open what listens would close it on those nodes.
		err = fmt.Errorf("could not read the sockets of %w\nMend that, or leave out --host-open-ports", taken.Unread)
	}
	return taken, err
}

package gate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/commatrix-tests/commatrix-tests/internal/driver"
)

// RunE2ECommand runs the user's e2e command on a release, under the rules.
func (r *Run) RunE2ECommand(ctx context.Context, rel *Release) error {
	if _, err := r.Firewall(ctx); err != nil {
		return err
	}
	return r.runCommand(ctx, rel, "e2e", r.E2ECommand)
}

// runCommand gives the command the run's cluster in KUBECONFIG, and keeps its output in "<kind>-command.log".
func (r *Run) runCommand(ctx context.Context, rel *Release, kind, command string) (err error) {
	if err := rel.closeWorkload(ctx); err != nil {
		return fmt.Errorf("deleting the e2e pods: %w", err)
	}
	env, removeKubeconfig, err := r.connection.ChildEnv()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, removeKubeconfig()) }()
	log, err := os.Create(filepath.Join(r.ArtifactDir, kind+"-command.log"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, log.Close()) }()

	step, stream := r.Progress.Start("running the "+kind+" command"), r.Progress.Stream()
	if err = errors.Join(driver.Run(ctx, command, env, io.MultiWriter(stream, log)), stream.Close()); err != nil {
		err = fmt.Errorf("the %s command failed: %w\nIts whole output is in %s", kind, err, log.Name())
	}
	return step.End(err)
}

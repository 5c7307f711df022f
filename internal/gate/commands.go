package gate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/internal/driver"
	"github.com/commatrix-tests/commatrix-tests/internal/progress"
	"github.com/commatrix-tests/commatrix-tests/internal/verdict"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// maxNamed bounds the tests that one message names.
const maxNamed = 20

// RunE2ECommand runs the user's e2e command on a release, under the rules, and judges it by its exit code and its
// JUnit together: either alone can be green for a run that failed or tested nothing.
func (r *Run) RunE2ECommand(ctx context.Context, rel *Release) (v verdict.Verdict, _ error) {
	if _, err := r.Firewall(ctx); err != nil {
		return v, err
	}
	before, err := driver.XMLFiles(r.ArtifactDir)
	if err != nil {
		return v, err
	}
	if err := r.runCommand(ctx, rel, "e2e", r.E2ECommand); err != nil {
		v.Fail(err)
	}
	results, err := driver.ReadResults(r.ArtifactDir, before)
	switch {
	case err != nil:
		v.Failf(matrix.Unknown, matrix.Flow{}, "the e2e command's JUnit cannot be read: %v", err)
	case len(results.Failed) > 0:
		v.Fail(fmt.Errorf("the e2e command's JUnit has %s", some(results.Failed, "failed test")))
	case len(results.Passed)+len(results.Flaked) == 0 && len(v.Findings) == 0:
		v.Failf(matrix.Unknown, matrix.Flow{}, "the e2e command exited with 0, but ran no test that passed, going by the %s "+
			"that it wrote under $ARTIFACT_DIR (%s)", progress.Count(len(results.Files), "JUnit file"), r.ArtifactDir)
	}
	if len(results.Flaked) > 0 {
		v.Warnf("the e2e command has %s", some(results.Flaked, "flaky test"))
	}
	if len(results.Informing) > 0 {
		v.Warnf("the e2e command has %s", some(results.Informing, "failed informing test"))
	}
	v.Notef("%s passed, in %q", progress.Count(len(results.Passed), "test"), results.Files)
	return v, nil
}

func some(tests []string, noun string) string {
	return progress.Count(len(tests), noun) + ":\n  " + strings.Join(tests[:min(len(tests), maxNamed)], "\n  ")
}

// runCommand gives the command the run's cluster in KUBECONFIG and its ARTIFACT_DIR, and adds its output to
// "<kind>-command.log".
func (r *Run) runCommand(ctx context.Context, rel *Release, kind, command string) (err error) {
	if err := rel.closeWorkload(ctx); err != nil {
		return fmt.Errorf("deleting the e2e pods: %w", err)
	}
	env, removeKubeconfig, err := r.connection.ChildEnv()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, removeKubeconfig()) }()
	dir, err := filepath.Abs(r.ArtifactDir)
	if err != nil {
		return err
	}
	env = append(env, "ARTIFACT_DIR="+dir)
	log, err := os.OpenFile(filepath.Join(r.ArtifactDir, kind+"-command.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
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

//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/network"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/node"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/progress"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/sandbox"
)

// Lab is the place of one lab, which may be up or not.
type Lab struct {
	stateDir string
	cacheDir string
	log      *progress.Log
}

// New returns the lab whose state is in stateDir. Its operations report their steps to progressOut.
func New(stateDir, cacheDir string, progressOut io.Writer) (*Lab, error) {
	if stateDir == "" {
		return nil, errors.New("--state-dir is empty")
	}
	state, err := resolve(stateDir)
	if err != nil {
		return nil, fmt.Errorf("--state-dir: %w", err)
	}
	if strings.ContainsRune(state, os.PathListSeparator) {
		return nil, fmt.Errorf("--state-dir: %s has a colon, at which KUBECONFIG would split the kubeconfig's path", state)
	}
	l := &Lab{stateDir: state, log: progress.New(progressOut)}
	if cacheDir != "" {
		if l.cacheDir, err = l.outsideState("--cache-dir", cacheDir); err != nil {
			return nil, err
		}
	}
	return l, nil
}

// Reexecuted reports whether the lab itself started this process, for a job of its own, and if so does that job.
// A program that uses this package must call it first.
func Reexecuted(ctx context.Context, args []string) (bool, error) {
	switch args[0] {
	case network.SwitchRole:
		return true, network.ServeSwitch(ctx)
	case node.InitRole:
		return true, node.ServeInit()
	case operatorsRole:
		return true, serveOperators(ctx)
	case sandbox.EnterRole:
		return true, sandbox.Enter(args[1:], os.Environ())
	}
	return false, nil
}

// Kubeconfig returns the path of a kubeconfig that works on the machine.
func (l *Lab) Kubeconfig() (string, error) {
	s, err := l.loadReady()
	if err != nil {
		return "", err
	}
	return s.cluster().Kubeconfig, nil
}

// Exec replaces this process with a program on a node, or in the switch's network if the name is "outer".
// It returns only on failure.
func (l *Lab) Exec(name string, args []string) error {
	s, err := l.load()
	if err != nil {
		return err
	}
	if name == network.Outer.Name {
		// The relay is not on this namespace's loopback, so the usual kubeconfig is of no use here.
		if err := os.Setenv("KUBECONFIG", s.outerKubeconfig()); err != nil {
			return err
		}
		return s.outer().Exec(args, os.Environ())
	}
	n, err := s.node(name)
	if err != nil {
		return err
	}
	return n.Exec(args)
}

// outsideState resolves a directory that has to survive the removal of the state.
func (l *Lab) outsideState(flag, dir string) (string, error) {
	resolved, err := resolve(dir)
	if err != nil {
		return "", fmt.Errorf("%s: %w", flag, err)
	}
	if strings.HasPrefix(resolved+"/", l.stateDir+"/") {
		return "", fmt.Errorf("%s: %s is in the state directory, which down deletes", flag, dir)
	}
	return resolved, nil
}

// resolve returns the one true name of a path whose end need not exist yet.
func resolve(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(absolute)
	if !errors.Is(err, os.ErrNotExist) {
		return resolved, err
	}
	parent, err := resolve(filepath.Dir(absolute))
	return filepath.Join(parent, filepath.Base(absolute)), err
}

func needRoot() error {
	if os.Geteuid() != 0 {
		return errors.New("this needs root, to create and enter namespaces and cgroups")
	}
	return nil
}

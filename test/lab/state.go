//go:build linux

package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/cgroup"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/cluster"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/network"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/node"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/poll"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/sandbox"
)

const (
	// stateFile marks a directory as a lab's. It is written before anything else is made, and removed last.
	stateFile    = "commatrix-lab.json"
	cgroupPrefix = "commatrix-lab-"
	lockTimeout  = 5 * time.Minute
)

// ErrDown means that the state directory holds no lab.
var ErrDown = errors.New("the lab is not up")

// state is all that later commands need to know about a lab.
type state struct {
	// Dir is the state directory itself, which tells the original from a copy.
	Dir      string      `json:"dir"`
	Config   Config      `json:"config"`
	Cgroups  cgroup.Tree `json:"cgroups"`
	Programs string      `json:"programs"`
	// Ready is set once up has succeeded.
	Ready bool `json:"ready"`
}

// load returns ErrDown if the directory is missing or empty, and another error if it is something else than a lab.
func (l *Lab) load() (state, error) {
	path := filepath.Join(l.stateDir, stateFile)
	text, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if entries, _ := os.ReadDir(l.stateDir); len(entries) > 0 {
			return state{}, fmt.Errorf("%s is not empty and is not a lab's state: it has no %s", l.stateDir, stateFile)
		}
		return state{}, fmt.Errorf("%w: there is none in %s", ErrDown, l.stateDir)
	case errors.Is(err, fs.ErrPermission):
		return state{}, errors.Join(err, needRoot())
	case err != nil:
		return state{}, err
	}
	var s state
	if err := json.Unmarshal(text, &s); err != nil {
		return state{}, fmt.Errorf("%s: %w", path, err)
	}
	if s.Dir != l.stateDir {
		return state{}, fmt.Errorf("%s belongs to a lab in %q, not to this directory", path, s.Dir)
	}
	// Teardown kills everything in these cgroups.
	for _, h := range s.Cgroups.Hierarchies {
		if !strings.HasPrefix(filepath.Base(h.Path), cgroupPrefix) {
			return state{}, fmt.Errorf("%s: %q is not a lab's cgroup", path, h.Path)
		}
	}
	return s, nil
}

func (l *Lab) loadReady() (state, error) {
	s, err := l.load()
	if err == nil && !s.Ready {
		err = fmt.Errorf("%w: up has not finished in %s; if it was killed, run down", ErrDown, l.stateDir)
	}
	return s, err
}

func (s state) save() error {
	text, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	path := filepath.Join(s.Dir, stateFile)
	if err := os.WriteFile(path+".partial", text, 0o600); err != nil {
		return errors.Join(err, os.RemoveAll(path+".partial"))
	}
	return os.Rename(path+".partial", path)
}

// lock keeps teardown apart from the commands that start processes. The mode is unix.LOCK_EX or unix.LOCK_SH.
func (l *Lab) lock(ctx context.Context, mode int) (unlock func(), err error) {
	dir, err := os.Open(l.stateDir)
	if err != nil {
		return nil, err
	}
	announced := false
	err = poll.Until(ctx, lockTimeout, func(context.Context) error {
		err := unix.Flock(int(dir.Fd()), mode|unix.LOCK_NB)
		if errors.Is(err, unix.EWOULDBLOCK) {
			if !announced {
				l.log.Say("Waiting for another command that is working on this lab")
				announced = true
			}
			return fmt.Errorf("another command is working on the lab in %s", l.stateDir)
		}
		if err != nil {
			return poll.Fatal(fmt.Errorf("locking %s: %w", l.stateDir, err))
		}
		return nil
	})
	if err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	return func() { _ = dir.Close() }, nil
}

func (s state) sandbox(name string) sandbox.Sandbox {
	return sandbox.Sandbox{Name: name, Dir: filepath.Join(s.Dir, name), Cgroups: s.Cgroups}
}

func (s state) outer() network.Switch {
	plan := network.NewPlan(s.Config.Nodes, s.Config.DualStack)
	return network.Switch{Sandbox: s.sandbox(network.Outer.Name), Plan: plan}
}

// operators holds the stand-ins of the OpenShift flavour.
func (s state) operators() sandbox.Sandbox { return s.sandbox("operators") }

func (s state) outerKubeconfig() string { return filepath.Join(s.Dir, "kubeconfig.outer") }

func (s state) cluster() cluster.Cluster {
	outer := s.outer()
	c := cluster.Cluster{Plan: outer.Plan, Kubeconfig: filepath.Join(s.Dir, "kubeconfig")}
	for _, host := range c.Plan.Nodes {
		c.Nodes = append(c.Nodes, node.Node{Sandbox: s.sandbox(host.Name), Host: host, Switch: outer, Programs: s.Programs})
	}
	return c
}

func (s state) node(name string) (node.Node, error) {
	var names []string
	for _, n := range s.cluster().Nodes {
		if n.Name == name {
			return n, nil
		}
		names = append(names, n.Name)
	}
	return node.Node{}, fmt.Errorf("the lab has no node %q, only %s", name, strings.Join(names, ", "))
}

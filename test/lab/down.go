//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Down removes the lab, after copying the nodes' logs to logDir if that is given. With no lab it does nothing.
func (l *Lab) Down(ctx context.Context, logDir string) error {
	logDir, err := l.logDir(logDir)
	if err != nil {
		return err
	}
	unlock, err := l.lock(ctx, unix.LOCK_EX)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case errors.Is(err, fs.ErrPermission):
		return errors.Join(err, needRoot())
	case err != nil:
		return err
	}
	defer unlock()
	s, err := l.load()
	if errors.Is(err, ErrDown) {
		return nil
	}
	if err != nil {
		return err
	}
	return l.tearDown(ctx, s, logDir)
}

// tearDown runs to its end even if ctx has ended, and even if the logs cannot be saved.
func (l *Lab) tearDown(ctx context.Context, s state, logDir string) error {
	ctx = context.WithoutCancel(ctx)
	// The stand-ins boot nodes without the lab's lock, so they go first. If that fails, so does the removal below.
	_ = s.operators().Stop(ctx)
	var logErr error
	if logDir != "" {
		l.log.Say("Saving the nodes' logs in " + logDir)
		logErr = s.saveLogs(ctx, logDir)
	}
	l.log.Say("Stopping the nodes")
	// Mounts, links and namespaces are held only by these processes, and go with them.
	if err := s.Cgroups.Remove(ctx, ""); err != nil {
		return errors.Join(logErr, fmt.Errorf("%w; run down again", err))
	}
	if err := s.remove(); err != nil {
		return errors.Join(logErr, err)
	}
	l.log.Say("The lab is down")
	return logErr
}

// remove deletes the state file last, so that a removal that is cut short can be repeated.
func (s state) remove() error {
	entries, err := os.ReadDir(s.Dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Name() == stateFile {
			continue
		}
		if err := os.RemoveAll(filepath.Join(s.Dir, entry.Name())); err != nil {
			return err
		}
	}
	if err := os.Remove(filepath.Join(s.Dir, stateFile)); err != nil {
		return err
	}
	// A mount point has to stay, and is as good as gone when it is empty.
	if err := os.Remove(s.Dir); err != nil && !errors.Is(err, unix.EBUSY) {
		return err
	}
	return nil
}

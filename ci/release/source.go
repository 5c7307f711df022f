package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/commatrix-tests/commatrix-tests/internal/version"
)

const module = "github.com/commatrix-tests/commatrix-tests"

// pinned is the settings by which two machines would otherwise build different programs.
var pinned = []string{
	"CGO_ENABLED=0", "GOFLAGS=-mod=readonly", "GOWORK=off", "GOEXPERIMENT=", "GOFIPS140=off",
	"GOAMD64=v1", "GOARM64=v8.0", "GOPPC64=power8",
}

// source is the checkout that is being released.
type source struct {
	dir, version, commit string
	committed            time.Time
}

// readSource names the release. Changes that are not committed always show in that name.
func readSource(ctx context.Context, dir, asked string) (s source, err error) {
	s = source{dir: dir, version: asked}
	head, err := s.run(ctx, nil, "git", "log", "-1", "--no-show-signature", "--format=%H %ct")
	if err != nil {
		return s, fmt.Errorf("a release is built from a commit: %w", err)
	}
	commit, seconds, _ := strings.Cut(head, " ")
	unix, err := strconv.ParseInt(seconds, 10, 64)
	if err != nil {
		return s, fmt.Errorf("the time of commit %s: %w", commit, err)
	}
	s.commit, s.committed = commit, time.Unix(unix, 0).UTC()
	if s.version == "" {
		tags, err := s.run(ctx, nil, "git", "-c", "versionsort.suffix=-", "tag", "--no-column", "--points-at=HEAD",
			"--sort=-version:refname", "--list", "v[0-9]*")
		if err != nil {
			return s, err
		}
		if s.version, _, _ = strings.Cut(tags, "\n"); s.version == "" {
			s.version = "v0.0.0-" + s.committed.Format("20060102150405") + "-" + s.commit[:12]
		}
	}
	if parsed, err := utilversion.ParseSemantic(s.version); err != nil || s.version != "v"+parsed.String() {
		return s, fmt.Errorf("the version %q is not like v1.2.3 or v1.2.3-rc.1, which Krew requires", s.version)
	}
	changes, err := s.run(ctx, nil, "git", "status", "--porcelain", "--untracked-files=normal")
	if changes != "" {
		s.version += version.Dirty
	}
	return s, err
}

// build returns a program of cmd.
func (s source) build(ctx context.Context, program string, p platform) ([]byte, error) {
	dir, err := os.MkdirTemp("", "commatrix-release-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	ldflags := fmt.Sprintf("-s -w -X %[1]s.name=%[2]s -X %[1]s.commit=%[3]s -X %[1]s.date=%[4]s",
		module+"/internal/version", s.version, s.commit, s.committed.Format(time.RFC3339))
	path := filepath.Join(dir, program)
	// Go's own record of the commit is there for a clone and not for a worktree.
	_, err = s.run(ctx, append([]string{"GOOS=" + p.os, "GOARCH=" + p.arch}, pinned...),
		"go", "build", "-trimpath", "-buildvcs=false", "-ldflags", ldflags, "-o", path, "./cmd/"+program)
	if err != nil {
		return nil, fmt.Errorf("building %s for %s/%s: %w", program, p.os, p.arch, err)
	}
	return os.ReadFile(path)
}

func (s source) run(ctx context.Context, env []string, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = s.dir, append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", program, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSpace(string(out)), nil
}

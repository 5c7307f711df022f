package plugin

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
)

// reloading returns a function that gives what load makes of some files, and that loads them again only once one has
// changed, since a must-gather takes long to read. If a pipe is among them, they are loaded once.
func reloading[T any](paths []string, load func(context.Context) (T, error)) func(context.Context) (T, error) {
	var (
		mu     sync.Mutex
		value  T
		loaded bool
		stamp  string
	)
	piped := slices.ContainsFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		return path == "-" || err == nil && !info.IsDir() && !info.Mode().IsRegular()
	})
	return func(ctx context.Context) (_ T, err error) {
		mu.Lock()
		defer mu.Unlock()
		if now := stampOf(paths); !loaded || now != stamp && !piped {
			value, err = load(ctx)
			loaded, stamp = err == nil, now
		}
		return value, err
	}
}

// stampOf changes when a file at or under one of the paths does. What cannot be read is left to the loader to report.
func stampOf(paths []string) string {
	var stamp strings.Builder
	add := func(path string) {
		if info, err := os.Stat(path); err == nil {
			fmt.Fprintln(&stamp, path, info.Size(), info.ModTime().UnixNano())
		}
	}
	for _, path := range paths {
		add(path)
		_ = fs.WalkDir(os.DirFS(path), ".", func(name string, _ fs.DirEntry, _ error) error {
			add(path + "/" + name)
			return nil
		})
	}
	return stamp.String()
}

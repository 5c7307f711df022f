package output

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// ledgerName is the file that tells the groups' files that we wrote from a user's own, in the format of sha256sum.
const ledgerName = ".commatrix-written"

// WriteGroups is Write for files of which some are named for one of a cluster's groups. It removes those that it once
// wrote for a group that is gone. What only looks like one, or was edited since, is kept.
func WriteGroups(dir string, groups []string, files ...File) (removed, kept []string, _ error) {
	before, _ := os.ReadFile(filepath.Join(dir, ledgerName)) // without it, nothing is removed
	ledger := slices.Collect(strings.Lines(string(before)))
	var gone []string
	for _, file := range files {
		prefix, suffix, found := aroundGroup(file.Name, groups)
		if !found {
			continue
		}
		ledger = slices.DeleteFunc(ledger, func(line string) bool { return strings.HasSuffix(line, "  "+file.Name+"\n") })
		ledger = append(ledger, file.digest())
		others, _ := fs.Glob(os.DirFS(dir), prefix+"*"+suffix)
		gone = append(gone, slices.DeleteFunc(others, func(name string) bool {
			return slices.Contains(groups, name[len(prefix):len(name)-len(suffix)]) ||
				slices.ContainsFunc(files, func(f File) bool { return f.Name == name })
		})...)
	}
	if len(ledger) > 0 {
		files = append(slices.Clone(files), File{Name: ledgerName, Content: []byte(strings.Join(ledger, ""))})
	}
	if err := Write(dir, files...); err != nil {
		return nil, nil, err
	}
	slices.Sort(gone)
	var failed error
	for _, top := range slices.Compact(gone) {
		for _, name := range filesUnder(dir, top) {
			at := filepath.Join(dir, name)
			if content, _ := os.ReadFile(at); !slices.Contains(ledger, File{Name: name, Content: content}.digest()) {
				kept = append(kept, at)
				continue
			}
			removed, failed = append(removed, at), errors.Join(failed, os.Remove(at))
			for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
				_ = os.Remove(filepath.Join(dir, folder)) // which fails, rightly, if it holds anything else
			}
		}
	}
	return removed, kept, failed
}

func (f File) digest() string {
	hash := sha256.New()
	_ = f.Print(hash) // writing the file fails too
	return fmt.Sprintf("%x  %s\n", hash.Sum(nil), f.Name)
}

// aroundGroup returns what stands around the group in a name such as aws-worker.json or firewalld-worker/zones/a.xml.
func aroundGroup(name string, groups []string) (prefix, suffix string, found bool) {
	stem, _, nested := strings.Cut(name, "/")
	if !nested {
		suffix = path.Ext(name)
		stem = strings.TrimSuffix(name, suffix)
	}
	for _, group := range groups {
		// "gpu-worker" ends in "worker" too.
		if before, ends := strings.CutSuffix(stem, "-"+group); ends && (!found || len(before) < len(prefix)) {
			prefix, found = before+"-", true
		}
	}
	return prefix, suffix, found
}

func filesUnder(dir, top string) (names []string) {
	_ = fs.WalkDir(os.DirFS(dir), top, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() { // what cannot be read is not known to be ours
			names = append(names, name)
		}
		return nil
	})
	return names
}

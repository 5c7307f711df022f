// Package documented finds the documented matrix that a cluster is held against.
package documented

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	docsmatrices "github.com/commatrix-tests/commatrix-tests/docs-matrices"
	"github.com/commatrix-tests/commatrix-tests/pkg/cluster"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrixfile"
)

// newest is later than any release that a row can name.
const newest = "9999.0"

// Document is a documented matrix, for one release.
type Document struct {
	// Name says where it came from, for a message that asks for a row to be added.
	Name   string
	Matrix matrix.Matrix
}

// Source is the user's files or, if there are none, the embedded ones.
type Source struct {
	files []file
}

type file struct {
	name    string
	content []byte
}

// NewSource reads and checks the user's files at once, so that a bad one stops a run before its first change, and
// so that a pipe can serve for both sides of an upgrade.
func NewSource(paths []string) (Source, error) {
	var s Source
	for _, path := range paths {
		f, err := load(path)
		if err != nil {
			return Source{}, err
		}
		s.files = append(s.files, f)
	}
	return s, nil
}

// load keeps what the matrix reader took, so that its limit on size holds here too.
func load(path string) (file, error) {
	opened, err := os.Open(path)
	if err != nil {
		return file{}, err
	}
	defer opened.Close()
	var content bytes.Buffer
	_, err = matrixfile.Read(io.TeeReader(opened, &content), path, matrixfile.ReadOptions{})
	return file{path, content.Bytes()}, err
}

// For returns the document for a cluster's platform, topology and release. An unknown release is the newest.
func (s Source) For(profile cluster.Profile) (Document, error) {
	release := profile.Release
	if _, err := version.ParseGeneric(release); err != nil {
		release = newest
	}
	if len(s.files) > 0 {
		return parse(s.files, release)
	}
	platform := profile.Platform
	if platform == "" {
		platform = string(profile.Distribution)
	}
	name := platform + "-" + string(profile.Topology) + ".csv"
	content, err := docsmatrices.Files.ReadFile(name)
	if err != nil {
		return Document{}, fmt.Errorf("there is no documented matrix for this cluster (%s): name one with --documented",
			profile)
	}
	return parse([]file{{"docs-matrices/" + name, content}}, release)
}

// AddedBy returns the rows that the document has for a later release and not for the cluster's own.
func (s Source) AddedBy(release string, profile cluster.Profile) (matrix.Matrix, error) {
	if _, err := version.ParseGeneric(release); err != nil {
		return matrix.Matrix{}, fmt.Errorf("%q is not a release such as 4.20", release)
	}
	now, err := s.For(profile)
	if err != nil {
		return matrix.Matrix{}, err
	}
	profile.Release = release
	later, err := s.For(profile)
	return later.Matrix.Without(now.Matrix), err
}

func parse(files []file, release string) (Document, error) {
	var (
		names []string
		all   matrix.Matrix
	)
	for _, f := range files {
		m, err := matrixfile.Read(bytes.NewReader(f.content), f.name, matrixfile.ReadOptions{Release: release})
		if err != nil {
			return Document{}, err
		}
		names, all = append(names, f.name), all.Union(m)
	}
	return Document{strings.Join(names, " or "), all}, nil
}

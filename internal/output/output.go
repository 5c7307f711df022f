// Package output turns a derived matrix into the files that the plugin generates and the suite keeps.
package output

import (
	"bytes"
	"path/filepath"

	"github.com/commatrix-tests/commatrix-tests/internal/atomicfile"
	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrixfile"
	"github.com/commatrix-tests/commatrix-tests/pkg/ruleset"
)

// MatrixName is the name of the matrix in CSV.
const MatrixName = "communication-matrix.csv"

// File is a file's name and content.
type File struct {
	Name    string
	Content []byte
}

// CSV returns the matrix.
func CSV(result *derive.Result) ([]File, error) {
	var text bytes.Buffer
	err := matrixfile.WriteCSV(&text, result.Matrix)
	return []File{{MatrixName, text.Bytes()}}, err
}

// NFT returns the rules of each group, empty pools included.
func NFT(result *derive.Result, opts ruleset.Options) ([]File, error) {
	var files []File
	all := result.Matrix.Union(result.Standby)
	for _, group := range result.Groups {
		text, err := ruleset.Render(all, group.Name, opts)
		if err != nil {
			return nil, err
		}
		files = append(files, File{"communication-matrix-" + group.Name + ".nft", []byte(text)})
	}
	return files, nil
}

// Write replaces the files in a directory, which it makes if need be.
func Write(dir string, files ...File) error {
	for _, file := range files {
		if err := atomicfile.Write(filepath.Join(dir, file.Name), file.Content, 0o644); err != nil {
			return err
		}
	}
	return nil
}

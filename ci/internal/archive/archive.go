// Package archive packs files so that the same ones always give the same bytes: no owner, and one given time.
package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"strings"
	"time"
)

// File is an archive's entry. The name of a directory ends with a slash.
type File struct {
	Name    string
	Mode    int64
	Content []byte
}

// Tar packs files in their order.
func Tar(files []File, modified time.Time) ([]byte, error) {
	var packed bytes.Buffer
	out := tar.NewWriter(&packed)
	for _, file := range files {
		header := &tar.Header{Name: file.Name, Mode: file.Mode, Size: int64(len(file.Content)), ModTime: modified}
		if strings.HasSuffix(file.Name, "/") {
			header.Typeflag = tar.TypeDir
		}
		if err := out.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := out.Write(file.Content); err != nil {
			return nil, err
		}
	}
	err := out.Close()
	return packed.Bytes(), err
}

// Zip packs files in their order.
func Zip(files []File, modified time.Time) ([]byte, error) {
	var packed bytes.Buffer
	out := zip.NewWriter(&packed)
	for _, file := range files {
		header := &zip.FileHeader{Name: file.Name, Method: zip.Deflate, Modified: modified.UTC()}
		header.SetMode(fs.FileMode(file.Mode))
		entry, err := out.CreateHeader(header)
		if err != nil {
			return nil, err
		}
		if _, err := entry.Write(file.Content); err != nil {
			return nil, err
		}
	}
	err := out.Close()
	return packed.Bytes(), err
}

// Gzip compresses content.
func Gzip(content []byte) ([]byte, error) {
	var zipped bytes.Buffer
	out := gzip.NewWriter(&zipped)
	_, err := out.Write(content)
	err = errors.Join(err, out.Close())
	return zipped.Bytes(), err
}

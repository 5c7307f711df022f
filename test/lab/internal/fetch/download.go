package fetch

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"
)

// downloadTimeout bounds one file, the largest of which has about 100 MiB.
const downloadTimeout = 15 * time.Minute

// into puts the program in dir. Nothing is unpacked or written before its checksum is found right.
func (d Download) into(ctx context.Context, dir string) error {
	sums, err := get(ctx, d.ChecksumURL)
	if err != nil {
		return err
	}
	want, err := checksumOf(path.Base(d.URL), string(sums))
	if err != nil {
		return fmt.Errorf("%s: %w", d.ChecksumURL, err)
	}
	content, err := get(ctx, d.URL)
	if err != nil {
		return err
	}
	if got := fmt.Sprintf("%x", sha256.Sum256(content)); got != want {
		return fmt.Errorf("%s has SHA-256 %s, but %s says %s", d.URL, got, d.ChecksumURL, want)
	}
	if strings.HasSuffix(d.URL, ".tgz") || strings.HasSuffix(d.URL, ".tar.gz") {
		if content, err = extract(content, d.Program); err != nil {
			return fmt.Errorf("%s: %w", d.URL, err)
		}
	}
	return os.WriteFile(filepath.Join(dir, d.Program), content, 0o755)
}

func get(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Client{Timeout: downloadTimeout}).Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", url, response.Status)
	}
	content, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, fmt.Errorf("%s: cut off after %d bytes: %w", url, len(content), err)
	}
	return content, nil
}

// checksumOf finds a file's checksum in a list that has either a bare checksum or lines of "CHECKSUM  NAME".
func checksumOf(file, sums string) (string, error) {
	for line := range strings.Lines(sums) {
		fields := strings.Fields(line)
		if len(fields) == 0 || len(fields[0]) != 2*sha256.Size {
			continue
		}
		if len(fields) == 1 || path.Base(strings.TrimPrefix(fields[1], "*")) == file {
			return strings.ToLower(fields[0]), nil
		}
	}
	return "", fmt.Errorf("no SHA-256 for %s", file)
}

func extract(archive []byte, name string) ([]byte, error) {
	plain, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	files := tar.NewReader(plain)
	for {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return nil, fmt.Errorf("the archive has no file %s", name)
		}
		if err != nil {
			return nil, err
		}
		if header.Typeflag == tar.TypeReg && path.Clean(header.Name) == name {
			return io.ReadAll(files)
		}
	}
}

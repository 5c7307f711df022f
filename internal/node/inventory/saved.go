package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/internal/plaintext"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// maxListing is some hundred thousand sockets.
const maxListing = 32 << 20

const rawPrefix = "raw-ss-"

// RawName returns the name of the file with what ss printed for a protocol, on every node.
func RawName(protocol matrix.Protocol) string { return rawPrefix + strings.ToLower(string(protocol)) }

// fileName splits a name such as "worker-0.example.com-udp.txt".
var fileName = regexp.MustCompile(`(?is)^(.*?)(?:[-_.](tcp|udp|sctp|raw))?(?:\.(?:txt|log|out|ss))?$`)

// Load reads saved output of ss, by node name. Each source is NODE=FILE, a file with "node: NAME" lines, or a
// directory: of raw-ss-* files if it has any, and otherwise of files that are named for their nodes.
func Load(sources ...string) (map[string]Reading, error) {
	readings := map[string]Reading{}
	for _, source := range sources {
		node, path, named := strings.Cut(source, "=")
		info, err := os.Stat(source)
		switch {
		case err == nil && info.IsDir():
			err = loadDir(readings, source)
		case err == nil:
			err = loadFile(readings, source, "", "")
		case named && node != "" && !strings.Contains(node, "/"):
			err = loadFile(readings, path, node, "")
		}
		if err != nil {
			return nil, err
		}
	}
	for _, reading := range readings {
		reading.markClients(usualEphemeral)
		reading.markNFS(false)
	}
	return readings, nil
}

func loadDir(readings map[string]Reading, dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	isRaw := func(e os.DirEntry) bool { return strings.HasPrefix(e.Name(), rawPrefix) }
	rawOnly := slices.ContainsFunc(entries, isRaw)
	entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool {
		info, err := os.Stat(filepath.Join(dir, e.Name()))
		return err == nil && !info.Mode().IsRegular() || strings.HasPrefix(e.Name(), ".") || rawOnly && !isRaw(e)
	})
	if len(entries) == 0 {
		return fmt.Errorf("%s has no file: save the output of \"ss -tulpnw\" there as NODE.txt", dir)
	}
	for _, entry := range entries {
		fallback := fileName.FindStringSubmatch(entry.Name())[1]
		if rawOnly {
			fallback = ""
		}
		if err := loadFile(readings, filepath.Join(dir, entry.Name()), "", fallback); err != nil {
			return err
		}
	}
	return nil
}

// loadFile takes from a file only the node that is wanted, if one is. fallback is the node of lines without a heading.
func loadFile(readings map[string]Reading, path, wanted, fallback string) error {
	found, err := readListing(path)
	if err != nil {
		return err
	}
	nodes := slices.Sorted(maps.Keys(found))
	if wanted != "" && len(nodes) > 1 {
		if !slices.Contains(nodes, wanted) {
			return fmt.Errorf("%s has the nodes %q, and not %s", path, nodes, wanted)
		}
		nodes = []string{wanted}
	}
	for _, node := range nodes {
		name := cmp.Or(wanted, node, fallback)
		if name == "" {
			return fmt.Errorf("%s does not say which node it is of: give it as NODE=%[1]s", path)
		}
		reading := found[node]
		if node != name && node != "" {
			reading.Headings = []string{node}
		}
		merge(readings, name, reading)
	}
	return nil
}

func readListing(path string) (map[string]Reading, error) {
	text, err := plaintext.ReadFile(path, maxListing)
	if err != nil {
		return nil, err
	}
	only := matrix.Protocol(strings.ToUpper(fileName.FindStringSubmatch(filepath.Base(path))[2]))
	found, err := parseListing(text, only)
	switch {
	case err == nil && len(found) == 0 && strings.HasPrefix(filepath.Base(path), rawPrefix):
	case err == nil && len(found) == 0 && only != "" && only != matrix.TCP:
		found[""] = Reading{Raw: map[matrix.Protocol]string{only: ""}} // a node need have no such socket
	case err == nil && len(found) == 0:
		err = errors.New(`it lists no socket: save the output of "ss -tulpnw"`)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return found, nil
}

// Gap returns why a saved reading cannot stand for all of a node's listeners, or nil.
func (r Reading) Gap() error {
	if !slices.ContainsFunc(r.Sockets, func(s Socket) bool { return s.Protocol == matrix.TCP }) {
		return errors.New(`its saved sockets have no TCP listener: save the output of "ss -tulpnw" on the host`)
	}
	if _, listed := r.Raw[matrix.UDP]; !listed {
		return errors.New(`its saved sockets are of TCP alone: save the output of "ss -tulpnw"`)
	}
	return nil
}

// Paths returns files among which are all that Load reads for these sources.
func Paths(sources []string) []string {
	paths := slices.Clone(sources)
	for _, source := range sources {
		_, path, _ := strings.Cut(source, "=")
		paths = append(paths, path)
		for _, protocol := range Listings {
			paths = append(paths, filepath.Join(source, RawName(protocol)))
		}
	}
	return paths
}

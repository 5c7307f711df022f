package mco

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"github.com/vincent-petithory/dataurl"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

const (
	unitDir     = "/etc/systemd/system"
	defaultMode = 0o644
)

var errUnreconcilable = errors.New("unreconcilable")

// config is a rendered MachineConfig as a node sees it.
type config struct {
	files  map[string]file
	units  map[string]igntypes.Unit
	passwd igntypes.Passwd
	// system is all but the Ignition config. A change to it always takes a reboot.
	system mcfgv1.MachineConfigSpec
}

// file is a regular file, or a symbolic link if link is set.
type file struct {
	content string
	mode    fs.FileMode
	link    string
}

func load(rendered mcfgv1.MachineConfig) (config, error) {
	parsed, err := parse(rendered)
	if err != nil {
		return config{}, err
	}
	storage := parsed.Storage
	if len(storage.Directories)+len(storage.Links)+len(storage.Disks)+len(storage.Filesystems)+len(storage.Raid) > 0 {
		return config{}, fmt.Errorf("%s is %w: of Ignition's storage, only files can change",
			rendered.Name, errUnreconcilable)
	}
	c := config{files: map[string]file{}, units: map[string]igntypes.Unit{}, passwd: parsed.Passwd, system: rendered.Spec}
	c.system.Config = runtime.RawExtension{}
	for _, f := range storage.Files {
		content, err := contents(f)
		if err != nil {
			return config{}, fmt.Errorf("%s is %w: file %s: %w", rendered.Name, errUnreconcilable, f.Path, err)
		}
		c.files[f.Path] = file{content: string(content), mode: fs.FileMode(ptr.Deref(f.Mode, defaultMode)).Perm()}
	}
	for _, unit := range parsed.Systemd.Units {
		c.units[unit.Name] = unit
	}
	return c, nil
}

func contents(f igntypes.File) ([]byte, error) {
	if len(f.Append) > 0 {
		return nil, errors.New("append is not supported")
	}
	if f.Contents.Source == nil {
		return nil, nil
	}
	url, err := dataurl.DecodeString(*f.Contents.Source)
	if err != nil {
		return nil, fmt.Errorf("the source must be a data URL: %w", err)
	}
	if ptr.Deref(f.Contents.Compression, "") == "" {
		return url.Data, nil
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(url.Data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(unzipped)
}

// onDisk returns every file that the config manages, those of its units included.
func (c config) onDisk() map[string]file {
	files := map[string]file{}
	maps.Copy(files, c.files)
	for name, unit := range c.units {
		if ptr.Deref(unit.Mask, false) {
			files[path.Join(unitDir, name)] = file{link: "/dev/null"}
		} else if content := ptr.Deref(unit.Contents, ""); content != "" {
			files[path.Join(unitDir, name)] = file{content: content, mode: defaultMode}
		}
		for _, dropin := range unit.Dropins {
			if content := ptr.Deref(dropin.Contents, ""); content != "" {
				files[path.Join(unitDir, name+".d", dropin.Name)] = file{content: content, mode: defaultMode}
			}
		}
	}
	return files
}

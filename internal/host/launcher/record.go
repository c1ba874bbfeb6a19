package launcher

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kreg-dev/kreg/internal/host/statedir"
)

const recordVersion = 1

// record holds the choices that cannot be stored with the data, because they
// say where the data is. It outlives `kreg down`.
type record struct {
	Version int `json:"version"`
	// Runtime is the one that the user asked for, and Last the one that ran.
	Runtime Runtime `json:"runtime,omitempty"`
	Last    Runtime `json:"last,omitempty"`
	DataDir string  `json:"dataDir,omitempty"`
	Listen  string  `json:"listen,omitempty"`
}

func (d *Daemon) path(name string) string {
	return filepath.Join(d.State.Instance(d.Home.Port), name)
}

func (d *Daemon) load() (record, error) {
	path := d.path("instance.json")
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return record{}, nil
	}
	var r record
	if err == nil {
		err = json.Unmarshal(text, &r)
	}
	if err != nil {
		return record{}, fmt.Errorf("reading %s: %w; delete it and run `kreg up` with the --data-dir and --listen that you want", path, err)
	}
	if r.Version > recordVersion {
		return record{}, fmt.Errorf("%s was written by a newer kreg: upgrade this one, or use another --port", path)
	}
	return r, nil
}

func (d *Daemon) save(r record) error {
	r.Version = recordVersion
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return statedir.WriteFile(d.path("instance.json"), append(text, '\n'))
}

// purgeState leaves the hosts.toml folders, which clusters may have mounted.
func (d *Daemon) purgeState() error {
	p := d.process()
	var errs []error
	for _, path := range []string{p.defaultData(), p.logPath(), p.pidPath(), d.path("instance.json")} {
		errs = append(errs, os.RemoveAll(path))
	}
	return errors.Join(errs...)
}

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

func (d *Daemon) recordPath() string { return d.path("instance.json") }

var errDamaged = errors.New("damaged")

// load returns an empty record if there is none.
func (d *Daemon) load() (record, error) {
	path := d.recordPath()
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return record{}, nil
	}
	if err != nil {
		return record{}, fmt.Errorf("reading how the registry runs: %w", err)
	}
	var r record
	err = json.Unmarshal(text, &r)
	if r.Version > recordVersion {
		return record{}, fmt.Errorf("%s was written by a newer kreg: upgrade this one, or use another --port", path)
	}
	if err != nil {
		return record{}, fmt.Errorf("%s is %w (%w)", path, errDamaged, err)
	}
	return r, nil
}

// loadIfIntact is load for a command that can do without the record.
func (d *Daemon) loadIfIntact() (record, error) {
	r, err := d.load()
	if errors.Is(err, errDamaged) {
		d.Log.Warnf("%v: `kreg up --reset` writes it again", err)
		return record{}, nil
	}
	return r, err
}

func (d *Daemon) save(r record) error {
	r.Version = recordVersion
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return statedir.WriteFile(d.recordPath(), append(text, '\n'))
}

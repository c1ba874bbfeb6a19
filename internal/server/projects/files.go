package projects

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/opencontainers/go-digest"
	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/store"
)

// The state is in two files, so that the one with the logins can be left out of a CI cache.
// A revision counts only if both have it.
const (
	settingsFileName = "settings.json"
	pinsFileName     = "pins.json"
)

type settingsFile struct {
	// Settings are the daemon's.
	api.Settings
	// Projects is nil in the file of a kreg that served one project at a time.
	Projects  map[string]api.Settings `json:"projects"`
	Revisions map[string]string       `json:"revisions,omitempty"`
}

type pinsFile struct {
	// Served is the project that was handed over last, or empty.
	Served    string               `json:"served"`
	Pins      map[string][]api.Pin `json:"pins"`
	Items     map[string]itemPins  `json:"items,omitempty"`
	Revisions map[string]string    `json:"revisions,omitempty"`
}

// files keeps a state in the data directory.
type files struct {
	store *store.Store
	log   logrus.FieldLogger
	// written has the hash of what each file holds.
	written map[string]digest.Digest
}

func (f *files) load() (state, error) {
	settings, settingsErr := store.ReadState[settingsFile](f.store, settingsFileName)
	pins, pinsErr := store.ReadState[pinsFile](f.store, pinsFileName)
	loaded := state{
		last:      cmp.Or(pins.Served, api.NoProject),
		daemon:    settings.Settings,
		settings:  settings.Projects,
		pins:      pins.Pins,
		items:     pins.Items,
		revisions: pins.Revisions,
	}.clone()
	maps.DeleteFunc(loaded.revisions, func(dir, revision string) bool { return settings.Revisions[dir] != revision })

	if err := f.tolerate(&loaded, settingsErr, "set --offline and --upstream again with `kreg up`"); err != nil {
		return state{}, err
	}
	if err := f.tolerate(&loaded, pinsErr, "run `kreg up` in each project before the next `kreg prune`"); err != nil {
		return state{}, err
	}

	f.written = map[string]digest.Digest{}
	err := f.eachFile(loaded, func(name string, content []byte) error {
		f.written[name] = digest.FromBytes(content)
		return nil
	})
	if err != nil {
		return state{}, err
	}
	if settingsErr == nil && settings.Projects == nil {
		f.migrate(&loaded)
	}
	return loaded, nil
}

// tolerate turns the error of reading a missing or damaged file into nil.
func (f *files) tolerate(loaded *state, err error, advice string) error {
	if errors.Is(err, store.ErrDamagedState) {
		warning := fmt.Sprintf("%v; %s", err, advice)
		f.log.Warn(warning)
		loaded.warnings = append(loaded.warnings, warning)
		return nil
	}
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	return err
}

// migrate gives the project that was served the settings that did not come from --upstream.
func (f *files) migrate(loaded *state) {
	all := loaded.daemon
	loaded.daemon = daemonPart(all)
	all.Upstreams = copyOf(all.Upstreams)
	for host := range loaded.daemon.Upstreams {
		delete(all.Upstreams, host)
	}
	loaded.setSettings(loaded.last, all)

	delete(f.written, settingsFileName)
	// A full disk must not keep stored images from being served. The next change saves these first.
	if err := f.save(*loaded); err != nil {
		f.log.Warnf("the settings were not saved: %v", err)
	}
}

// save writes the files that differ.
func (f *files) save(s state) error {
	return f.eachFile(s, func(name string, content []byte) error {
		hash := digest.FromBytes(content)
		if f.written[name] == hash {
			return nil
		}
		if err := store.WriteState(f.store, name, json.RawMessage(content)); err != nil {
			return err
		}
		f.written[name] = hash
		return nil
	})
}

func (f *files) eachFile(s state, visit func(name string, content []byte) error) error {
	settings, err := json.Marshal(settingsFile{Settings: s.daemon, Projects: s.settings, Revisions: s.revisions})
	if err != nil {
		return err
	}
	pins, err := json.Marshal(pinsFile{Served: folderOf(s.last), Pins: s.pins, Items: s.items, Revisions: s.revisions})
	if err != nil {
		return err
	}
	if err := visit(settingsFileName, settings); err != nil {
		return err
	}
	return visit(pinsFileName, pins)
}

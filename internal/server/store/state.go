package store

import (
	"encoding/json"
	"fmt"
	"os"
)

// ReadState decodes the daemon's JSON file of that name into v. It leaves v
// alone if there is no such file.
func (s *Store) ReadState(name string, v any) error {
	data, err := os.ReadFile(s.statePath(name))
	if err != nil {
		return allowMissing(notFound(err))
	}
	if err := json.Unmarshal(data, v); err != nil {
		return fmt.Errorf("%s is damaged (%w); mend or remove it", s.statePath(name), err)
	}
	return nil
}

// WriteState durably replaces the daemon's JSON file of that name. Only its owner can read it.
func (s *Store) WriteState(name string, v any) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return s.writeFile(s.statePath(name), data, 0o600, synced)
}

package outcome

import (
	"encoding/json"
	"os"
	"path/filepath"
)

// SaveJUnit writes the report to a file as JUnit XML.
func (r *Report) SaveJUnit(path string) error {
	data, err := r.JUnit()
	if err != nil {
		return err
	}
	return WriteFile(path, data)
}

// SaveJSON writes the report to a file as JSON.
func (r *Report) SaveJSON(path string) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return WriteFile(path, data)
}

// WriteFile writes a report or a piece of evidence, and makes its directory if need be.
func WriteFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o644)
}

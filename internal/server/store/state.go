package store

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

// damagedSuffix ends the name of a state file that was set aside.
const damagedSuffix = ".damaged"

// ErrDamagedState reports a state file that could not be decoded. It has been set
// aside, so the caller may go on without it.
var ErrDamagedState = errors.New("damaged")

// ReadState decodes the daemon's JSON file of that name. A missing file gives
// the zero value and ErrNotFound, and a damaged one the zero value and ErrDamagedState.
func ReadState[T any](s *Store, name string) (T, error) {
	var value, zero T
	err := s.DecodeState(name, func(decoder *json.Decoder) error { return decoder.Decode(&value) })
	if err != nil {
		return zero, err
	}
	return value, nil
}

// DecodeState is ReadState for a file of several JSON values, all of which decode must read.
func (s *Store) DecodeState(name string, decode func(*json.Decoder) error) error {
	path := s.StatePath(name)
	err := decodeFile(path, decode)
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable || err == nil {
		return notFound(err)
	}
	if renameErr := os.Rename(path, path+damagedSuffix); renameErr != nil {
		return fmt.Errorf("%s is damaged (%w) and cannot be set aside (%w); remove it", path, err, renameErr)
	}
	return fmt.Errorf("%s was %w (%w) and is set aside as %s", path, ErrDamagedState, err, name+damagedSuffix)
}

func decodeFile(path string, decode func(*json.Decoder) error) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	decoder := json.NewDecoder(f)
	if err := decode(decoder); err != nil {
		return err
	}
	if decoder.More() {
		return errors.New("there is text after its end")
	}
	return nil
}

// WriteState durably replaces the daemon's JSON file of that name. Only its owner can read it.
func WriteState[T any](s *Store, name string, value T) error {
	return s.EncodeState(name, func(encoder *json.Encoder) error { return encoder.Encode(value) })
}

// EncodeState is WriteState for a file of several JSON values.
func (s *Store) EncodeState(name string, encode func(*json.Encoder) error) error {
	return s.replaceFile(s.StatePath(name), privateMode, synced, func(w io.Writer) error {
		buffered := bufio.NewWriter(w)
		if err := encode(json.NewEncoder(buffered)); err != nil {
			return err
		}
		return buffered.Flush()
	})
}

// RemoveState removes a state file, if it is there.
func (s *Store) RemoveState(name string) error { return removeFile(s.StatePath(name)) }

// ListState returns the names of the state files in a folder, the last written first.
func (s *Store) ListState(dir string) ([]string, error) {
	entries, err := os.ReadDir(s.StatePath(dir))
	if err != nil {
		return nil, allowMissing(notFound(err))
	}
	var files []fs.FileInfo
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && !strings.HasSuffix(entry.Name(), damagedSuffix) {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	names := make([]string, len(files))
	for i, file := range files {
		names[i] = path.Join(dir, file.Name())
	}
	return names, nil
}

// Package journal keeps what nodes have yet to be told. An entry is written before
// the change that it describes, so a command that fails or is killed half-way
// leaves the rest of its job to the next.
//
// Each process has a file of JSON lines, which it keeps locked. A file that
// nobody has locked was left behind.
package journal

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"
)

// AllProjects is the Project of an entry that is for every cluster.
const AllProjects = "*"

// The lock is a file apart, since on Windows a locked file cannot be written by another handle.
const (
	entriesSuffix = ".v1.jsonl"
	lockSuffix    = ".lock"
)

// Entry is one thing to do on the nodes of a project's clusters.
type Entry struct {
	Project string `json:"project"`
	// Forget is a tag that may have moved.
	Forget string `json:"forget,omitempty"`
	// Rewire says that the wiring may be out of date.
	Rewire bool `json:"rewire,omitempty"`
}

// Journal is one process's entries. It is safe for concurrent use.
type Journal struct {
	dir func() (string, error)

	mu      sync.Mutex
	entries []Entry
	has     map[Entry]bool
	// file is nil while nothing is saved.
	file *file
}

// New returns an empty journal. It calls dir for its folder only once it needs one.
func New(dir func() (string, error)) *Journal { return &Journal{dir: dir, has: map[Entry]bool{}} }

// Add notes entries. After an error they are kept in memory only.
func (j *Journal) Add(entries ...Entry) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.add(entries)
}

func (j *Journal) add(entries []Entry) error {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	for _, entry := range entries {
		if j.has[entry] {
			continue
		}
		j.has[entry] = true
		j.entries = append(j.entries, entry)
		if err := encoder.Encode(entry); err != nil {
			return err
		}
	}
	if lines.Len() == 0 {
		return nil
	}
	if j.file == nil {
		created, err := j.create()
		if err != nil {
			return err
		}
		j.file = created
	}
	return j.file.append(lines.Bytes())
}

// Drain calls apply with the journal's entries and those that other processes left
// behind, if there are any. They are dropped only if apply succeeds.
func (j *Journal) Drain(apply func([]Entry) error) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.inherit()
	if len(j.entries) == 0 {
		return nil
	}
	if err := apply(slices.Clone(j.entries)); err != nil {
		return err
	}
	j.entries = nil
	clear(j.has)
	if j.file != nil {
		j.file.remove()
		j.file = nil
	}
	return nil
}

// inherit moves the entries of abandoned files into the journal.
func (j *Journal) inherit() {
	dir, err := j.dir()
	if err != nil {
		return
	}
	listing, _ := os.ReadDir(dir) // No folder means no entries.
	for _, item := range listing {
		name, isEntries := strings.CutSuffix(item.Name(), entriesSuffix)
		if !isEntries {
			continue
		}
		abandoned, err := claim(filepath.Join(dir, name))
		if err != nil {
			continue
		}
		if j.add(abandoned.read()) == nil {
			abandoned.remove()
		} else {
			abandoned.release()
		}
	}
}

// Close leaves the entries that were not drained to the next process.
func (j *Journal) Close() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.file != nil {
		j.file.release()
		j.file = nil
	}
}

// file is a locked file of entries.
type file struct {
	path string
	lock *flock.Flock
}

func (j *Journal) create() (*file, error) {
	dir, err := j.dir()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	return claim(filepath.Join(dir, rand.Text()))
}

// claim locks the file whose path begins with stem.
func claim(stem string) (*file, error) {
	lock := flock.New(stem + lockSuffix)
	locked, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, errors.New("a running process has it")
	}
	return &file{path: stem + entriesSuffix, lock: lock}, nil
}

func (f *file) append(lines []byte) error {
	out, err := os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	_, writeErr := out.Write(lines)
	return errors.Join(writeErr, out.Close())
}

// read skips a line that was cut off: the change that it was to describe never began.
func (f *file) read() []Entry {
	content, _ := os.ReadFile(f.path) // Another process may have just taken the entries.
	var entries []Entry
	for line := range bytes.Lines(content) {
		var entry Entry
		if json.Unmarshal(line, &entry) == nil {
			entries = append(entries, entry)
		}
	}
	return entries
}

func (f *file) release() { _ = f.lock.Unlock() }

// remove ignores errors, since an entry that stays is only applied once more.
func (f *file) remove() {
	_ = os.Remove(f.path)
	f.release()
	_ = os.Remove(f.lock.Path())
}

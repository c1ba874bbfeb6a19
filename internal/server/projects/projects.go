// Package projects owns what the daemon knows of each project, which is its pins
// and its settings, and decides whose request each one is.
package projects

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/cache"
	"github.com/kreg-dev/kreg/internal/server/record"
	"github.com/kreg-dev/kreg/internal/server/store"
)

// maxDirLength is the longest path that Linux takes.
const maxDirLength = 4096

// Project is whose request this is. It stays as it was when the request began.
type Project struct {
	// Dir is the project's folder, or api.NoProject.
	Dir string
	// Named says that the request named the project itself.
	Named bool
	*cache.View
	Policy *Policy
	// Tallies are those of the runs that the request belongs to.
	Tallies []*record.Tally
}

// Folder returns Dir, or "" for no project.
func (p Project) Folder() string { return folderOf(p.Dir) }

func folderOf(dir string) string {
	if dir == api.NoProject {
		return ""
	}
	return dir
}

// InvalidError reports pins or settings that cannot be used.
type InvalidError struct{ error }

// ConflictError reports a change of what the overlay has fixed.
type ConflictError struct{ error }

func invalidf(format string, args ...any) error { return InvalidError{fmt.Errorf(format, args...)} }

// Set holds all projects. It is safe for concurrent use.
type Set struct {
	cache    *cache.Cache
	recorder *record.Recorder
	log      logrus.FieldLogger
	overlay  api.Settings

	// current is replaced whole, so that no request waits for a change.
	current atomic.Pointer[snapshot]

	mu    sync.Mutex // held during a change
	files *files
}

// Options are what a Set works with.
type Options struct {
	Store    *store.Store
	Cache    *cache.Cache
	Recorder *record.Recorder
	Log      logrus.FieldLogger
	// Overlay wins over all stored settings, and is never stored itself.
	Overlay api.Settings
}

// Open reads the stored pins and settings.
func Open(opts Options) (*Set, error) {
	overlay, err := normalize(opts.Overlay)
	if err != nil {
		return nil, err
	}
	s := &Set{cache: opts.Cache, recorder: opts.Recorder, log: opts.Log, overlay: overlay}
	s.files = &files{store: opts.Store, log: opts.Log}
	stored, err := s.files.load()
	if err != nil {
		return nil, err
	}
	current, err := s.newSnapshot(stored, nil)
	if err != nil {
		return nil, fmt.Errorf("%w; correct or remove %s and %s", err,
			opts.Store.StatePath(settingsFileName), opts.Store.StatePath(pinsFileName))
	}
	s.current.Store(current)
	if err := s.recorder.Migrate(stored.last); err != nil {
		return nil, err
	}
	return s, nil
}

// Close drops the idle connections to upstreams.
func (s *Set) Close() {
	for _, network := range s.current.Load().networks {
		network.Close()
	}
}

// Of returns the project of a request: the one that it names, or else the one under
// which its cluster was seen before, or else its run's, or else the one that was handed over last.
func (s *Set) Of(r *http.Request) (Project, error) {
	run, _ := r.Context().Value(runKey{}).(Run)
	project, err := s.of(r, run.Dir)
	if err != nil {
		return Project{}, err
	}
	return project.within(run), nil
}

func (s *Set) of(r *http.Request, runDir string) (Project, error) {
	current := s.current.Load()
	cluster := first(r.Header[api.ClusterHeader])
	named := first(r.Header[api.ProjectHeader])
	if named == "" {
		dir := cmp.Or(runDir, current.last)
		if cluster != "" {
			dir = s.recorder.ProjectOfCluster(cluster, dir)
		}
		return current.project(dir), nil
	}

	dir, err := decodeDir(named)
	if err != nil {
		return Project{}, fmt.Errorf("the header %s is not a percent-encoded folder: %w", api.ProjectHeader, err)
	}
	if cluster != "" {
		s.recorder.SeeCluster(cluster, dir)
	}
	project := current.project(dir)
	project.Named = true
	return project, nil
}

// Last returns the project that was handed over last.
func (s *Set) Last() Project {
	current := s.current.Load()
	return current.project(current.last)
}

func first(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return values[0]
}

func decodeDir(value string) (string, error) {
	dir, err := api.DecodeProject(value)
	if err != nil {
		return "", err
	}
	if len(dir) > maxDirLength {
		return "", errors.New("it is longer than any path")
	}
	if !utf8.ValidString(dir) {
		return string([]rune(dir)), nil // as JSON has brought it in the handover
	}
	return dir, nil
}

// Offline reports whether the daemon opens no connection.
func (s *Set) Offline() bool { return s.current.Load().shared.Offline }

// AllowsHost reports whether the user lets clients reach kreg by this name.
func (s *Set) AllowsHost(name string) bool {
	allowed := s.current.Load().shared.AllowedHosts
	return slices.ContainsFunc(allowed, func(host string) bool { return strings.EqualFold(host, name) })
}

// Warnings tell of the stored state that was lost at the start, until the settings are next set.
func (s *Set) Warnings() []string { return s.current.Load().warnings }

// Package server is the kreg daemon: the store, the cache in front of it, the
// OCI API and /kreg/v1, behind a guard against other sites' pages.
package server

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/distribution/distribution/v3/registry/api/errcode"
	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/cache"
	"github.com/kreg-dev/kreg/internal/server/control"
	"github.com/kreg-dev/kreg/internal/server/files"
	"github.com/kreg-dev/kreg/internal/server/gateway"
	"github.com/kreg-dev/kreg/internal/server/oci"
	"github.com/kreg-dev/kreg/internal/server/page"
	"github.com/kreg-dev/kreg/internal/server/pods"
	"github.com/kreg-dev/kreg/internal/server/projects"
	"github.com/kreg-dev/kreg/internal/server/record"
	"github.com/kreg-dev/kreg/internal/server/store"
)

// Options configure a Server. Only Dir is needed.
type Options struct {
	// Dir is the data directory.
	Dir string
	// Overlay wins over the stored settings, and is not stored.
	Overlay api.Settings
	// Log defaults to none.
	Log logrus.FieldLogger

	Cache cache.Options
	// UploadIdle is how long an upload may be silent.
	UploadIdle time.Duration
	// RecordRows bounds each project's record.
	RecordRows int
	// Resolver is the HOST:PORT of the name server that pods would have asked. The default is the system's.
	Resolver string
}

// Server is an http.Handler.
type Server struct {
	log      logrus.FieldLogger
	store    *store.Store
	cache    *cache.Cache
	recorder *record.Recorder
	projects *projects.Set
	control  *control.Control
	oci      *oci.Handler
	gateway  *gateway.Gateway
	pods     *pods.Service
	// other serves all but the OCI API.
	other *http.ServeMux

	recoveries     throttle
	recoveryFailed atomic.Bool
	close          func() error
}

// New opens the data directory. It contacts no upstream.
func New(opts Options) (*Server, error) {
	if opts.Dir == "" {
		return nil, errors.New("the registry needs a data directory")
	}
	if opts.Log == nil {
		opts.Log = &logrus.Logger{Out: io.Discard, Level: logrus.PanicLevel}
	}
	opened, err := store.Open(opts.Dir, opts.Log)
	if err != nil {
		return nil, err
	}
	s := &Server{log: opts.Log, store: opened, cache: cache.New(opened, opts.Log, opts.Cache)}
	if err := s.loadState(opts); err != nil {
		closeErr := opened.Close()
		return nil, errors.Join(err, closeErr)
	}
	s.other = http.NewServeMux()
	s.other.Handle("/kreg/", s.control.Handler())
	s.other.Handle("GET "+api.NodesPath, s.pods)
	s.other.Handle("POST "+api.NodesPath, s.pods)
	s.other.Handle("/{$}", page.Handler(s.pageState))
	s.recoveries = throttle{period: recoverEvery, start: time.Now()}
	s.close = sync.OnceValue(s.closeParts)
	return s, nil
}

func (s *Server) loadState(opts Options) (err error) {
	s.recorder, err = record.Open(s.store, s.log, opts.RecordRows)
	if err != nil {
		return err
	}
	s.projects, err = projects.Open(projects.Options{
		Store:    s.store,
		Cache:    s.cache,
		Recorder: s.recorder,
		Log:      s.log,
		Overlay:  opts.Overlay,
	})
	if err != nil {
		return err
	}
	return s.makeHandlers(opts)
}

func (s *Server) makeHandlers(opts Options) (err error) {
	s.oci = oci.New(oci.Options{
		Store:      s.store,
		Cache:      s.cache,
		Recorder:   s.recorder,
		Projects:   s.projects,
		Log:        s.log,
		UploadIdle: opts.UploadIdle,
	})
	stored := files.New(s.store, s.cache)
	s.gateway = gateway.New(gateway.Options{
		Store:     s.store,
		Cache:     s.cache,
		Files:     stored,
		Recorder:  s.recorder,
		Projects:  s.projects,
		OCI:       s.oci,
		Log:       s.log,
		Protocols: protocols(),
	})
	s.pods = pods.New(pods.Options{
		Store:    s.store,
		Files:    stored,
		Projects: s.projects,
		Gateway:  s.gateway,
		Log:      s.log,
		Resolver: opts.Resolver,
	})
	s.control, err = control.New(control.Options{
		Files:    stored,
		Gateway:  s.gateway,
		Store:    s.store,
		Cache:    s.cache,
		Recorder: s.recorder,
		Projects: s.projects,
		Log:      s.log,
	})
	return err
}

// SetPins replaces a project's pins. It then answers the requests that name none.
func (s *Server) SetPins(_ context.Context, pins api.Pins) error { return s.projects.SetPins(pins) }

// Close ends downloads, saves the record of pulls and releases the data
// directory. Call it after the last request.
func (s *Server) Close() error { return s.close() }

func (s *Server) closeParts() error {
	s.pods.Close()
	s.gateway.Close()
	s.cache.Close()
	s.projects.Close()
	s.oci.Close()
	saveErr := s.recorder.Close()
	closeErr := s.store.Close()
	return errors.Join(saveErr, closeErr)
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A page cannot make a browser send these, and they need a run's credentials.
	if gateway.IsProxyRequest(r) {
		s.gateway.ServeHTTP(w, r)
		return
	}
	r = s.gateway.Attribute(s.pods.Attribute(r))
	if err := s.admit(r); err != nil {
		refuse(w, http.StatusForbidden, errcode.ErrorCodeDenied, err)
		return
	}
	isOCI := strings.HasPrefix(r.URL.Path, "/v2/") || r.URL.Path == "/v2"
	if !isOCI || s.recoveryFailed.Load() || s.recoveries.allow() {
		if err := s.recoverDirectory(); err != nil {
			refuse(w, http.StatusInternalServerError, errcode.ErrorCodeUnknown, err)
			return
		}
	}
	if isOCI {
		s.oci.ServeHTTP(w, r)
		return
	}
	s.other.ServeHTTP(w, r)
}

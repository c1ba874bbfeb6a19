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
	"time"

	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/cache"
	"github.com/kreg-dev/kreg/internal/server/control"
	"github.com/kreg-dev/kreg/internal/server/oci"
	"github.com/kreg-dev/kreg/internal/server/page"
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
}

// Server is an http.Handler with the methods of /kreg/v1.
type Server struct {
	*control.Control
	oci   *oci.Handler
	cache *cache.Cache
	other *http.ServeMux
	log   logrus.FieldLogger
	close func() error
}

// New opens the data directory. It contacts no upstream.
func New(opts Options) (*Server, error) {
	if opts.Dir == "" {
		return nil, errors.New("the registry needs a data directory")
	}
	log := opts.Log
	if log == nil {
		log = &logrus.Logger{Out: io.Discard, Level: logrus.PanicLevel}
	}
	st, err := store.Open(opts.Dir)
	if err != nil {
		return nil, err
	}
	pulls, err := record.Open(st, log)
	if err != nil {
		return nil, errors.Join(err, st.Close())
	}
	ca := cache.New(st, log, opts.Cache)
	s := &Server{cache: ca, oci: oci.New(st, ca, pulls, log, opts.UploadIdle), other: http.NewServeMux(), log: log}
	s.close = sync.OnceValue(func() error {
		ca.Close()
		s.oci.Close()
		return errors.Join(pulls.Save(), st.Close())
	})
	if s.Control, err = control.New(st, ca, pulls, log, opts.Overlay); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.other.Handle("/kreg/", s.Handler())
	s.other.Handle("/{$}", page.Handler(s.pageState))
	return s, nil
}

func (s *Server) pageState(ctx context.Context) (page.State, error) {
	status, statusErr := s.Status(ctx)
	images, imagesErr := s.Images(ctx)
	pulls, pullsErr := s.Pulls(ctx)
	return page.State{Status: status, Images: images, Pulls: pulls}, errors.Join(statusErr, imagesErr, pullsErr)
}

// Close ends downloads, saves the record of pulls and releases the data
// directory. Call it after the last request.
func (s *Server) Close() error { return s.close() }

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := s.admit(r); err != nil {
		refuse(w, err)
		return
	}
	if strings.HasPrefix(r.URL.Path, "/v2/") || r.URL.Path == "/v2" {
		s.oci.ServeHTTP(w, r)
		return
	}
	s.other.ServeHTTP(w, r)
}

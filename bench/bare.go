package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"hash"
	"io"
	"maps"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/opencontainers/go-digest"
)

// bareServer is the least that the benchmark's requests need from net/http, and
// so stands for the limit. It hashes uploads but validates nothing and never syncs.
type bareServer struct {
	dir     string
	answers sync.Map // by path
	uploads sync.Map // by path
}

type bareAnswer struct {
	header http.Header
	body   []byte
	file   string
}

type bareUpload struct {
	file *os.File
	hash hash.Hash
	size int64
}

func serveBare(ctx context.Context, addr, dir string) error {
	server := &http.Server{Addr: addr, Handler: &bareServer{dir: dir}}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	return server.ListenAndServe()
}

func (s *bareServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var err error
	switch {
	case r.Method == http.MethodGet || r.Method == http.MethodHead:
		s.read(w, r)
	case strings.Contains(r.URL.Path, "/manifests/"):
		err = s.putManifest(w, r)
	case r.Method == http.MethodPost:
		err = s.startUpload(w, r)
	default:
		err = s.continueUpload(w, r)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

func (s *bareServer) read(w http.ResponseWriter, r *http.Request) {
	found, ok := s.answers.Load(r.URL.Path)
	if !ok {
		if r.URL.Path != "/v2/" {
			w.WriteHeader(http.StatusNotFound)
		}
		return
	}
	answer := found.(*bareAnswer)
	maps.Copy(w.Header(), answer.header)
	switch {
	case r.Method == http.MethodHead:
	case answer.file != "":
		http.ServeFile(w, r, answer.file)
	default:
		_, _ = w.Write(answer.body)
	}
}

func bareHeader(mediaType string, d digest.Digest, size int64) http.Header {
	return http.Header{
		"Content-Type":          {mediaType},
		"Docker-Content-Digest": {d.String()},
		"Content-Length":        {strconv.FormatInt(size, 10)},
	}
}

func (s *bareServer) putManifest(w http.ResponseWriter, r *http.Request) error {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	d := digest.FromBytes(body)
	answer := &bareAnswer{header: bareHeader(r.Header.Get("Content-Type"), d, int64(len(body))), body: body}
	s.answers.Store(r.URL.Path, answer)
	s.answers.Store(path.Dir(r.URL.Path)+"/"+d.String(), answer)
	w.WriteHeader(http.StatusCreated)
	return nil
}

func (s *bareServer) startUpload(w http.ResponseWriter, r *http.Request) error {
	file, err := os.CreateTemp(s.dir, "")
	if err != nil {
		return err
	}
	location := r.URL.Path + filepath.Base(file.Name())
	s.uploads.Store(location, &bareUpload{file: file, hash: sha256.New()})
	w.Header().Set("Location", location)
	w.WriteHeader(http.StatusAccepted)
	return nil
}

func (s *bareServer) continueUpload(w http.ResponseWriter, r *http.Request) error {
	found, ok := s.uploads.Load(r.URL.Path)
	if !ok {
		return errors.New("no such upload")
	}
	upload := found.(*bareUpload)
	n, err := io.Copy(io.MultiWriter(upload.file, upload.hash), r.Body)
	if err != nil {
		return err
	}
	upload.size += n
	if r.Method == http.MethodPatch {
		w.Header().Set("Location", r.URL.Path)
		w.WriteHeader(http.StatusAccepted)
		return nil
	}
	s.uploads.Delete(r.URL.Path)
	d := digest.NewDigest(digest.SHA256, upload.hash)
	answer := &bareAnswer{header: bareHeader("application/octet-stream", d, upload.size), file: upload.file.Name()}
	s.answers.Store(path.Join(r.URL.Path, "../..", d.String()), answer)
	w.WriteHeader(http.StatusCreated)
	return upload.file.Close()
}

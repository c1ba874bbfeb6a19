package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
)

const (
	// originHost is the origin's name in kreg.lock.
	originHost = "origin.example.com"
	originCA   = "origin.pem"
)

// link is how the origin is reached. The zero value is as fast as loopback.
type link struct {
	// delay comes before each answer.
	delay time.Duration
	// rate caps each connection, in bytes a second.
	rate int64
}

// origin is a registry and a file host in one, over TLS. Each path ends in the digest of what it serves.
type origin struct {
	*httptest.Server
	link link
	dir  string
	lock lockfile.File
	// size counts the bytes of all that is locked.
	size int64
}

// startOrigin makes project's kreg.yaml lead to the origin.
func startOrigin(project string, link link) (*origin, error) {
	dir, err := os.MkdirTemp(project, "origin")
	if err != nil {
		return nil, err
	}
	o := &origin{link: link, dir: dir}
	o.Server = httptest.NewUnstartedServer(o)
	o.Config.ErrorLog = log.New(io.Discard, "", 0)
	o.StartTLS()
	config := fmt.Sprintf("version: 1\nupstreams: {%s: %q}\ncaFiles: [%s]\n", originHost, o.URL, originCA)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: o.Certificate().Raw})
	return o, errors.Join(
		os.WriteFile(filepath.Join(project, "kreg.yaml"), []byte(config), 0o600),
		os.WriteFile(filepath.Join(project, originCA), certificate, 0o600))
}

func (o *origin) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	time.Sleep(o.link.delay)
	if r.URL.Path == "/v2/" {
		return
	}
	if strings.Contains(r.URL.Path, "/manifests/") {
		w.Header().Set("Content-Type", ocispec.MediaTypeImageManifest)
	}
	if o.link.rate > 0 {
		w = &cappedWriter{ResponseWriter: w, rate: o.link.rate, began: time.Now()}
	}
	http.ServeFile(w, r, filepath.Join(o.dir, path.Base(r.URL.Path)))
}

type cappedWriter struct {
	http.ResponseWriter
	rate, sent int64
	began      time.Time
}

func (w *cappedWriter) Write(p []byte) (int, error) {
	w.sent += int64(len(p))
	due := w.began.Add(time.Duration(w.sent) * time.Second / time.Duration(w.rate))
	time.Sleep(time.Until(due))
	return w.ResponseWriter.Write(p)
}

func (o *origin) add(mediaType string, content io.Reader) (ocispec.Descriptor, error) {
	file, err := os.CreateTemp(o.dir, "")
	if err != nil {
		return ocispec.Descriptor{}, err
	}
	digester := digest.SHA256.Digester()
	size, copyErr := io.Copy(io.MultiWriter(file, digester.Hash()), content)
	closeErr := file.Close()
	renameErr := os.Rename(file.Name(), filepath.Join(o.dir, digester.Digest().String()))
	o.size += size
	added := ocispec.Descriptor{MediaType: mediaType, Digest: digester.Digest(), Size: size}
	return added, errors.Join(copyErr, closeErr, renameErr)
}

// addImage locks an image of random layers, which it shares with no other.
func (o *origin) addImage(layerSizes ...int64) error {
	manifest := ocispec.Manifest{MediaType: ocispec.MediaTypeImageManifest}
	manifest.SchemaVersion = 2
	config := ocispec.Image{Platform: ocispec.Platform{OS: "linux", Architecture: runtime.GOARCH}}
	config.RootFS.Type = "layers"
	for _, size := range layerSizes {
		layer, err := o.add(ocispec.MediaTypeImageLayer, io.LimitReader(rand.Reader, size))
		if err != nil {
			return err
		}
		manifest.Layers = append(manifest.Layers, layer)
		config.RootFS.DiffIDs = append(config.RootFS.DiffIDs, layer.Digest)
	}
	var err error
	manifest.Config, err = addJSON(o, ocispec.MediaTypeImageConfig, config)
	if err != nil {
		return err
	}
	added, err := addJSON(o, ocispec.MediaTypeImageManifest, manifest)
	repository := fmt.Sprint(originHost, "/bench/app", len(o.lock.Images))
	o.lock.Set(imageref.Ref{Repository: repository, Tag: "1", Digest: added.Digest.String()})
	return err
}

func addJSON[T any](o *origin, mediaType string, document T) (ocispec.Descriptor, error) {
	encoded, err := json.Marshal(document)
	if err != nil {
		return ocispec.Descriptor{}, err
	}
	return o.add(mediaType, bytes.NewReader(encoded))
}

// addFile locks a random file.
func (o *origin) addFile(size int64) error {
	added, err := o.add("", io.LimitReader(rand.Reader, size))
	address := "https://" + originHost + "/files/" + added.Digest.String()
	o.lock.SetItem(api.Item{Kind: api.KindFile, Name: address, Digest: added.Digest.String(), Size: size})
	return err
}

// writeLock gives project a kreg.lock of all that was added.
func (o *origin) writeLock(ctx context.Context, project string) error {
	_, err := lockfile.Update(ctx, filepath.Join(project, "kreg.lock"), func(f *lockfile.File) error {
		f.Images = o.lock.Images
		f.Items = o.lock.Items
		return nil
	})
	return err
}

// Package mockhelm is a Helm repository for tests.
package mockhelm

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"net/http"
	"path"
	"sync"

	"github.com/opencontainers/go-digest"
	"sigs.k8s.io/yaml"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

// Repository serves index.yaml and its archives, below any path. The zero value is empty.
type Repository struct {
	// Archives is put before each archive's name in the index, to list it at another host.
	Archives string

	mutex    sync.Mutex
	entries  map[string][]entry
	archives map[string][]byte
}

type metadata struct {
	APIVersion  string `json:"apiVersion"`
	Name        string `json:"name"`
	Version     string `json:"version"`
	Description string `json:"description"`
}

type entry struct {
	metadata
	URLs   []string `json:"urls"`
	Digest string   `json:"digest"`
}

// Add publishes a chart that renders one ConfigMap, named CHART-VERSION.
func (r *Repository) Add(chart, version string) {
	about := metadata{APIVersion: "v2", Name: chart, Version: version, Description: "The chart " + chart}
	archive := pack(about)
	file := chart + "-" + version + ".tgz"

	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.entries == nil {
		r.entries = map[string][]entry{}
		r.archives = map[string][]byte{}
	}
	r.archives[file] = archive
	listed := entry{metadata: about, URLs: []string{r.Archives + file}, Digest: digest.FromBytes(archive).Encoded()}
	r.entries[chart] = append(r.entries[chart], listed)
}

func pack(about metadata) []byte {
	const template = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Chart.Name }}-{{ .Chart.Version }}\n"
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	add := func(name string, content []byte) {
		// Writes to memory do not fail.
		_ = files.WriteHeader(&tar.Header{Name: about.Name + "/" + name, Mode: 0o644, Size: int64(len(content))})
		_, _ = files.Write(content)
	}
	add("Chart.yaml", expect.Must(yaml.Marshal(about)))
	add("templates/configmap.yaml", []byte(template))
	files.Close()
	zipped.Close()
	return archive.Bytes()
}

func (r *Repository) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	file := path.Base(req.URL.Path)
	content, found := r.archives[file]
	if file == "index.yaml" {
		index := struct {
			APIVersion string             `json:"apiVersion"`
			Entries    map[string][]entry `json:"entries"`
		}{"v1", r.entries}
		content = expect.Must(yaml.Marshal(index))
	} else if !found {
		http.NotFound(w, req)
		return
	}
	_, _ = w.Write(content)
}

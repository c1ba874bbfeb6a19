// Package mockgoproxy is a Go module proxy and a checksum database, for tests.
package mockgoproxy

import (
	"archive/zip"
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"golang.org/x/mod/sumdb"
	"golang.org/x/mod/sumdb/dirhash"
	"golang.org/x/mod/sumdb/note"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

// Proxy serves modules at the root of its host.
type Proxy struct {
	// SumDB serves the checksum database at the root of its own host.
	SumDB http.Handler
	// SumDBKey is the value of GOSUMDB.
	SumDBKey string

	mutex sync.Mutex
	files map[string][]byte
	sums  map[string][]byte
}

// New returns a proxy with no modules, whose checksum database is at sumDBHost.
func New(sumDBHost string) *Proxy {
	signer, verifier, err := note.GenerateKey(rand.Reader, sumDBHost)
	if err != nil {
		panic(err)
	}
	p := &Proxy{SumDBKey: verifier, files: map[string][]byte{}, sums: map[string][]byte{}}
	p.SumDB = sumdb.NewServer(sumdb.NewTestServer(signer, p.goSum))
	return p
}

// Add publishes a module with an empty package, lib, and a command, cmd/tool. Its path must be in lower case.
func (p *Proxy) Add(path, version string) {
	goMod := "module " + path + "\n"
	prefix := path + "@" + version + "/"
	files := map[string]string{
		prefix + "go.mod":           goMod,
		prefix + "lib/lib.go":       "package lib\n",
		prefix + "cmd/tool/main.go": "package main\n\nfunc main() {}\n",
	}
	info := fmt.Appendf(nil, `{"Version":%q}`, version)

	p.mutex.Lock()
	defer p.mutex.Unlock()
	base := "/" + path + "/@v/"
	p.files[base+version+".info"] = info
	p.files[base+version+".mod"] = []byte(goMod)
	p.files[base+version+".zip"] = archive(files)
	p.files[base+"list"] = append(p.files[base+"list"], version+"\n"...)
	p.files["/"+path+"/@latest"] = info
	goModHash := hash(map[string]string{"go.mod": goMod})
	p.sums[prefix] = fmt.Appendf(nil, "%s %s %s\n%[1]s %[2]s/go.mod %[4]s\n", path, version, hash(files), goModHash)
}

func archive(files map[string]string) []byte {
	var zipped bytes.Buffer
	writer := zip.NewWriter(&zipped)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		expect.Must(io.WriteString(expect.Must(writer.Create(name)), files[name]))
	}
	writer.Close()
	return zipped.Bytes()
}

func hash(files map[string]string) string {
	open := func(name string) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(files[name])), nil }
	return expect.Must(dirhash.Hash1(slices.Collect(maps.Keys(files)), open))
}

func (p *Proxy) goSum(path, version string) ([]byte, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	lines, found := p.sums[path+"@"+version+"/"]
	if !found {
		return nil, fs.ErrNotExist
	}
	return lines, nil
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	content, found := p.files[r.URL.Path]
	if !found {
		http.NotFound(w, r)
		return
	}
	_, _ = w.Write(content)
}

// Package gitremote answers git's smart HTTP protocol in the gateway.
//
// Requests and packs differ from one fetch to the next, so they are not replayed.
// Refs are listed from the pins, and a fetch is given a whole stored pack that
// holds what it wants, whatever the client has already.
package gitremote

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/gateway"
	"github.com/kreg-dev/kreg/internal/upstream"
	"github.com/kreg-dev/kreg/internal/upstream/fetch"
	"github.com/kreg-dev/kreg/internal/upstream/git"
	"github.com/kreg-dev/kreg/internal/upstream/git/pktline"
)

const pushService = "git-receive-pack"

// Protocol is a [gateway.Protocol]. The zero value is ready.
type Protocol struct {
	// downloads holds a channel for each repository, which is full during a download.
	downloads sync.Map
}

// Serve answers a request for a repository's refs or objects.
func (p *Protocol) Serve(w http.ResponseWriter, r *gateway.Request) error {
	slash := strings.LastIndex(r.URL.Path, "/")
	service := r.URL.Path[slash+1:]
	suffix := "/" + service
	method := http.MethodPost
	if strings.HasSuffix(r.URL.Path, "/info/refs") {
		service = r.URL.Query().Get("service")
		suffix = "/info/refs"
		method = http.MethodGet
	}
	if r.Method != method {
		return serveProbe(r)
	}
	if service == pushService {
		return r.PassOn(w, "it is a git push")
	}
	if service != git.Service {
		return gateway.ErrNotMine
	}

	name, _ := fetch.Name(r.URL)
	address, _, _ := strings.Cut(name, "?")
	repo := p.open(r, strings.TrimSuffix(address, suffix))
	forgetProbes(r, repo.remote.URL)
	serve := repo.advertise
	if method == http.MethodPost {
		serve = repo.serveCommand
	}
	err := serve(w)
	if login, ok := errors.AsType[*git.LoginError](err); ok {
		w.Header()["Www-Authenticate"] = login.Challenges
		http.Error(w, "kreg: "+login.Error(), http.StatusUnauthorized)
		return nil
	}
	return err
}

// advertise answers a client's first request. What is not a repository that kreg
// can pin is left to be a file, which is all that git's dumb protocol needs.
func (repo *repository) advertise(w http.ResponseWriter) error {
	asFile := repo.request.Item(api.KindFile)
	if _, pinned := repo.request.Pin(asFile.Key()); pinned && len(repo.pins) == 0 {
		return gateway.ErrNotMine
	}
	version2 := strings.Contains(repo.request.Header.Get("Git-Protocol"), "version=2")
	var refs []git.Ref
	var err error
	if version2 {
		err = repo.check()
	} else {
		refs, err = repo.list(query{})
	}
	if isFile(err) {
		return gateway.ErrNotMine
	}
	if err != nil {
		return err
	}

	packets := respond(w, git.AdvertisementType)
	if version2 {
		writeCapabilities(packets)
	} else {
		writeAdvertisement(packets, refs)
	}
	return packets.Close()
}

func isFile(err error) bool {
	return errors.Is(err, git.ErrUnsupported) || errors.Is(err, upstream.ErrNotFound)
}

func (repo *repository) serveCommand(w http.ResponseWriter) error {
	body, err := io.ReadAll(http.MaxBytesReader(w, repo.request.Body, maxCommandSize))
	if err != nil {
		return err
	}
	cmd, err := parseCommand(body, repo.request.Header.Get("Content-Encoding"))
	if errors.Is(err, errUnpinnable) {
		repo.request.Body = io.NopCloser(bytes.NewReader(body))
		return repo.request.PassOn(w, err.Error())
	}
	if err == nil {
		err = repo.answer(w, cmd)
	}
	if _, login := errors.AsType[*git.LoginError](err); login || err == nil {
		return err
	}
	// git shows the body of a failed GET, but of a POST only such a line.
	packets := respond(w, git.ResultType)
	packets.Line("ERR kreg:", err.Error())
	return packets.Close()
}

func (repo *repository) answer(w http.ResponseWriter, cmd command) error {
	if cmd.listRefs {
		refs, err := repo.list(query{prefixes: cmd.prefixes, version2: true})
		if err != nil {
			return err
		}
		packets := respond(w, git.ResultType)
		git.WriteRefs(packets, refs)
		return packets.Close()
	}
	// git tries its login with an empty request before it sends a large one.
	if len(cmd.wants) == 0 {
		return respond(w, git.ResultType).Close()
	}
	return repo.fetch(w, cmd)
}

func respond(w http.ResponseWriter, contentType string) *pktline.Writer {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Cache-Control", "no-cache")
	return pktline.NewWriter(w)
}

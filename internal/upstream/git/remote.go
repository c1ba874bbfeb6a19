package git

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/kreg-dev/kreg/internal/upstream/fetch"
	"github.com/kreg-dev/kreg/internal/upstream/git/pktline"
)

// The names that smart HTTP gives to fetching.
const (
	Service           = "git-upload-pack"
	AdvertisementType = "application/x-git-upload-pack-advertisement"
	ResultType        = "application/x-git-upload-pack-result"
	requestType       = "application/x-git-upload-pack-request"
)

// ErrUnsupported marks a server that speaks only git's dumb protocol, and a
// repository of SHA-256 objects.
var ErrUnsupported = errors.New("kreg can pin only a SHA-1 repository that is served over git's smart protocol")

// LoginError is a server's demand for a login.
type LoginError struct {
	// Challenges are the WWW-Authenticate headers, which make git send its login.
	Challenges []string
}

func (e *LoginError) Error() string {
	return "the server wants a login, or has no such repository"
}

// Remote is a repository on a server. It is not safe for concurrent use.
type Remote struct {
	URL string
	// Header may hold a login for the repository.
	Header http.Header
	// Do sends a request, as [fetch.Client.Do] does.
	Do func(context.Context, fetch.Request) (*fetch.Response, error)
	// Private is set once a request has been answered that had a login.
	Private bool
}

// advertisement is a server's first answer, read as far as its capabilities.
type advertisement struct {
	// base is the repository's address after redirects.
	base         string
	version2     bool
	capabilities []string
	// firstRef and rest hold the refs, which only version 0 advertises.
	firstRef string
	rest     *pktline.Reader
	body     io.Closer
}

// Check reports whether the repository can be read.
func (r *Remote) Check(ctx context.Context) error {
	server, err := r.discover(ctx)
	if err != nil {
		return err
	}
	return server.body.Close()
}

func (r *Remote) discover(ctx context.Context) (*advertisement, error) {
	resp, err := r.send(ctx, fetch.Request{URL: r.URL + "/info/refs?service=" + Service}, true)
	if err != nil {
		return nil, err
	}
	address := *resp.Request.URL
	address.RawQuery = ""
	server := &advertisement{
		base: strings.TrimSuffix(address.String(), "/info/refs"),
		rest: pktline.NewReader(resp.Body),
		body: resp.Body,
	}
	if err := server.readCapabilities(resp.Header.Get("Content-Type")); err != nil {
		resp.Body.Close()
		return nil, err
	}
	return server, nil
}

func (a *advertisement) readCapabilities(contentType string) error {
	mediaType, _, _ := mime.ParseMediaType(contentType)
	if mediaType != AdvertisementType {
		return ErrUnsupported
	}
	line, err := a.firstLine()
	if err != nil {
		return err
	}
	a.version2 = line == "version 2"
	if a.version2 {
		err = a.rest.Section(func(capability string) error {
			a.capabilities = append(a.capabilities, capability)
			return nil
		})
	} else {
		ref, capabilities, _ := strings.Cut(line, "\x00")
		a.firstRef = ref
		a.capabilities = strings.Fields(capabilities)
	}
	if slices.Contains(a.capabilities, "object-format=sha256") {
		return ErrUnsupported
	}
	return err
}

// firstLine skips the service's name, which version 2 need not send.
func (a *advertisement) firstLine() (string, error) {
	line, err := a.rest.Line()
	if err != nil {
		return "", err
	}
	if !strings.HasPrefix(line, "# service=") {
		return line, nil
	}
	if err := a.rest.SkipPast(""); err != nil {
		return "", err
	}
	return a.rest.Line()
}

// send returns only a successful response.
func (r *Remote) send(ctx context.Context, request fetch.Request, version2 bool) (*fetch.Response, error) {
	request.Header = http.Header{}
	if origin(request.URL) == origin(r.URL) {
		maps.Copy(request.Header, r.Header)
	}
	for _, name := range []string{"Accept", "Content-Encoding", "Content-Type", "Git-Protocol"} {
		request.Header.Del(name)
	}
	// Some hosts speak the smart protocol only to this prefix.
	request.Header.Set("User-Agent", "git/kreg")
	if request.Method == http.MethodPost {
		request.Header.Set("Content-Type", requestType)
		request.Header.Set("Accept", ResultType)
	}
	if version2 {
		request.Header.Set("Git-Protocol", "version=2")
	}

	resp, err := r.Do(ctx, request)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode == http.StatusUnauthorized {
		resp.Body.Close()
		return nil, &LoginError{Challenges: resp.Header.Values("WWW-Authenticate")}
	}
	if err := resp.Err(); err != nil {
		resp.Body.Close()
		return nil, err
	}
	r.Private = r.Private || resp.Private
	return resp, nil
}

func origin(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return address
	}
	return u.Scheme + "://" + fetch.Host(u)
}

// post sends the message that write makes, and returns the answer.
func (r *Remote) post(ctx context.Context, server *advertisement, write func(*pktline.Writer)) (io.ReadCloser, error) {
	var message bytes.Buffer
	packets := pktline.NewWriter(&message)
	write(packets)
	if err := packets.Close(); err != nil {
		return nil, err
	}
	request := fetch.Request{Method: http.MethodPost, URL: server.base + "/" + Service, Body: message.Bytes()}
	resp, err := r.send(ctx, request, server.version2)
	if err != nil {
		return nil, err
	}
	return resp.Body, nil
}

// List returns the refs that start with one of prefixes, or all if there are none.
func (r *Remote) List(ctx context.Context, prefixes []string) ([]Ref, error) {
	server, err := r.discover(ctx)
	if err != nil {
		return nil, err
	}
	defer server.body.Close()
	refs, err := r.refs(ctx, server, prefixes)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(refs, func(ref Ref) bool { return !ref.Matches(prefixes) }), nil
}

func (r *Remote) refs(ctx context.Context, server *advertisement, prefixes []string) ([]Ref, error) {
	if !server.version2 {
		return server.refs()
	}
	answer, err := r.post(ctx, server, func(w *pktline.Writer) {
		w.Line("command=ls-refs")
		w.Delimiter()
		w.Line("peel")
		w.Line("symrefs")
		for _, prefix := range prefixes {
			w.Line("ref-prefix", prefix)
		}
		w.Flush()
	})
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	return readRefs(pktline.NewReader(answer))
}

// refs reads the rest of an advertisement of version 0.
func (a *advertisement) refs() ([]Ref, error) {
	empty := a.firstRef == "" || strings.HasPrefix(a.firstRef, plumbing.ZeroHash.String())
	if empty {
		return nil, nil
	}
	first, err := parseRef(a.firstRef)
	if err != nil {
		return nil, err
	}
	for _, capability := range a.capabilities {
		if target, ok := strings.CutPrefix(capability, "symref="+first.Name+":"); ok {
			first.Target = target
		}
	}
	refs := []Ref{first}
	err = a.rest.Section(func(line string) error {
		if strings.HasPrefix(line, "shallow ") {
			return nil
		}
		ref, err := parseRef(line)
		if err != nil {
			return err
		}
		last := &refs[len(refs)-1]
		if ref.Name == last.Name+"^{}" {
			last.Tag = last.Commit
			last.Commit = ref.Commit
			return nil
		}
		refs = append(refs, ref)
		return checkCount(refs)
	})
	return refs, err
}

// copyPack writes to w a pack of wants, their history to depth, and the
// annotated tags that point into it.
func (r *Remote) copyPack(ctx context.Context, w io.Writer, wants []string, depth int) error {
	server, err := r.discover(ctx)
	if err != nil {
		return err
	}
	server.body.Close()

	write := server.requestVersion0
	lastLine := "NAK"
	if server.version2 {
		write = requestVersion2
		lastLine = "packfile"
	}
	answer, err := r.post(ctx, server, func(w *pktline.Writer) { write(w, wants, depth) })
	if err != nil {
		return err
	}
	defer answer.Close()
	packets := pktline.NewReader(answer)
	if err := packets.SkipPast(lastLine); err != nil {
		return err
	}
	return packets.CopyBand(w)
}

func requestVersion2(w *pktline.Writer, wants []string, depth int) {
	w.Line("command=fetch")
	w.Delimiter()
	w.Line("ofs-delta")
	w.Line("include-tag")
	w.Line("no-progress")
	writeWants(w, wants, depth)
	w.Line("done")
	w.Flush()
}

func (a *advertisement) requestVersion0(w *pktline.Writer, wants []string, depth int) {
	first := []string{"want", wants[0], "side-band-64k"}
	for _, capability := range []string{"ofs-delta", "include-tag", "no-progress", "shallow"} {
		if slices.Contains(a.capabilities, capability) {
			first = append(first, capability)
		}
	}
	w.Line(first...)
	writeWants(w, wants[1:], depth)
	w.Flush()
	w.Line("done")
}

func writeWants(w *pktline.Writer, wants []string, depth int) {
	for _, want := range wants {
		w.Line("want", want)
	}
	if depth > 0 {
		w.Line("deepen", strconv.Itoa(depth))
	}
}

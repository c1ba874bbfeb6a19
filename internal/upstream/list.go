package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/image"
)

// Limits on all the pages of one list.
const (
	maxListBytes = 64 << 20
	maxListPages = 2000
)

var nextLink = regexp.MustCompile(`<([^>]*)>[^<]*;\s*rel="?next\b`)

// Tags lists all tags, in the registry's order. It returns the whole list or an
// error.
func (r *Repository) Tags(ctx context.Context) ([]string, error) {
	req, err := r.request(http.MethodGet, "tags", "list")
	if err != nil {
		return nil, err
	}
	pages, err := fetchPages[tagPage](ctx, r.endpoint, req)
	if err != nil {
		return nil, err
	}
	var tags []string
	for _, page := range pages {
		if len(page.Errors) > 0 {
			return nil, fmt.Errorf("GET %s: the list holds an error in place of tags", redact(req.url))
		}
		tags = append(tags, page.Tags...)
	}
	return tags, nil
}

type tagPage struct {
	Tags []string
	// Errors come with a 200 from a proxy that has sent its status too early.
	Errors []json.RawMessage
}

// Referrers lists the manifests whose subject is d. From a registry without the
// referrers API it reads the tag that stands in for it.
func (r *Repository) Referrers(ctx context.Context, d digest.Digest) ([]v1.Descriptor, error) {
	if err := d.Validate(); err != nil {
		return nil, fmt.Errorf("%q: %w", d, err)
	}
	req, err := r.request(http.MethodGet, "referrers", d.String())
	if err != nil {
		return nil, err
	}
	req.header.Set("Accept", string(types.OCIImageIndex))
	pages, err := fetchPages[v1.IndexManifest](ctx, r.endpoint, req)
	if lacksAPI(err) {
		return r.referrersByTag(ctx, d)
	}
	if err != nil {
		return nil, err
	}
	var referrers []v1.Descriptor
	for _, page := range pages {
		referrers = append(referrers, page.Manifests...)
	}
	return referrers, nil
}

func (r *Repository) referrersByTag(ctx context.Context, d digest.Digest) ([]v1.Descriptor, error) {
	tag := fmt.Sprintf("%s-%.64s", d.Algorithm(), d.Encoded())
	m, err := r.Manifest(ctx, tag)
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	index, err := image.ParseAs(m.Body, tag)
	if err != nil {
		return nil, err
	}
	return index.Manifests, nil
}

func lacksAPI(err error) bool {
	return hasStatus(err, http.StatusNotFound, http.StatusBadRequest,
		http.StatusMethodNotAllowed, http.StatusNotAcceptable, http.StatusNotImplemented)
}

// fetchPages reads every page of a list. It follows Link headers as they are
// given, since registries differ in their parameters.
func fetchPages[Page any](ctx context.Context, e *endpoint, req request) ([]Page, error) {
	var pages []Page
	seen := map[string]bool{}
	size := 0
	for req.url != nil {
		if seen[req.url.String()] || len(pages) >= maxListPages || size >= maxListBytes {
			return nil, fmt.Errorf("GET %s: the list has not ended after %d pages", redact(req.url), len(pages))
		}
		seen[req.url.String()] = true
		doc, err := e.fetch(ctx, req, maxListBytes/2)
		if err != nil {
			return nil, pageError(len(pages)+1, err)
		}
		var page Page
		if err := json.Unmarshal(doc.body, &page); err != nil {
			return nil, fmt.Errorf("GET %s: the answer is not a list: %w", redact(req.url), err)
		}
		pages = append(pages, page)
		size += len(doc.body)
		req.url, err = doc.nextPage()
		if err != nil {
			return nil, err
		}
	}
	return pages, nil
}

// pageError keeps the refusal of a later page from reading as "there is no such
// list", which callers take for an empty one.
func pageError(page int, err error) error {
	if page == 1 {
		return err
	}
	if lacksAPI(err) || errors.Is(err, ErrDenied) {
		err = errors.New(err.Error())
	}
	return fmt.Errorf("the list broke off at page %d: %w", page, err)
}

// nextPage returns nil for the last page.
func (d document) nextPage() (*url.URL, error) {
	links := strings.Join(d.header.Values("Link"), ",")
	link := nextLink.FindStringSubmatch(links)
	if link == nil {
		return nil, nil
	}
	next, err := d.url.Parse(link[1])
	if err != nil {
		return nil, fmt.Errorf("GET %s: the link to the next page is malformed", redact(d.url))
	}
	return next, nil
}

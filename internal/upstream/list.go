package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"
)

// Limits on all the pages of one list.
const (
	maxListBytes = 64 << 20
	maxListPages = 2000
)

var nextLink = regexp.MustCompile(`<([^>]*)>[^<]*;\s*rel="?next\b`)

// Tags lists all tags, in the registry's order.
func (r *Repository) Tags(ctx context.Context) ([]string, error) {
	req, err := r.request(http.MethodGet, "tags", "list")
	if err != nil {
		return nil, err
	}
	var tags []string
	err = r.eachPage(ctx, req, func(body []byte) error {
		var page struct{ Tags []string }
		err := json.Unmarshal(body, &page)
		tags = append(tags, page.Tags...)
		return err
	})
	if err != nil {
		return nil, err
	}
	return tags, nil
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
	var referrers []v1.Descriptor
	add := func(body []byte) error {
		var index v1.IndexManifest
		err := json.Unmarshal(body, &index)
		referrers = append(referrers, index.Manifests...)
		return err
	}
	err = r.eachPage(ctx, req, add)
	if !lacksAPI(err) {
		return referrers, err
	}
	m, err := r.Manifest(ctx, fmt.Sprintf("%s-%.64s", d.Algorithm(), d.Encoded()))
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	}
	if err == nil {
		err = add(m.Body)
	}
	return referrers, err
}

func lacksAPI(err error) bool {
	e, ok := errors.AsType[*StatusError](err)
	return ok && (e.Status == http.StatusNotFound || e.Status == http.StatusBadRequest ||
		e.Status == http.StatusMethodNotAllowed || e.Status == http.StatusNotAcceptable || e.Status == http.StatusNotImplemented)
}

// eachPage follows Link headers as they are given, since registries differ in
// their parameters.
func (r *Repository) eachPage(ctx context.Context, req request, read func(body []byte) error) error {
	seen := map[string]bool{}
	for total := 0; !seen[req.url.String()] && len(seen) < maxListPages && total < maxListBytes; {
		seen[req.url.String()] = true
		doc, err := r.endpoint.fetch(ctx, req, maxListBytes/2)
		if err != nil {
			return err
		}
		total += len(doc.body)
		if err := read(doc.body); err != nil {
			return fmt.Errorf("GET %s: the answer is not a list: %w", redact(req.url), err)
		}
		link := nextLink.FindStringSubmatch(strings.Join(doc.header.Values("Link"), ","))
		if link == nil {
			return nil
		}
		if req.url, err = doc.url.Parse(link[1]); err != nil {
			return fmt.Errorf("GET %s: the link to the next page is malformed", redact(doc.url))
		}
	}
	return fmt.Errorf("GET %s: the list has not ended after %d pages", redact(req.url), len(seen))
}

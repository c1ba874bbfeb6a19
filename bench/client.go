package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"
)

// largeBuffer keeps the client from being the limit of a large pull.
const largeBuffer = 1 << 20

// client sends the requests of docker push, with no library in between.
type client struct {
	ctx       context.Context
	addr      string
	transport *http.Transport
}

func newClient(ctx context.Context, addr string) client {
	transport := &http.Transport{MaxIdleConnsPerHost: 16, DisableCompression: true}
	return client{ctx: ctx, addr: addr, transport: transport}
}

type reply struct {
	location  *url.URL
	size      int64
	firstByte time.Duration
}

// do sends a request, discards the body of the answer and checks its status.
func (c client) do(method, path string, body io.Reader, size int64, want int) (reply, error) {
	req, err := http.NewRequestWithContext(c.ctx, method, "http://"+c.addr+path, body)
	if err != nil {
		return reply{}, err
	}
	req.ContentLength = size
	req.Header.Set("Accept", v1.MediaTypeImageManifest)
	req.Header.Set("Content-Type", "application/octet-stream")
	if method == http.MethodPut && size > 0 {
		req.Header.Set("Content-Type", v1.MediaTypeImageManifest)
	}
	began := time.Now()
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return reply{}, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != want {
		text, _ := io.ReadAll(io.LimitReader(resp.Body, 500))
		return reply{}, fmt.Errorf("%s %s: %s: %s", method, path, resp.Status, text)
	}
	return readReply(resp, began)
}

func readReply(resp *http.Response, began time.Time) (reply, error) {
	var r reply
	r.location, _ = resp.Location()
	r.size, _ = io.CopyN(io.Discard, resp.Body, 1)
	r.firstByte = time.Since(began)
	if r.size == 0 && resp.ContentLength <= largeBuffer {
		return r, nil
	}
	var buf []byte
	if resp.ContentLength > largeBuffer {
		buf = make([]byte, largeBuffer)
	}
	// Without its ReadFrom, io.Discard does not read through a small buffer of its own.
	discard := struct{ io.Writer }{io.Discard}
	rest, err := io.CopyBuffer(discard, resp.Body, buf)
	r.size += rest
	return r, err
}

// blob is random content: a block that is repeated up to size.
type blob struct {
	block  []byte
	size   int64
	digest digest.Digest
}

func newBlob(size int64) blob {
	b := blob{block: make([]byte, min(size, 1<<20)), size: size}
	rand.Read(b.block)
	b.digest, _ = digest.FromReader(b.reader())
	return b
}

func (b blob) reader() io.Reader {
	var blocks []io.Reader
	for left := b.size; left > 0; left -= int64(len(b.block)) {
		size := min(left, int64(len(b.block)))
		blocks = append(blocks, bytes.NewReader(b.block[:size]))
	}
	if len(blocks) == 1 {
		return blocks[0]
	}
	return io.MultiReader(blocks...)
}

// path is where a registry serves b.
func (b blob) path(repo string) string { return "/v2/" + repo + "/blobs/" + b.digest.String() }

func (c client) pushBlob(repo string, b blob) error {
	if _, err := c.do(http.MethodHead, b.path(repo), nil, 0, http.StatusNotFound); err != nil {
		return err
	}
	r, err := c.do(http.MethodPost, "/v2/"+repo+"/blobs/uploads/", nil, 0, http.StatusAccepted)
	if err != nil {
		return err
	}
	r, err = c.do(http.MethodPatch, r.location.RequestURI(), b.reader(), b.size, http.StatusAccepted)
	if err != nil {
		return err
	}
	query := r.location.Query()
	query.Set("digest", b.digest.String())
	_, err = c.do(http.MethodPut, r.location.Path+"?"+query.Encode(), nil, 0, http.StatusCreated)
	return err
}

// image is a config followed by its layers.
type image []blob

func newImage(sizes ...int64) (blobs image) {
	for _, size := range sizes {
		blobs = append(blobs, newBlob(size))
	}
	return blobs
}

func newSmallImage() image { return newImage(1<<10, 16<<10, 64<<10) }

func (c client) pushImage(repo, tag string, blobs image) error {
	var descriptors []v1.Descriptor
	for _, b := range blobs {
		if err := c.pushBlob(repo, b); err != nil {
			return err
		}
		layer := v1.Descriptor{MediaType: v1.MediaTypeImageLayerGzip, Digest: b.digest, Size: b.size}
		descriptors = append(descriptors, layer)
	}
	descriptors[0].MediaType = v1.MediaTypeImageConfig
	body, err := json.Marshal(v1.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2},
		MediaType: v1.MediaTypeImageManifest,
		Config:    descriptors[0],
		Layers:    descriptors[1:],
	})
	if err != nil {
		return err
	}
	path := "/v2/" + repo + "/manifests/" + tag
	_, err = c.do(http.MethodPut, path, bytes.NewReader(body), int64(len(body)), http.StatusCreated)
	return err
}

func (c client) pullBlob(path string, b blob) (reply, error) {
	r, err := c.do(http.MethodGet, path, nil, 0, http.StatusOK)
	if err != nil {
		return reply{}, err
	}
	if r.size != b.size {
		return reply{}, fmt.Errorf("GET %s gave %d bytes of %d", path, r.size, b.size)
	}
	return r, nil
}

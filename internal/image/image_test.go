package image

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func TestParse(t *testing.T) {
	blob := `{"digest":"sha256:` + strings.Repeat("a", 64) + `"}`
	for raw, want := range map[string]types.MediaType{
		`{"schemaVersion":2,"config":` + blob + `}`:                       types.OCIManifestSchema1,
		`{"schemaVersion":2,"manifests":[]}`:                              types.OCIImageIndex,
		`{"schemaVersion":2,"config":{"digest":""},"manifests":[]}`:       types.OCIImageIndex,
		`{"schemaVersion":2,"mediaType":"x/own","layers":[` + blob + `]}`: "x/own",
	} {
		m := expect.Must(Parse([]byte(raw), digest.SHA512))
		expect.Equal(t, "the type of "+raw, m.MediaType, want)
		expect.Equal(t, "its digest", m.Digest.String(), digest.SHA512.FromString(raw).String())
		expect.Equal(t, "its blobs", len(m.Blobs()), strings.Count(raw, blob))
	}
	for raw, want := range map[string]string{
		`<html>`:                            "invalid character",
		`{}`:                                "schemaVersion is 0",
		`{"schemaVersion":1}`:               "schema 1",
		`{"schemaVersion":2,"layers":[{}]}`: "no digest",
		`{"schemaVersion":2,"subject":{}}`:  "no digest",
		`{"schemaVersion":2,"config":{"digest":"md5:00"}}`:        "md5",
		`{"schemaVersion":2,"manifests":[{"digest":"sha256:0"}]}`: "hex digits",
	} {
		_, err := Parse([]byte(raw), digest.Canonical)
		expect.Error(t, err, ErrInvalidManifest.Error(), want)
	}
	_, err := ParseAs([]byte(`{"schemaVersion":2}`), digest.FromString("other").String())
	expect.Error(t, err, "corrupt")
}

func single(platform string) *Manifest {
	m := expect.Must(New(BlobOf(types.OCIConfigJSON, []byte(platform)), []Blob{BlobOf(types.OCILayer, []byte("shared"))}))
	m.Platform = expect.Must(v1.ParsePlatform(platform))
	return m
}

func TestAPartialIndexIsReadButIsNotWhole(t *testing.T) {
	index := expect.Must(Index(single("linux/amd64"), single("linux/arm64")))
	index.Children = index.Children[:1]
	var repository Collection
	repository.Add(index, "1")

	m := expect.Must(Read(t.Context(), &repository, "1"))
	expect.Equal(t, "absent", m.AbsentPlatforms(), []string{"linux/arm64"})
	for platform, want := range map[string]error{"linux/amd64": nil, "linux/arm64": ErrNotFound, "all": ErrNotFound, "linux/s390x": ErrNoPlatform} {
		_, err := ReadPlatforms(t.Context(), &repository, "1", expect.Must(ParsePlatforms([]string{platform})))
		if !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", platform, err, want)
		}
	}
}

// recorder is a Destination that notes what it is given.
type recorder struct {
	mu     sync.Mutex
	writes []string
}

func (r *recorder) PutBlob(ctx context.Context, blob Blob) error {
	if _, err := blob.Bytes(ctx); err != nil {
		return errors.New("the upload broke off")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.writes = append(r.writes, "blob")
	return nil
}

func (r *recorder) PutManifest(_ context.Context, reference string, _ *Manifest) error {
	r.writes = append(r.writes, reference)
	return nil
}

func TestCopyWritesEachBlobOnceAndTheTagLast(t *testing.T) {
	amd64, arm64 := single("linux/amd64"), single("linux/arm64")
	to := &recorder{}
	expect.OK(t, Copy(t.Context(), expect.Must(Index(amd64, arm64)), to, "1", nil))
	expect.Equal(t, "writes", to.writes, []string{"blob", "blob", "blob", amd64.Digest.String(), arm64.Digest.String(), "1"})
}

func TestCopyBlamesTheSourceAndNamesNothing(t *testing.T) {
	cause := errors.New("connection reset")
	m := single("linux/amd64")
	m.Layers[0].Open = func(context.Context) (io.ReadCloser, error) { return io.NopCloser(iotest.ErrReader(cause)), nil }
	to := &recorder{}
	if err := Copy(t.Context(), m, to, "1", nil); !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
	expect.Equal(t, "writes", to.writes, []string{"blob"})
}

func TestReferrersOfReferrersAndOfPlatformsAreRead(t *testing.T) {
	index := expect.Must(Index(single("linux/amd64")))
	sbom := expect.Must(About(index.Children[0], "sbom", nil))
	signature := expect.Must(About(sbom, "signature", nil))
	var repository Collection
	for _, m := range []*Manifest{index, sbom, signature, expect.Must(About(single("linux/arm64"), "unrelated", nil))} {
		repository.Add(m)
	}
	var got []string
	for _, m := range expect.Must(ReadReferrers(t.Context(), &repository, index)) {
		got = append(got, m.ArtifactType)
	}
	expect.Equal(t, "referrers", got, []string{"sbom", "signature"})
}

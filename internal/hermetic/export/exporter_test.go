package export

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/base/progress"
	"github.com/kreg-dev/kreg/internal/hermetic/pull"
	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/inprocess"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

// online returns an exporter of a kreg whose quay.io is a mock.
func online(t *testing.T) (Exporter, *mockregistry.Server) {
	quay := mockregistry.Start(t, mockregistry.Options{})
	kreg := inprocess.Start(t, map[string]string{"quay.io": quay.URL})
	return Exporter{
		Puller:    &pull.Puller{Resolver: kreg.Resolver(t)},
		Platforms: func(context.Context) image.Platforms { return nil },
		Progress:  func() *progress.Display { return nil },
	}, quay
}

// carried exports names, and returns a new kreg that has imported them.
func carried(t *testing.T, e Exporter, names ...string) *client.Client {
	t.Helper()
	var out bytes.Buffer
	expect.Must(e.Export(t.Context(), Options{Names: names, Path: "-", Stdout: &out}))
	to := emptyKreg(t)
	expect.Must(Import(t.Context(), to, &out))
	return to
}

func TestSHA512IsKept(t *testing.T) {
	e, _ := online(t)
	c := e.Puller.Kreg
	bySHA512 := func(blob image.Blob) image.Blob {
		data := expect.Must(blob.Bytes(t.Context()))
		blob.Digest = expect.Must(v1.NewHash(digest.SHA512.FromBytes(data).String()))
		return blob
	}
	m := expect.Must(image.New(bySHA512(image.BlobOf("x/config", []byte("{}"))), []image.Blob{bySHA512(image.BlobOf("x/layer", []byte("data")))}))
	m.Digest = bySHA512(m.AsBlob()).Digest
	byDigest := imageref.Ref{Repository: "untagged", Digest: m.Digest.String()}
	tagged := imageref.Ref{Repository: "tagged", Tag: "1"}
	expect.OK(t, c.Store(t.Context(), m, nil, byDigest, tagged))

	to := carried(t, e)
	for _, ref := range []imageref.Ref{byDigest, tagged} {
		got := expect.Must(image.Read(t.Context(), to.Stored(ref.Repository), ref.Identifier()))
		expect.Equal(t, "the digest of "+ref.Repository, got.Digest, m.Digest)
		expect.Equal(t, "its layer", string(expect.Must(got.Layers[0].Bytes(t.Context()))), "data")
	}
}

func TestANamedImageTakesItsSignaturesAlong(t *testing.T) {
	e, quay := online(t)
	app := quay.Image("t/app:1")
	hash := expect.Must(app.Digest())
	cosignTag := "sha256-" + hash.Hex + ".sig"
	quay.Image("t/app:" + cosignTag)
	quay.Image("t/app:unrelated")
	referrer := mutate.Subject(expect.Must(random.Image(16, 1)), *expect.Must(partial.Descriptor(app))).(v1.Image)
	expect.OK(t, quay.Put("t/app:referrer", referrer))
	for _, tag := range []string{"1", cosignTag, "unrelated"} {
		expect.Must(e.Puller.One(t.Context(), imageref.Ref{Repository: "quay.io/t/app", Tag: tag}))
	}

	to := carried(t, e, "quay.io/t/app:1").Stored("quay.io/t/app")
	expect.Equal(t, "tags", expect.Must(to.Tags(t.Context())), []string{"1", cosignTag})
	referrers := expect.Must(image.ReadReferrers(t.Context(), to, expect.Must(image.Read(t.Context(), to, "1"))))
	if len(referrers) != 1 || referrers[0].Digest != expect.Must(referrer.Digest()) {
		t.Errorf("referrers: %v", referrers)
	}
}

func TestAnotherJobsDownloadIsNotWaitedFor(t *testing.T) {
	e, quay := online(t)
	c := e.Puller.Kreg
	push(t, c, "mine:1", expect.Must(random.Image(64, 1)))
	layer := expect.Must(quay.Image("t/slow:1").Manifest()).Layers[0]
	release := make(chan struct{})
	defer close(release)
	quay.Fail(mockregistry.Fault{Method: http.MethodGet, Path: layer.Digest.Hex, StallAfter: 10, Release: release})
	stalled := expect.Must(c.Through("quay.io/t/slow").Blob(t.Context(), layer))
	defer stalled.Close()

	expect.Must(e.Export(t.Context(), Options{Names: []string{c.Home().Host() + "/mine:1"}, Path: "-", Stdout: io.Discard}))
	if expect.Must(c.Status(t.Context())).Filling == 0 {
		t.Error("the export outlasted the download")
	}
}

func TestImportLeavesACachedTagThatIsRight(t *testing.T) {
	archive := exported(t, filled(t), "quay.io/t/multi:1")
	writes := 0
	c := emptyKreg(t).With(client.Session{BeforeMove: func(tags ...imageref.Ref) {
		writes += len(tags)
	}})
	for range 2 {
		expect.Must(Import(t.Context(), c, bytes.NewReader(archive)))
	}
	expect.Equal(t, "tags written", writes, 1)
}

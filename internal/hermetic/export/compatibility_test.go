package export

import (
	"bytes"
	"io"
	"os"
	"testing"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/archive"
	"github.com/kreg-dev/kreg/internal/testing/expect"
)

// The fixture was written by kreg 0010f92 and then compressed. It holds an image
// with Docker's media types and its referrer, a stand-in that hides a cached
// image, and one platform of a cached index.
func TestReleasedExportOpensAndIsWrittenTheSame(t *testing.T) {
	compressed := expect.Must(os.ReadFile("testdata/version1.tar.gz"))
	c := emptyKreg(t)
	expect.Must(Import(t.Context(), c, bytes.NewReader(compressed)))

	want := []api.Name{
		{Name: "app:1", Digest: "sha256:1c3a7d3320484c97a843a85fc733075d325361ef1c19b464bf4cbf161219e63b", Origin: api.Pushed},
		{Name: "quay.io/t/app:1", Digest: "sha256:89676f5ea1591feba5cae7b1675456a643c9ed9c988f9c9bbee7f69cc5c47588", Origin: api.StandIn},
		{Name: "quay.io/t/app:1", Digest: "sha256:7526ee72711ce2ab820c4f45bc8c6c77b5a742b0b5b7c1b46eb4a080adcf8fb6", Origin: api.Cached},
		{Name: "quay.io/t/multi:1", Digest: "sha256:abcd1940bc535d4709fdb22fba25d37116a29611108e23239b7adaf673112df1", Origin: api.Cached},
	}
	expect.Equal(t, "the images", stored(t, c), want)
	expect.Equal(t, "referrers", len(expect.Must(c.Stored("app").Referrers(t.Context(), want[0].Digest))), 1)
	index := expect.Must(image.Read(t.Context(), c.Stored("quay.io/t/multi"), "1"))
	expect.Equal(t, "absent platforms", index.AbsentPlatforms(), []string{"linux/arm64"})

	released := expect.Must(io.ReadAll(expect.Must(archive.Decompress(bytes.NewReader(compressed)))))
	if !bytes.Equal(exported(t, c), released) {
		t.Error("the same content now gives other bytes")
	}
}

// Package export owns the archive in which images and files travel between kregs: a
// tar of an OCI layout that other tools can read.
//
// Its files come in the order in which a stream can use them: oci-layout,
// index.json, each manifest before its children, the blobs, and kreg.sum. That
// last file covers what digests do not: the names in index.json, and which
// platforms were left out on purpose.
package export

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

const (
	// version is the newest version of the format that this kreg reads.
	version = 2
	// imagesVersion is that of an archive with no files, which older releases read.
	imagesVersion = 1
)

const (
	layoutFile = "oci-layout"
	indexFile  = "index.json"
	sumFile    = "kreg.sum"
	blobFolder = "blobs/"
)

// Annotations of index.json and of its entries.
const (
	versionKey = "dev.kreg.export.version"
	nameKey    = "dev.kreg.name"
	originKey  = "dev.kreg.origin"
	roleKey    = "dev.kreg.role"
	// The names by which skopeo and containerd know an entry.
	ociNameKey        = "org.opencontainers.image.ref.name"
	containerdNameKey = "io.containerd.image.name"
)

// Image is one name in an archive.
type Image struct {
	// Ref has a digest.
	Ref    imageref.Ref
	Origin api.Origin
	// Item is set if this is the artifact that holds a file, a chart, a git bundle or a Go module.
	Item api.Item

	role role
}

// role is why an entry that is not one of the user's names is in index.json.
type role string

const (
	named role = ""
	// referrer is a signature or the like, about another entry.
	referrer role = "referrer"
	// twin repeats the entry before it for older readers; see withTwins.
	twin role = "twin"
	// fileEntry is an [artifact.Entry].
	fileEntry role = "file"
)

// Name returns the image as the daemon and JSON output spell it.
func (i Image) Name() api.Name {
	return api.Name{Name: i.Ref.WithDigest("").String(), Digest: i.Ref.Digest, Origin: i.Origin}
}

func (i Image) isCopy() bool { return i.Origin == api.Pinned || i.Origin == api.Cached }

// blobFile returns the name in the archive of what has this digest.
func blobFile(digest string) string { return blobFolder + strings.Replace(digest, ":", "/", 1) }

// checksum is the content of sumFile.
func checksum(index []byte, blobFiles []string) string {
	sum := sha256.New()
	sum.Write(index)
	for _, name := range slices.Sorted(slices.Values(blobFiles)) {
		fmt.Fprintln(sum, name)
	}
	return fmt.Sprintf("sha256:%x\n", sum.Sum(nil))
}

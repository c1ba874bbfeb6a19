package export

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

var errForeign = errors.New("it was not made by kreg export; for the archives of docker, podman and skopeo, use kreg load")

func damaged(err error) error {
	return fmt.Errorf("it is truncated or corrupt (%w), so no name was changed; export or download it again", err)
}

// Import stores the images of an archive, which may be compressed. Blobs go to
// kreg as they are read. Names change last and together, once all is verified.
func Import(ctx context.Context, c *client.Client, r io.Reader) ([]Image, error) {
	in := newIntake(c)
	defer in.close()
	if err := in.read(ctx, r); err != nil {
		return nil, err
	}
	var entries []entry
	for _, img := range in.images {
		if img.role == twin {
			continue
		}
		m, err := image.Read(ctx, in, img.Ref.Digest)
		if err != nil {
			return nil, damaged(err)
		}
		entries = append(entries, entry{img, m})
	}
	var images []Image
	var names []api.Name
	for _, e := range entries {
		if err := store(ctx, c, e); err != nil {
			return nil, fmt.Errorf("storing %s: %w", e.Ref, err)
		}
		if e.role != named {
			continue
		}
		images = append(images, e.Image)
		name := e.Name()
		if e.isCopy() {
			// Pins come from kreg.lock alone. Without one, the tag still works offline.
			name.Origin = api.Cached
		}
		sameTag := func(other api.Name) bool { return other.Name == name.Name && other.Origin == name.Origin }
		if e.Ref.Tag != "" && !slices.ContainsFunc(names, sameTag) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return images, nil
	}
	return images, c.SetNames(ctx, names)
}

func store(ctx context.Context, c *client.Client, e entry) error {
	byDigest := imageref.Ref{Repository: e.Ref.Repository, Digest: e.Ref.Digest}
	if e.isCopy() {
		return image.Copy(ctx, e.manifest, c.Cache(e.Ref.Repository), e.Ref.Digest, nil)
	}
	return c.Store(ctx, e.manifest, nil, byDigest)
}

func parseIndex(data []byte) ([]Image, error) {
	index, err := v1.ParseIndexManifest(bytes.NewReader(data))
	if err != nil {
		return nil, damaged(fmt.Errorf("%s: %w", indexFile, err))
	}
	switch n, _ := strconv.Atoi(index.Annotations[versionKey]); {
	case n < 1:
		return nil, errForeign
	case n > version:
		return nil, fmt.Errorf("it is an export of version %d, and this kreg reads up to %d; install a newer kreg", n, version)
	}
	var images []Image
	for _, d := range index.Manifests {
		ref, err := imageref.FromString(d.Annotations[nameKey])
		if err != nil {
			return nil, damaged(err)
		}
		origin := api.Origin(d.Annotations[originKey])
		if !slices.Contains([]api.Origin{api.Pushed, api.StandIn, api.Pinned, api.Cached}, origin) {
			return nil, damaged(fmt.Errorf("%s has the origin %q", ref, origin))
		}
		images = append(images, Image{Ref: ref.WithDigest(d.Digest.String()), Origin: origin, role: role(d.Annotations[roleKey])})
	}
	return images, nil
}

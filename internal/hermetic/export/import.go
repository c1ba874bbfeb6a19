package export

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

var errForeign = errors.New("it was not made by kreg export; " +
	"for the archives of docker, podman and skopeo, use kreg load")

func damaged(err error) error {
	return fmt.Errorf("it is truncated or corrupt (%w), so no name was changed; export or download it again", err)
}

// Import stores the images and files of an archive, which may be compressed. Blobs go to
// kreg as they are read. Names change last and together, once all is verified.
func Import(ctx context.Context, c *client.Client, r io.Reader) ([]Image, error) {
	return importOnly(ctx, c, r, nil)
}

// importOnly is Import for the images that only chooses, or for all if that is nil.
func importOnly(ctx context.Context, c *client.Client, r io.Reader, only func(Image) bool) ([]Image, error) {
	in := newIntake(c)
	in.only = only
	defer in.close()
	if err := in.read(ctx, r); err != nil {
		return nil, err
	}
	entries, err := in.entries(ctx)
	if err != nil {
		return nil, err
	}
	var images []Image
	for _, e := range entries {
		if err := image.Copy(ctx, e.manifest, e.destination(c), e.Ref.Digest, nil); err != nil {
			return nil, fmt.Errorf("storing %s: %w", e.Ref, err)
		}
		if e.role == named {
			images = append(images, e.Image)
		}
		if e.role == fileEntry {
			imported, err := importFile(ctx, c, e)
			if err != nil {
				return nil, fmt.Errorf("storing %s: %w", e.Ref, err)
			}
			images = append(images, imported)
		}
	}
	if err := setTags(ctx, c, images); err != nil {
		return nil, err
	}
	return images, nil
}

// destination returns the repository that keeps the image's origin.
func (i Image) destination(c *client.Client) image.Destination {
	if i.isCopy() {
		return c.Cache(i.Ref.Repository)
	}
	return c.Push(i.Ref.Repository)
}

// setTags gives each tag the first image that has it, of each origin.
func setTags(ctx context.Context, c *client.Client, images []Image) error {
	var names []api.Name
	taken := map[api.Name]bool{}
	for _, imported := range images {
		name := imported.Name()
		if imported.isCopy() {
			// Pins come from kreg.lock alone. Without one, the tag still works offline.
			name.Origin = api.Cached
		}
		tag := api.Name{Name: name.Name, Origin: name.Origin}
		if imported.Ref.Tag != "" && !taken[tag] {
			taken[tag] = true
			names = append(names, name)
		}
	}
	stored, err := c.Images(ctx)
	if err != nil {
		return err
	}
	// Every write of a tag makes the nodes forget it.
	isCached := map[api.Name]bool{}
	for _, listed := range stored {
		if listed.Origin == api.Cached && !listed.OtherProject {
			isCached[api.Name{Name: listed.Name, Digest: listed.Digest, Origin: api.Cached}] = true
		}
	}
	names = slices.DeleteFunc(names, func(name api.Name) bool { return isCached[name] })
	if len(names) == 0 {
		return nil
	}
	return c.SetNames(ctx, names)
}

func parseIndex(data []byte) ([]Image, error) {
	index, err := image.Parse(data, digest.Canonical)
	if err != nil {
		return nil, damaged(fmt.Errorf("%s: %w", indexFile, err))
	}
	written, _ := strconv.Atoi(index.Annotations[versionKey])
	if written < 1 {
		return nil, errForeign
	}
	if written > version {
		return nil, fmt.Errorf("it is an export of version %d, and this kreg reads up to %d; install a newer kreg",
			written, version)
	}
	var images []Image
	for _, listed := range index.Manifests {
		ref, err := imageref.FromString(listed.Annotations[nameKey])
		if err != nil {
			return nil, damaged(err)
		}
		origin := api.Origin(listed.Annotations[originKey])
		if !slices.Contains([]api.Origin{api.Pushed, api.StandIn, api.Pinned, api.Cached}, origin) {
			return nil, damaged(fmt.Errorf("%s has the origin %q", ref, origin))
		}
		ref.Digest = listed.Digest.String()
		images = append(images, Image{Ref: ref, Origin: origin, role: role(listed.Annotations[roleKey])})
	}
	return images, nil
}

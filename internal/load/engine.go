package load

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/client"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kreg-dev/kreg/internal/archive"
	"github.com/kreg-dev/kreg/internal/engine"
	"github.com/kreg-dev/kreg/internal/imageref"
)

// Engine is the part of Docker's API that images are read through.
type Engine interface {
	ImageInspect(ctx context.Context, name string, opts ...client.ImageInspectOption) (image.InspectResponse, error)
	ImageSave(ctx context.Context, names []string, opts ...client.ImageSaveOption) (io.ReadCloser, error)
}

func isImageID(source string) bool {
	return regexp.MustCompile(`^(sha256:)?[0-9a-f]{12,64}$`).MatchString(source)
}

func (l *Loader) fromEngine(ctx context.Context, source string, tags []string) ([]Result, error) {
	e, err := l.Engine(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot load %s: there is no such archive, and %w", source, err)
	}
	info, err := e.ImageInspect(ctx, source)
	if engine.IsNotFound(err) {
		return nil, fmt.Errorf("the engine has no image %s; build it first, or use `kreg pull %[1]s` for one that is in a registry", source)
	} else if err != nil {
		return nil, fmt.Errorf("cannot load %s: %w", source, err)
	}
	if len(tags) == 0 {
		name, _, byDigest := strings.Cut(source, "@")
		ref, _ := l.Client.Home().ParseUntagged(name)
		if byDigest && ref.Tag == "" || isImageID(source) && strings.Contains(info.ID, source) {
			return nil, fmt.Errorf("%s has no tag; give the image a name with --tag NAME", source)
		}
		tags = []string{name}
	}
	pushed := l.pushedAs(info, tags[0])
	results, err := l.copyFromEngine(ctx, e, info, tags, pushed)
	if err != nil {
		return nil, fmt.Errorf("cannot load %s: %w", source, err)
	}
	if len(pushed) > 0 && !slices.ContainsFunc(pushed, func(ref imageref.Ref) bool { return ref.Digest == results[0].Digest }) {
		l.Log.Warnf("the digest of %s changes from %s to %s, because the engine did not keep its manifest", source, pushed[0].Digest, results[0].Digest)
		for i := range results {
			results[i].SourceDigest = pushed[0].Digest
		}
	}
	return results, nil
}

// copyFromEngine takes the cheapest way that works: an image that kreg already
// has, the engine's own files, or else all of docker save.
func (l *Loader) copyFromEngine(ctx context.Context, e Engine, info image.InspectResponse, tags []string, pushed []imageref.Ref) ([]Result, error) {
	related := slices.Clone(pushed)
	for _, tag := range tags {
		refs, err := l.Client.Home().Served(tag)
		if err != nil {
			return nil, err
		}
		related = append(related, refs...)
	}
	held := l.holdings(ctx, related)
	if id, err := v1.NewHash(info.ID); err == nil && held.byID[id] != nil {
		return l.store(ctx, archive.Image{Manifest: held.byID[id], Names: tags})
	}
	if !l.AlwaysSave {
		m, err := readOverlay(ctx, info)
		if err == nil {
			var results []Result
			if results, err = l.store(ctx, archive.Image{Manifest: m, Names: tags, Made: true}); err == nil || ctx.Err() != nil {
				return results, err
			}
		}
		l.Log.Debugf("saving the whole image, since the engine's files cannot be read: %v", err)
	}
	a, saved, err := save(ctx, e, info.ID)
	if err != nil {
		return nil, fmt.Errorf("reading it from the engine: %w", err)
	}
	defer a.Close()
	saved.Names = tags
	// The classic store makes up the manifest that it saves, so that digest is not worth keeping.
	saved.Made = saved.Made || info.GraphDriver.Name == "overlay2"
	return l.store(ctx, saved)
}

// pushedAs returns the digests that an image has in registries, with those in
// the repository of name first.
func (l *Loader) pushedAs(info image.InspectResponse, name string) []imageref.Ref {
	wanted, _ := l.Client.Home().Parse(name)
	var refs []imageref.Ref
	for _, digested := range info.RepoDigests {
		if ref, err := l.Client.Home().Parse(digested); err == nil && ref.Repository == wanted.Repository {
			refs = slices.Insert(refs, 0, ref)
		} else if err == nil {
			refs = append(refs, ref)
		}
	}
	return refs
}

// save reads one image out of the engine. The caller closes the archive.
func save(ctx context.Context, e Engine, id string) (*archive.Archive, archive.Image, error) {
	stream, err := e.ImageSave(ctx, []string{id})
	if err != nil {
		return nil, archive.Image{}, err
	}
	defer stream.Close()
	a, err := archive.Read(ctx, stream)
	if err != nil {
		return nil, archive.Image{}, err
	}
	images, err := a.Images(ctx)
	if err != nil {
		return nil, archive.Image{}, errors.Join(err, a.Close())
	}
	return a, images[0], nil
}

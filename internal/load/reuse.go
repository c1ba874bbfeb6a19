package load

import (
	"context"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kreg-dev/kreg/internal/artifact"
	"github.com/kreg-dev/kreg/internal/imageref"
)

// holdings is what kreg already has of some images.
type holdings struct {
	// byID holds images by what an engine calls their ID: the digest of the config,
	// or in Docker's containerd store that of the manifest.
	byID map[v1.Hash]*artifact.Manifest
	// byDiffID holds layers by the digest of their uncompressed content.
	byDiffID map[v1.Hash]artifact.Blob
}

// holdings reads those of refs that kreg has whole. The first has preference.
func (l *Loader) holdings(ctx context.Context, refs []imageref.Ref) holdings {
	h := holdings{map[v1.Hash]*artifact.Manifest{}, map[v1.Hash]artifact.Blob{}}
	for _, ref := range slices.Backward(refs) {
		m, err := artifact.Read(ctx, artifact.Stored(l.Client, ref.Repository), ref.Identifier())
		if err != nil {
			continue // It only costs sending more.
		}
		for image := range m.Images() {
			config, err := image.ConfigFile(ctx)
			if err != nil || len(config.RootFS.DiffIDs) != len(image.Layers) {
				continue
			}
			h.byID[image.Config.Digest], h.byID[m.Digest] = m, m
			for i, diffID := range config.RootFS.DiffIDs {
				h.byDiffID[diffID] = image.Layers[i]
			}
		}
	}
	return h
}

// reuse rewrites a manifest that kreg made, so that a layer which one of related
// already has, compressed or not, is not stored in a second form.
func (l *Loader) reuse(ctx context.Context, m *artifact.Manifest, related []imageref.Ref) (*artifact.Manifest, error) {
	held := l.holdings(ctx, related)
	layers := slices.Clone(m.Layers)
	for i, layer := range layers {
		if stored, ok := held.byDiffID[layer.Digest]; ok {
			layers[i] = stored
		}
	}
	return artifact.New(*m.Config, layers)
}

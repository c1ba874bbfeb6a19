package pull

import (
	"context"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/artifact"
	"github.com/kreg-dev/kreg/internal/api/resolver"
	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/upstream/git"
)

// fromParent stores the parent's copy of what a pin needs, and reports whether that worked.
// The resolver warns of a parent that fails.
func (p *Puller) fromParent(ctx context.Context, pin api.Item) (bytes int64, ok bool) {
	ref, _ := storedAs(pin)
	parent := p.Parent(ref)
	if parent == nil || pin.Private {
		return 0, false
	}
	file := api.StoredFile{Item: pin}
	if pin.Kind == api.KindGit {
		entry, err := readEntry(ctx, parent, ref)
		if err != nil {
			return 0, false
		}
		file.Key = git.Key(pin)
		file.Item.Digest = entry.Digest
		file.Item.Size = entry.Size
	}
	err := p.copyBody(ctx, parent, file)
	return parent.Bytes(), err == nil
}

func readEntry(ctx context.Context, from image.Source, ref imageref.Ref) (artifact.Entry, error) {
	m, err := from.Manifest(ctx, ref.Tag)
	if err != nil {
		return artifact.Entry{}, err
	}
	return artifact.ParseEntry(m.Raw)
}

// copyBody does not download a body that kreg has under another key, as refs share a bundle.
func (p *Puller) copyBody(ctx context.Context, parent *resolver.Repository, file api.StoredFile) error {
	hash, err := v1.NewHash(file.Item.Digest)
	if err != nil {
		return err
	}
	blob := v1.Descriptor{Digest: hash, Size: file.Item.Size}
	body, err := p.Kreg.Stored(artifact.Shared).Blob(ctx, blob)
	if err != nil {
		body, err = parent.Blob(ctx, blob)
	}
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = p.put(ctx, file, body)
	return err
}

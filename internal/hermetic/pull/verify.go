package pull

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/base/parallel"
	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
	"github.com/kreg-dev/kreg/internal/upstream/git"
)

// Verdict says whether a pin can still be fetched.
type Verdict struct {
	// Kind is empty for an image.
	Kind api.Kind `json:"kind,omitempty"`
	Name string   `json:"name"`
	// Problem is empty if it can.
	Problem string `json:"problem,omitempty"`
}

// Verify asks the origin of each pin for it, past kreg and the parent, and stores nothing.
// It reads an image's manifests, all of a file, and a ref's own commit.
func (p *Puller) Verify(ctx context.Context) ([]Verdict, error) {
	images, _ := parallel.Map(parallelCopies, p.Lock.Refs(), func(ref imageref.Ref) (Verdict, error) {
		return newVerdict(api.KindImage, lockfile.Key(ref), p.verifyImage(ctx, ref)), nil
	})
	items, _ := parallel.Map(parallelCopies, p.Lock.SortedItems(), func(pin api.Item) (Verdict, error) {
		return newVerdict(pin.Kind, pin.Key(), advise(pin, p.verifyItem(ctx, pin))), nil
	})
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return append(append([]Verdict{}, images...), items...), nil
}

func newVerdict(kind api.Kind, name string, err error) Verdict {
	verdict := Verdict{Kind: kind, Name: name}
	if err != nil {
		verdict.Problem = err.Error()
	}
	return verdict
}

func (p *Puller) verifyImage(ctx context.Context, ref imageref.Ref) error {
	if alias, ok := p.Lock.Alias(ref); ok {
		ref = alias.SourceRef()
	}
	_, err := image.ReadPlatforms(ctx, p.Upstreams.Images(ref), ref.Digest, p.Platforms)
	if errors.Is(err, image.ErrNotFound) {
		return fmt.Errorf("%w; move the pin with `kreg lock --update`, or keep a copy with `kreg publish --locked`", err)
	}
	return err
}

func (p *Puller) verifyItem(ctx context.Context, pin api.Item) error {
	if _, needed := storedAs(pin); !needed {
		return nil
	}
	origin, err := p.fetcher(ctx, pin.Private)
	if err != nil {
		return err
	}
	if pin.Kind == api.KindGit {
		return git.Verify(ctx, origin, pin)
	}
	body, err := origin.Open(ctx, pin, nil)
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.Copy(io.Discard, body)
	return err
}

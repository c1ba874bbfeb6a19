package pull

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// Request is an image that the user asked for.
type Request struct {
	Ref imageref.Ref
	// FoundAt is a place in a manifest, or empty for an image named outright.
	FoundAt string
	// Guessed is set for text that only looks like an image's name.
	Guessed bool
}

// errSkipped marks a request that rightly has no result.
var errSkipped = errors.New("skipped")

// Requested pulls images in parallel. One failure does not stop the others: the
// results are of those that succeeded, in order. It skips the names that no
// node would fetch from an upstream through kreg; declared reports those that
// the project supplies itself.
func (p *Puller) Requested(ctx context.Context, requests []Request, declared func(name string) bool) ([]Result, error) {
	status, err := p.Kreg.Status(ctx)
	if err != nil {
		return nil, err
	}
	var refs []imageref.Ref
	first := map[imageref.Ref]Request{}
	for _, r := range requests {
		ref, _ := p.pin(r.Ref)
		if _, repeated := first[ref]; !repeated {
			first[ref], refs = r, append(refs, ref)
		}
	}
	return each(ctx, refs, func(ctx context.Context, ref imageref.Ref) (Result, error) {
		r := first[ref]
		if why := p.whySkip(ctx, r, status.StandIns, declared); why != "" {
			p.Log.Infof("Skipping %s: %s", p.Kreg.Home().Format(r.Ref), why)
			return Result{}, errSkipped
		}
		if _, _, ok := ref.Upstream(); !ok {
			return Result{}, errors.New("it is a name of kreg's own, so it has no upstream; push or load it")
		}
		result, err := p.One(ctx, ref)
		switch guessed := r.Guessed && !result.pinned; {
		case guessed && (errors.Is(err, upstream.ErrNotFound) || errors.Is(err, errNoDigest)):
			p.Log.Warnf("%s: %s looks like an image, but its registry has none of that name", r.FoundAt, r.Ref)
			return result, errSkipped
		case guessed && errors.Is(err, upstream.ErrDenied):
			p.Log.Warnf("%s: %s looks like an image, but its registry denies it; if it is private, run `docker login` and pull again", r.FoundAt, r.Ref)
			return result, errSkipped
		case err != nil && r.FoundAt != "":
			return result, fmt.Errorf("%w (named in %s)", err, r.FoundAt)
		}
		return result, err
	})
}

func (p *Puller) whySkip(ctx context.Context, r Request, standIns []string, declared func(string) bool) string {
	host, _, isUpstream := r.Ref.Upstream()
	_, pinned := p.Lock.Lookup(r.Ref)
	switch {
	case !isUpstream:
		if _, err := image.Peek(ctx, image.Stored(p.Kreg, r.Ref.Repository), r.Ref.Identifier()); err == nil || r.FoundAt != "" {
			return "it is kreg's own"
		}
	case pinned || r.Ref.Digest != "" && r.FoundAt == "":
	case slices.Contains(standIns, r.Ref.String()):
		return "a pushed image stands in for it"
	case r.FoundAt == "":
	case declared(r.Ref.String()):
		return "kreg.yaml supplies it"
	case slices.Contains(p.Settings.Direct, host):
		return "nodes reach its registry directly"
	}
	return ""
}

package pull

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/hermetic/report"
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

// All pulls images and files side by side, and counts them as pulled. If only some fail, the
// error comes with the results of the others. declared is as for Requested.
func (p *Puller) All(ctx context.Context, wanted Wanted, declared func(name string) bool) ([]Result, error) {
	var images, items, files []Result
	var imagesErr, itemsErr, filesErr error
	var group sync.WaitGroup
	group.Go(func() { images, imagesErr = p.Requested(ctx, wanted.Images, declared) })
	group.Go(func() { items, itemsErr = p.Items(ctx, wanted.Items) })
	group.Go(func() { files, filesErr = p.Addresses(ctx, wanted.Addresses) })
	group.Wait()
	results := append(images, slices.Concat(items, files)...)
	pullErr := upstream.ExplainDown(errors.Join(imagesErr, itemsErr, filesErr))
	recordErr := p.Record(ctx, results)
	return results, errors.Join(pullErr, recordErr)
}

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
	for _, request := range requests {
		ref, _ := p.Pin(request.Ref)
		earlier, repeated := first[ref]
		if !repeated {
			refs = append(refs, ref)
		}
		if !repeated || (earlier.Guessed && !request.Guessed) {
			first[ref] = request
		}
	}
	return each(ctx, refs, func(ref imageref.Ref) (Result, error) {
		request := first[ref]
		if why := p.whySkip(ctx, request, status.StandIns, declared); why != "" {
			p.Log.Infof("Skipping %s: %s", p.Kreg.Home().Format(request.Ref), why)
			return Result{}, errSkipped
		}
		return p.serve(ctx, request)
	})
}

func (p *Puller) serve(ctx context.Context, request Request) (Result, error) {
	if !imageref.IsUpstream(request.Ref.Repository) {
		return Result{}, errors.New("it is a name of kreg's own, so it has no upstream; push or load it")
	}
	result, err := p.One(ctx, request.Ref)
	guessed := request.Guessed && !result.pinned
	switch {
	case guessed && (errors.Is(err, upstream.ErrNotFound) || errors.Is(err, errNoDigest)):
		p.Log.Warnf("%s: %s looks like an image, but its registry has none of that name", request.FoundAt, request.Ref)
		return result, errSkipped
	case guessed && errors.Is(err, upstream.ErrDenied):
		p.Log.Warnf("%s: %s looks like an image, but its registry denies it; "+
			"if it is private, run `docker login` and pull again", request.FoundAt, request.Ref)
		return result, errSkipped
	case guessed && isUnknownHost(err):
		p.Log.Warnf("%s: %s looks like an image, but its host was not found", request.FoundAt, request.Ref)
		return result, errSkipped
	case err != nil && request.FoundAt != "":
		return result, fmt.Errorf("%w (named in %s)", err, request.FoundAt)
	}
	return result, err
}

func isUnknownHost(err error) bool {
	lookup, ok := errors.AsType[*net.DNSError](err)
	return ok && lookup.IsNotFound
}

// whySkip returns "" for a request that is to be pulled.
func (p *Puller) whySkip(ctx context.Context, request Request, standIns []string, declared func(string) bool) string {
	ref := request.Ref
	inManifest := request.FoundAt != ""
	host, _, isUpstream := ref.Upstream()
	if !isUpstream {
		_, err := p.Kreg.Stored(ref.Repository).Resolve(ctx, ref.Identifier())
		if err == nil || inManifest {
			return "it is kreg's own"
		}
		return ""
	}
	_, pinned := p.Lock.Lookup(ref)
	switch {
	case pinned:
		return ""
	case slices.Contains(standIns, ref.String()):
		return "a pushed image stands in for it"
	case inManifest && declared(ref.String()):
		return "kreg.yaml supplies it"
	case inManifest && slices.Contains(p.Settings.Direct, host):
		return "nodes reach its registry directly"
	}
	return ""
}

// Record counts results as pulled, so that kreg lock pins them. A pinned item that the
// record has already is left out: its new row would pass for the tests' use of a moved pin.
func (p *Puller) Record(ctx context.Context, results []Result) error {
	if len(results) == 0 || ctx.Err() != nil {
		return nil
	}
	record, err := p.Kreg.Record(ctx)
	if err != nil {
		return err
	}
	recorded := map[string]bool{}
	for _, row := range record.Pulls {
		if row.Item != nil {
			recorded[report.PinKey(p.Lock, *row.Item)] = true
		}
	}
	var rows []api.Pull
	for _, result := range results {
		if result.Item == nil || !result.pinned || !recorded[result.Item.Key()] {
			rows = append(rows, result.Record())
		}
	}
	return p.Kreg.AddPulls(ctx, rows)
}

package pull

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/artifact"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/upstream/git"
)

// Items brings pinned files, charts and refs into kreg: from the parent, or else from their
// origins. One failure does not stop the others: the results are of those that succeeded.
func (p *Puller) Items(ctx context.Context, pins []api.Item) ([]Result, error) {
	results, err := eachOf(ctx, "addresses", byName(pins), nameOf, func(group []api.Item) ([]Result, error) {
		return p.group(ctx, group)
	})
	return slices.Concat(results...), err
}

// byName groups pins, since the refs of one repository share their downloads.
func byName(pins []api.Item) [][]api.Item {
	var groups [][]api.Item
	index := map[string]int{}
	for _, pin := range pins {
		if _, known := index[pin.Name]; !known {
			index[pin.Name] = len(groups)
			groups = append(groups, nil)
		}
		groups[index[pin.Name]] = append(groups[index[pin.Name]], pin)
	}
	return groups
}

func nameOf(group []api.Item) string { return group[0].Name }

func (p *Puller) group(ctx context.Context, pins []api.Item) ([]Result, error) {
	var results []Result
	for _, pin := range pins {
		bytes, err := p.item(ctx, pin)
		if err != nil {
			return nil, err
		}
		result := itemResult(pin, bytes)
		result.pinned = true
		results = append(results, result)
	}
	return results, nil
}

func itemResult(item api.Item, bytes int64) Result {
	return Result{Kind: item.Kind, Name: item.Name, Digest: item.Digest, Bytes: bytes, Item: &item}
}

// item makes kreg hold what a pin needs, and returns how many bytes that took.
func (p *Puller) item(ctx context.Context, pin api.Item) (int64, error) {
	held, err := holds(ctx, p.Kreg, pin)
	if err != nil {
		return 0, err
	}
	if held {
		return 0, nil
	}
	if bytes, ok := p.fromParent(ctx, pin); ok {
		return bytes, nil
	}
	if pin.Kind == api.KindGit {
		bytes, err := p.bundle(ctx, pin)
		return bytes, advise(pin, err)
	}
	return pin.Size, advise(pin, p.file(ctx, pin))
}

func (p *Puller) file(ctx context.Context, pin api.Item) error {
	origin, err := p.fetcher(ctx, pin.Private)
	if err != nil {
		return err
	}
	body, err := origin.Open(ctx, pin, nil)
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = p.put(ctx, api.StoredFile{Item: pin}, body)
	return err
}

// bundle fetches a ref together with the others of its repository that the lock has at its depth.
func (p *Puller) bundle(ctx context.Context, pin api.Item) (bytes int64, err error) {
	origin, err := p.fetcher(ctx, pin.Private)
	if err != nil {
		return 0, err
	}
	put := func(ctx context.Context, file api.StoredFile, body io.Reader) (api.Item, error) {
		stored, err := p.Kreg.PutFile(ctx, file, body)
		bytes = stored.Size
		return stored, err
	}
	for _, need := range git.Needs(p.Lock.SortedItems()) {
		if need.Repository == pin.Name && need.Depth == pin.Depth {
			err = need.Pull(ctx, origin, put)
			return bytes, err
		}
	}
	return 0, fmt.Errorf("kreg.lock does not pin %s", pin.Ref)
}

// put stores a body, and shows its progress.
func (p *Puller) put(ctx context.Context, file api.StoredFile, body io.Reader) (api.Item, error) {
	transfer := p.Progress.Start(file.Item.Name, file.Item.Size)
	stored, err := p.Kreg.PutFile(ctx, file, io.TeeReader(body, transfer))
	transfer.Done(err)
	return stored, err
}

// storedAs names the artifact that a pin needs. It reports false if the lock holds all there is.
func storedAs(pin api.Item) (imageref.Ref, bool) {
	if pin.Kind == api.KindGit {
		key := git.Key(pin)
		return artifact.EntryRef(key, pin.Private), key != ""
	}
	return artifact.BodyRef(pin), pin.Size > 0 && pin.Text == ""
}

func holds(ctx context.Context, c *client.Client, pin api.Item) (bool, error) {
	ref, needed := storedAs(pin)
	if !needed {
		return true, nil
	}
	_, err := image.Read(ctx, c.Stored(ref.Repository), ref.Identifier())
	if errors.Is(err, image.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// MissingItems returns the pins whose content kreg does not hold.
func MissingItems(ctx context.Context, c *client.Client, pins []api.Item) ([]api.Item, error) {
	var missing []api.Item
	for _, pin := range pins {
		held, err := holds(ctx, c, pin)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", pin.Key(), err)
		}
		if !held {
			missing = append(missing, pin)
		}
	}
	return missing, nil
}

package export

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/artifact"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/hermetic/report"
	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
	"github.com/kreg-dev/kreg/internal/upstream/git"
)

// chooseItems returns the project's things that need an entry: its pins, and what else its record
// names, or with onlyModules just the Go modules of that. Another project's are never among them.
func chooseItems(ctx context.Context, c *client.Client, lock *lockfile.File, onlyModules bool) ([]api.Item, error) {
	record, err := c.Record(ctx)
	if err != nil {
		return nil, err
	}
	isLive := map[string]bool{}
	for _, pull := range record.Pulls {
		isLive[pull.Name] = isLive[pull.Name] || pull.Kind == api.KindLive
	}
	slices.SortStableFunc(record.Pulls, func(a, b api.Pull) int { return a.Last.Compare(b.Last) })
	latest := map[string]api.Item{}
	for _, pull := range record.Pulls {
		isWanted := !onlyModules || pull.Kind == api.KindModule
		if isWanted && pull.Item != nil && report.Served(pull) && !isLive[pull.Name] {
			latest[pull.Item.Key()] = keepDeeper(latest[pull.Item.Key()], asStored(*pull.Item))
		}
	}
	maps.Copy(latest, lock.Items)
	return withContent(latest), nil
}

// asStored returns a recorded item as the gateway stores it, where the 404 of an address has an empty body.
// No pin replays those that go gets when it tries each prefix of a package as a module.
func asStored(item api.Item) api.Item {
	isMissingFile := item.Kind == api.KindMissing && lockfile.IsAddress(item.Name)
	isMissingModule := item.Kind == api.KindModule && item.Digest == ""
	if isMissingFile || isMissingModule {
		item.Kind = api.KindMissing
		item.Digest = digest.FromString("").String()
	}
	return item
}

// withContent returns one item for each entry that an archive needs, in order.
func withContent(byName map[string]api.Item) []api.Item {
	byKey := map[string]api.Item{}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		byKey[storageKey(byName[name])] = byName[name]
	}
	delete(byKey, "")
	var items []api.Item
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		items = append(items, byKey[key])
	}
	return items
}

// keepDeeper returns the later use of a name, unless the earlier took more of the same commit's history.
func keepDeeper(earlier, later api.Item) api.Item {
	if earlier.Commit == later.Commit && git.Deeper(earlier.Depth, later.Depth) {
		return earlier
	}
	return later
}

// storageKey returns the key of an item's entry, or "" if it has no content.
func storageKey(item api.Item) string {
	if item.Kind == api.KindGit {
		return git.Key(item)
	}
	if item.Digest == "" {
		return ""
	}
	return item.Key()
}

// readFile returns an item's entry. It is built from the item, so that it is the same on every machine.
func readFile(ctx context.Context, c *client.Client, item api.Item) (entry, error) {
	ref := artifact.EntryRef(storageKey(item), item.Private)
	stored := c.Stored(ref.Repository)
	if item.Kind == api.KindGit { // A commit does not say which bytes hold it.
		bundle, err := stored.Manifest(ctx, ref.Tag)
		if err != nil {
			return entry{}, err
		}
		described, err := artifact.ParseEntry(bundle.Raw)
		if err != nil {
			return entry{}, err
		}
		item.Digest = described.Digest
		item.Size = described.Size
	}
	source := fileSource{Source: stored, manifest: artifact.Entry{Item: item}.Manifest(), text: item.Text}
	m, err := image.Read(ctx, source, ref.Tag)
	if err != nil {
		return entry{}, err
	}
	ref.Digest = m.Digest.String()
	return entry{Image{Ref: ref, Origin: api.Cached, Item: item, role: fileEntry}, m}, nil
}

// gatherFiles returns the entries of the items that kreg holds, and notes them and the others.
func (c *Contents) gatherFiles(ctx context.Context, kreg *client.Client, items []api.Item) ([]entry, error) {
	var entries []entry
	for _, item := range items {
		e, err := readFile(ctx, kreg, item)
		if errors.Is(err, image.ErrNotFound) {
			c.Lacking = append(c.Lacking, item)
			continue
		}
		if err != nil {
			return nil, err
		}
		c.Images = append(c.Images, e.Image)
		entries = append(entries, e)
	}
	return entries, nil
}

// importFile returns a file with its item, once kreg can find its body from a pin alone.
func importFile(ctx context.Context, c *client.Client, e entry) (Image, error) {
	described, err := artifact.ParseEntry(e.manifest.Raw)
	if err != nil {
		return Image{}, damaged(err)
	}
	ref := artifact.BodyRef(described.Item)
	body, err := image.ParseAs(artifact.BodyManifest(described.Item), ref.Digest)
	if err != nil {
		return Image{}, err
	}
	e.Item = described.Item
	return e.Image, c.Cache(e.Ref.Repository).PutManifest(ctx, ref.Digest, body)
}

// fileSource has one manifest, and the blobs that need not be stored: the config, and a text from the lock.
type fileSource struct {
	image.Source
	manifest []byte
	text     string
}

func (s fileSource) Manifest(_ context.Context, reference string) (*image.Manifest, error) {
	return image.ParseAs(s.manifest, reference)
}

func (s fileSource) Has(ctx context.Context, blob v1.Descriptor) (bool, error) {
	if _, ok := s.inline(blob); ok {
		return true, nil
	}
	return s.Source.Has(ctx, blob)
}

func (s fileSource) Blob(ctx context.Context, blob v1.Descriptor) (io.ReadCloser, error) {
	if content, ok := s.inline(blob); ok {
		return io.NopCloser(strings.NewReader(content)), nil
	}
	return s.Source.Blob(ctx, blob)
}

func (s fileSource) inline(blob v1.Descriptor) (content string, ok bool) {
	for _, content := range []string{artifact.Config, s.text} {
		if digest.FromString(content).String() == blob.Digest.String() {
			return content, true
		}
	}
	return "", false
}

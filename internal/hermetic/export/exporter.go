package export

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/base/brief"
	"github.com/kreg-dev/kreg/internal/base/progress"
	"github.com/kreg-dev/kreg/internal/hermetic/pull"
	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
)

// Exporter writes archives from one kreg.
type Exporter struct {
	// Puller fetches what kreg holds only in part, unless kreg is offline.
	Puller *pull.Puller
	// Platforms says which platforms that is for. It is called only if need be.
	Platforms func(context.Context) image.Platforms
	// Progress makes a display for transfers, or returns nil.
	Progress func() *progress.Display
}

// Options say what to export, and where to.
type Options struct {
	// Names are images and addresses. None means all images, and the project's files.
	Names []string
	// Locked takes the place of Names. It means all that kreg.lock pins, and the Go modules, which go.sum pins.
	Locked bool
	// Path is the archive's file, or "-" for Stdout.
	Path   string
	Stdout io.Writer
}

// Export writes an archive, and returns the images and files in it.
func (e Exporter) Export(ctx context.Context, options Options) ([]Image, error) {
	if options.Locked && e.Puller.Lock.Len() == 0 {
		return nil, errors.New("nothing is locked here; run the tests under `kreg run`, and then `kreg lock`")
	}
	contents, err := e.gather(ctx, options)
	if err != nil {
		return nil, err
	}
	needsAll := options.Locked || len(options.Names) > 0
	for _, incomplete := range contents.Incomplete {
		if needsAll {
			return nil, fmt.Errorf("kreg does not hold all of %s; run `kreg pull %[1]s` first", incomplete.Ref)
		}
		e.Puller.Log.Warnf("leaving out %s, which kreg does not hold whole; `kreg pull %[1]s` fetches it", incomplete.Ref)
	}
	if err := e.explainLacking(contents.Lacking, needsAll); err != nil {
		return nil, err
	}
	if len(contents.Images) == 0 {
		return nil, errors.New("there is nothing to export; store images with `kreg pull`, `kreg load` or `kreg build`")
	}

	display := e.Progress()
	defer display.Close()
	transfer := display.Start("export", contents.Size())
	if options.Path == "-" {
		err = contents.Write(ctx, io.MultiWriter(options.Stdout, transfer))
	} else {
		err = contents.WriteFile(ctx, options.Path, transfer)
	}
	transfer.Done(err)
	return contents.Images, err
}

// gather completes the chosen images itself. To wait until the daemon has done so
// would be to wait for every other job's downloads too.
func (e Exporter) gather(ctx context.Context, options Options) (*Contents, error) {
	kreg := e.Puller.Kreg
	images, items, err := e.choose(ctx, options)
	if err != nil {
		return nil, err
	}
	contents, err := Gather(ctx, kreg, images, items...)
	if err != nil {
		return nil, err
	}
	named := len(options.Names) > 0
	pins := slices.DeleteFunc(slices.Clone(contents.Lacking), func(item api.Item) bool { return !e.isPinned(item) })
	isWhole := len(contents.Incomplete) == 0 && len(pins) == 0
	if e.Puller.Settings.Offline || (isWhole && !named) {
		return contents, nil
	}
	e.complete(ctx, contents.Incomplete)
	if _, err := e.Puller.Items(ctx, pins); err != nil && ctx.Err() == nil {
		e.Puller.Log.Warn(err)
	}
	if named {
		e.fetchReferrers(ctx, images)
	}
	return Gather(ctx, kreg, images, items...)
}

// choose returns the lock, or what the user's names mean, or with neither everything.
func (e Exporter) choose(ctx context.Context, options Options) ([]Image, []api.Item, error) {
	items, err := chooseItems(ctx, e.Puller.Kreg, e.Puller.Lock, options.Locked)
	if err != nil {
		return nil, nil, err
	}
	if options.Locked {
		return lockedImages(e.Puller.Lock), items, nil
	}
	names := options.Names
	if len(names) > 0 {
		items, names = lockfile.SelectItems(items, names)
		if i := slices.IndexFunc(names, lockfile.IsAddress); i >= 0 {
			return nil, nil, fmt.Errorf("the project has no file or ref at %s; see kreg.lock and `kreg report`", names[i])
		}
		if len(names) == 0 {
			return nil, items, nil
		}
	}
	images, err := Choose(ctx, e.Puller.Kreg, e.Puller.Lock, names)
	return images, items, err
}

func (e Exporter) isPinned(item api.Item) bool {
	_, pinned := e.Puller.Lock.Item(item.Key())
	return pinned
}

// explainLacking warns of the items that are left out. If all are needed, that is an error,
// except for a Go module: the record may name one that go.mod has long dropped.
func (e Exporter) explainLacking(items []api.Item, needsAll bool) error {
	var unpinned []string
	for _, item := range items {
		switch {
		case needsAll && item.Kind != api.KindModule:
			return fmt.Errorf("kreg does not hold %s; run `kreg pull %s` first", item.Key(), item.Name)
		case e.isPinned(item):
			e.Puller.Log.Warnf("leaving out %s, which kreg does not hold; `kreg pull` fetches it", item.Key())
		default:
			unpinned = append(unpinned, item.Key())
		}
	}
	if len(unpinned) > 0 {
		e.Puller.Log.Warnf("leaving out %s, which kreg no longer holds; run the tests online again", brief.List(unpinned, 3))
	}
	return nil
}

// complete only warns of a failure, since Gather then finds what is still missing.
func (e Exporter) complete(ctx context.Context, images []Image) {
	if len(images) == 0 {
		return
	}
	var requests []pull.Request
	for _, incomplete := range images {
		requests = append(requests, pull.Request{Ref: incomplete.Ref})
	}
	e.Puller.Platforms = e.Platforms(ctx)
	e.Puller.Progress = e.Progress()
	_, err := e.Puller.Requested(ctx, requests, nil)
	e.Puller.Progress.Close()
	if err != nil && ctx.Err() == nil {
		e.Puller.Log.Warn(err)
	}
}

func (e Exporter) fetchReferrers(ctx context.Context, images []Image) {
	for _, chosen := range images {
		if !chosen.isCopy() {
			continue
		}
		err := e.Puller.Referrers(ctx, chosen.Ref)
		if err != nil && !errors.Is(err, image.ErrNotFound) && ctx.Err() == nil {
			e.Puller.Log.Warnf("leaving out any signatures of %s that only its upstream has: %v", chosen.Ref, err)
		}
	}
}

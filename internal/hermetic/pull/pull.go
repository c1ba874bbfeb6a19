// Package pull copies whole images from their upstreams into kreg's cache, or
// into a parent cache. It runs in the user's process, so that it has the user's
// logins and works while the daemon is offline.
package pull

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/base/progress"
	"github.com/kreg-dev/kreg/internal/host/egress"
	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/project"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// How many images are copied at once, and how many blobs of each.
const (
	parallelImages = 4
	parallelBlobs  = 3
)

// Puller copies images. It is safe for concurrent use.
type Puller struct {
	Kreg *client.Client
	// Upstreams is nil to use nothing but what is stored.
	Upstreams *upstream.Client
	// Settings are the daemon's. While it is online, it is asked for what this
	// process cannot get from a named upstream, since it may have a route or a
	// login of its own.
	Settings api.Settings
	// Lock supplies pins and the sources of aliases.
	Lock      *lockfile.File
	Platforms Platforms
	Progress  *progress.Display
	Log       logrus.FieldLogger

	parentDown, parentWarned atomic.Bool
	blobs                    sync.Map // digest to *sync.Mutex
}

// New returns a Puller for all platforms that follows a project's lock and the
// daemon's settings, with the user's logins.
func New(ctx context.Context, c *client.Client, p *project.Project, log logrus.FieldLogger) (*Puller, error) {
	lock, err := lockfile.Read(p.LockPath())
	if err != nil {
		return nil, err
	}
	settings, err := c.Settings(ctx)
	if err != nil {
		return nil, err
	}
	upstreams, err := upstream.New(egress.Options(settings, egress.Logins{Project: p, Log: log}, c.Home()))
	if err != nil {
		return nil, err
	}
	return &Puller{Kreg: c, Upstreams: upstreams, Settings: settings, Lock: lock, Log: log}, nil
}

// Result is an image that is now whole.
type Result struct {
	// Name has no tag if the image was asked for by digest.
	Name   string `json:"name"`
	Digest string `json:"digest"`
	// Bytes counts the layers and configs that had to be transferred.
	Bytes int64 `json:"bytes"`
	// Moved is the tag, if kreg had another image under it.
	Moved []imageref.Ref `json:"-"`

	pinned bool
}

// Record returns r as the daemon's record takes it. Fetching a pin on request
// is no dependence of a test on the network.
func (r Result) Record() api.Pull {
	pull := api.Pull{Name: r.Name, Digest: r.Digest, Bytes: r.Bytes, Source: api.FromCache}
	if r.pinned {
		pull.Source = api.FromPin
	} else if r.Bytes > 0 {
		pull.Source = api.FromNetwork
	}
	return pull
}

// One pulls an upstream's image: by its digest if it has one, else by its pin,
// else by asking where its tag points.
func (p *Puller) One(ctx context.Context, ref imageref.Ref) (Result, error) {
	ref, pinned := p.pin(ref)
	result := Result{Name: ref.WithDigest("").String(), Digest: ref.Digest, pinned: pinned}
	target := ref
	if ref.Digest == "" {
		before, missing := image.Peek(ctx, image.Stored(p.Kreg, ref.Repository), ref.Tag)
		var err error
		if ref.Digest, err = p.resolve(ctx, ref); err != nil {
			return result, err
		}
		result.Digest = ref.Digest
		if missing == nil && before.Digest.String() != ref.Digest {
			result.Moved = []imageref.Ref{target}
		}
	}
	m, err := p.Platforms.read(ctx, image.Stored(p.Kreg, ref.Repository), ref.Digest)
	switch {
	case errors.Is(err, image.ErrNotFound):
		m, result.Bytes, err = p.fetch(ctx, ref)
	case err == nil && target.Digest != "":
		return result, nil
	}
	if err != nil {
		return result, err
	}
	if m.HasForeignLayers() {
		p.Log.Warnf("%s has layers that nodes fetch from URLs of their own, so it cannot run offline", result.Name)
	}
	result.Digest = m.Digest.String()
	return result, image.StoreCached(ctx, p.Kreg, m, target)
}

// pin applies the lock. Beside a digest that is not its pin, a tag means
// nothing, as in a pod.
func (p *Puller) pin(ref imageref.Ref) (_ imageref.Ref, pinned bool) {
	if digest, ok := p.Lock.Lookup(ref); ok && digest == cmp.Or(ref.Digest, digest) {
		return ref.WithDigest(digest), true
	}
	if ref.Digest != "" {
		ref.Tag = ""
	}
	_, pinned = p.Lock.Lookup(ref)
	return ref, pinned
}

// fetch stores the blobs of an image, and returns its manifests.
func (p *Puller) fetch(ctx context.Context, ref imageref.Ref) (m *image.Manifest, bytes int64, err error) {
	from := p.origins(ref)
	if m, err = p.Platforms.read(ctx, from, ref.Digest); err != nil {
		return nil, 0, err
	}
	transfer := p.Progress.Start(lockfile.Key(ref), m.TotalSize())
	defer func() { transfer.Done(err) }()
	err = from.transfer(ctx, func() error {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(parallelBlobs)
		for _, blob := range m.Blobs() {
			group.Go(func() error {
				// Images that share a layer wait for the first to store it.
				lock, _ := p.blobs.LoadOrStore(blob.Digest, new(sync.Mutex))
				lock.(*sync.Mutex).Lock()
				defer lock.(*sync.Mutex).Unlock()
				return image.StoreBlob(ctx, p.Kreg, ref.Repository, blob, transfer)
			})
		}
		return group.Wait()
	})
	return m, from.bytes.Load(), err
}

// Missing returns those of refs, which have digests, that kreg does not hold
// whole for the platforms.
func Missing(ctx context.Context, c *client.Client, refs []imageref.Ref, platforms Platforms) ([]imageref.Ref, error) {
	var missing []imageref.Ref
	for _, ref := range refs {
		_, err := platforms.read(ctx, image.Stored(c, ref.Repository), ref.Digest)
		if errors.Is(err, errNoPlatform) {
			// It was locked for other machines; any platform will have to do.
			_, err = image.Read(ctx, image.Stored(c, ref.Repository), ref.Digest)
		}
		if errors.Is(err, image.ErrNotFound) {
			missing = append(missing, ref)
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", ref, err)
		}
	}
	return missing, nil
}

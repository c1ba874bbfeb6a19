// Package resolver decides where a command gets an image: by its pin, else from
// kreg, else from its upstream. It asks upstreams in the user's own process, so
// it has the user's logins and routes, which the daemon may lack.
package resolver

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// ErrOffline means that something is not stored, and no upstream may be asked.
var ErrOffline = errors.New("it is not stored, and kreg is offline; " +
	"fetch it with `kreg pull`, or bring it with `kreg import`")

// Resolver finds the images of one project. It is safe for concurrent use.
type Resolver struct {
	// Kreg is nil if the daemon is not running.
	Kreg *client.Client
	// Upstreams is nil to use nothing but kreg.
	Upstreams *upstream.Client
	// Settings are the daemon's.
	Settings api.Settings
	// Lock supplies pins and the sources of aliases. Nil pins nothing.
	Lock *lockfile.File
	Log  logrus.FieldLogger

	parentDown   atomic.Bool
	parentWarned atomic.Bool
}

// Repository returns ref's repository as a pod sees it: kreg answers, with its
// stand-ins, pins and cache, and keeps what it fetches. What kreg cannot get is
// taken from the parent or the upstream, unless kreg is offline. With
// [client.Recorded], what kreg is asked for counts as pulled.
func (r *Resolver) Repository(ref imageref.Ref, modes ...client.Mode) *Repository {
	repository := &Repository{resolver: r, ref: ref}
	if r.Kreg != nil {
		repository.add(r.Kreg.Through(ref.Repository, modes...), asPod)
	}
	if r.Settings.Offline {
		return repository
	}
	repository.addUpstreams()
	return repository
}

// Direct returns ref's repository for filling kreg's cache or a parent's. A tag
// with no pin means what it does upstream now. What is not stored is downloaded
// by this process, even while kreg is offline, and kreg keeps none of it unasked.
func (r *Resolver) Direct(ref imageref.Ref) *Repository {
	repository := &Repository{resolver: r, ref: ref, direct: true}
	repository.add(r.Kreg.Stored(ref.Repository), inStore)
	if source := r.sourceOf(ref); source.Repository != ref.Repository {
		repository.add(r.Kreg.Stored(source.Repository), inStore)
	}
	repository.addUpstreams()
	if r.Upstreams != nil {
		repository.add(r.Kreg.Through(r.sourceOf(ref).Repository), viaDaemon)
	}
	return repository
}

// Pin applies the lock to ref. Beside a digest that is not its pin, a tag means
// nothing, as in a pod.
func (r *Resolver) Pin(ref imageref.Ref) (_ imageref.Ref, pinned bool) {
	if digest, ok := r.lookup(ref); ok && digest == cmp.Or(ref.Digest, digest) {
		return ref.WithDigest(digest), true
	}
	if ref.Digest != "" {
		ref.Tag = ""
	}
	_, pinned = r.lookup(ref)
	return ref, pinned
}

func (r *Resolver) lookup(ref imageref.Ref) (digest string, ok bool) {
	if r.Lock == nil {
		return "", false
	}
	return r.Lock.Lookup(ref)
}

// sourceOf returns where a locked alias's image was built, and any other ref as it is.
func (r *Resolver) sourceOf(ref imageref.Ref) imageref.Ref {
	if r.Lock == nil {
		return ref
	}
	if alias, ok := r.Lock.Alias(ref); ok && alias.Digest == ref.Digest {
		return alias.SourceRef()
	}
	return ref
}

// parentFailed gives up the parent for this command, unless it only lacks an image.
func (r *Resolver) parentFailed(ctx context.Context, err error) {
	if ctx.Err() != nil || errors.Is(err, image.ErrNotFound) {
		return
	}
	// Some registries deny what they lack, so a denial says nothing of the next image.
	if !errors.Is(err, upstream.ErrDenied) {
		r.parentDown.Store(true)
	}
	if !r.parentWarned.Swap(true) {
		r.warnf("going on without the parent cache: %v", err)
	}
}

// daemonMayHelp reports whether the daemon may have a route or a login of its own
// for a repository that this process could not read.
func (r *Resolver) daemonMayHelp(ref imageref.Ref, failure error) bool {
	// The daemon would only wait out the same limit again.
	if r.Settings.Offline || errors.Is(failure, upstream.ErrRateLimited) {
		return false
	}
	host, _, _ := ref.Upstream()
	_, named := r.Settings.Upstreams[host]
	parentFailed := r.Settings.Parent != nil && r.parentWarned.Load()
	return named || parentFailed
}

func (r *Resolver) warnf(format string, args ...any) {
	if r.Log != nil {
		r.Log.Warnf(format, args...)
	}
}

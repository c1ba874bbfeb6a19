// Package engineimage decides what an image's name means to the engine during a
// run. It fetches the image through kreg, records it, and loads it into the engine,
// which therefore needs no route to kreg and no trust in it.
package engineimage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/api/resolver"
	"github.com/kreg-dev/kreg/internal/hermetic/pull"
	"github.com/kreg-dev/kreg/internal/host/engine"
	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// Supplier provides the images of one run. It is safe for concurrent use.
type Supplier struct {
	Engine *engine.Engine
	// Kreg's requests belong to the run.
	Kreg    *client.Client
	Offline bool
	// Resolver returns a new one, with the project's pins and settings as they are now.
	Resolver func(context.Context) (*resolver.Resolver, error)
	Log      logrus.FieldLogger

	// turns has the requests for one name wait for each other.
	turns memo[imageref.Ref, *sync.Mutex]
	// made are the tags that the run has given to images of its own.
	made memo[imageref.Ref, bool]
	// local are the tags, each with an image's ID as its digest, that no registry has given.
	local memo[imageref.Ref, bool]
	// resolved are the digests that unpinned tags had, so that only a pull asks again.
	resolved memo[imageref.Ref, string]
	// aliases say what the names that images were loaded under stand for.
	aliases memo[imageref.Ref, alias]
	warned  memo[string, bool]
}

// Policy says when an image is fetched, as `docker run --pull` does.
type Policy int

// The policies. Under each, an image that the engine has from a registry is recorded,
// and is replaced if its name means another to kreg.
const (
	// Never leaves it to the engine to say that it lacks an image.
	Never Policy = iota
	Missing
	// Always takes the registry's image even over one that was made on this machine.
	Always
)

// Request asks for an image.
type Request struct {
	// Name is as the client wrote it, and may be an ID.
	Name   string
	Policy Policy
	// Platform is nil for that of the image that the engine has, or else the engine's own.
	Platform *v1.Platform
	// Logins are the client's own, by registry.
	Logins map[string]upstream.Credential
	// KeepTag leaves the tag as it is, for a caller that goes by [Result.Name] alone.
	KeepTag bool
}

// Result says how the engine has an image.
type Result struct {
	// Name is what to ask the engine for. It is the request's own for a tag, but an
	// engine gives a digest only to what it has pulled itself.
	Name string
	// Digest is empty if the request is the engine's to answer.
	Digest string
	// Changed says that the engine did not have the image under that name.
	Changed bool
}

// IsOutside reports whether a name is of another registry than kreg or one on this machine.
func (s *Supplier) IsOutside(name string) bool {
	_, outside := s.parse(name)
	return outside
}

func (s *Supplier) parse(name string) (_ imageref.Ref, outside bool) {
	home := s.Kreg.Home()
	ref, err := home.Parse(name)
	if err != nil || image.IsDigest(name) {
		return ref, false
	}
	if ref.Digest != "" {
		ref.Tag = ""
	}
	written, _ := imageref.Home{}.Parse(name)
	host, _, _ := written.Upstream()
	return ref, !home.Owns(host) && !engine.IsLocal(host) && !engine.IsLoadedName(name)
}

// Made notes that the run gives a tag to an image of its own, which no pin then replaces.
func (s *Supplier) Made(name string) {
	if ref, outside := s.parse(name); outside {
		s.made.set(ref, true)
	}
}

// Ensure makes a name mean to the engine what it means to kreg, unless its image
// was made on this machine. The error matches [image.ErrNotFound] where the engine
// would have answered 404.
func (s *Supplier) Ensure(ctx context.Context, request Request) (Result, error) {
	untouched := Result{Name: request.Name}
	ref, outside := s.parse(request.Name)
	if !outside {
		return untouched, nil
	}
	turn := s.turns.getOrSet(ref, new(sync.Mutex))
	turn.Lock()
	defer turn.Unlock()

	held, err := s.find(ctx, ref, request.Name)
	if err != nil {
		return untouched, err
	}
	isOwn := held != nil && request.Policy != Always && (s.made.get(ref) || !held.hasName(ref))
	if isOwn || (held == nil && request.Policy == Never) {
		return untouched, nil
	}
	j, err := s.newJob(ctx, request, ref, held)
	if err != nil {
		return untouched, err
	}
	defer j.close()
	result, err := j.run(ctx)
	if errors.Is(err, errLeftAlone) {
		return untouched, nil
	}
	if err != nil {
		return untouched, fmt.Errorf("%s: %w", ref, err)
	}
	return result, nil
}

// errLeftAlone ends a job whose request is the engine's to answer.
var errLeftAlone = errors.New("the image is left to the engine")

// job is one request for an upstream's image.
type job struct {
	*Supplier
	request Request
	ref     imageref.Ref
	// held is what the engine has under the name, or nil.
	held     *heldImage
	platform v1.Platform
	puller   *pull.Puller
	// pin is empty unless kreg.lock has the name.
	pin string
}

func (s *Supplier) newJob(ctx context.Context, request Request, ref imageref.Ref, held *heldImage) (*job, error) {
	images, err := s.Resolver(ctx)
	if err != nil {
		return nil, err
	}
	j := &job{Supplier: s, request: request, ref: ref, held: held, platform: s.Engine.Platform}
	if request.Platform != nil {
		j.platform = *request.Platform
	} else if held != nil && request.Policy != Always {
		j.platform = held.platform()
	}
	j.puller = &pull.Puller{Resolver: images, Platforms: image.Platforms{j.platform}}
	j.pin, _ = images.Lock.Lookup(ref)
	if s.Offline || images.Settings.Offline {
		images.Settings.Offline = true
		images.Upstreams = nil
		return j, nil
	}
	images.Upstreams, err = withLogin(images.Upstreams, j.host(), request.Logins[j.host()])
	return j, err
}

func (j *job) close() {
	if j.puller.Upstreams != nil {
		j.puller.Upstreams.Close()
	}
}

func (j *job) host() string {
	host, _, _ := j.ref.Upstream()
	return host
}

func (j *job) run(ctx context.Context) (Result, error) {
	mayKeep := j.held != nil && j.request.Policy != Always
	if slices.Contains(j.puller.Settings.Direct, j.host()) {
		if mayKeep {
			return Result{}, errLeftAlone
		}
		return Result{}, j.leaveToEngine(ctx, "its registry is under direct: in kreg.yaml")
	}
	if mayKeep && j.pin == "" {
		local, err := j.isLocal(ctx)
		if err != nil {
			return Result{}, err
		}
		if local {
			return Result{}, errLeftAlone
		}
	}
	row, err := j.fetch(ctx)
	if err != nil {
		return j.recover(ctx, err)
	}
	if err := j.record(ctx, row); err != nil {
		return Result{}, err
	}
	return j.install(ctx, row.Digest)
}

func (s *Supplier) warnOnce(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if !s.warned.swap(message, true) {
		s.Log.Warn(message)
	}
}

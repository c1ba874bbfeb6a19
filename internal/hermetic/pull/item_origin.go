package pull

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
	"github.com/kreg-dev/kreg/internal/upstream"
	"github.com/kreg-dev/kreg/internal/upstream/fetch"
	"github.com/kreg-dev/kreg/internal/upstream/git"
	"github.com/kreg-dev/kreg/internal/upstream/helmrepo"
)

// fetchers holds a puller's clients of origins, by whether they have logins.
type fetchers struct {
	mu      sync.Mutex
	clients map[bool]*fetch.Client
}

// fetcher returns a client of origins. Finding logins runs credential helpers, so only what may need them asks.
func (p *Puller) fetcher(ctx context.Context, withLogins bool) (*fetch.Client, error) {
	p.fetchers.mu.Lock()
	defer p.fetchers.mu.Unlock()
	if client, ok := p.fetchers.clients[withLogins]; ok {
		return client, nil
	}
	options := p.Upstreams.Options()
	if withLogins && options.Keychain != nil {
		options.Upstreams = withKeychainLogins(ctx, options)
	}
	client, err := fetch.New(options)
	if err != nil {
		return nil, err
	}
	if p.fetchers.clients == nil {
		p.fetchers.clients = map[bool]*fetch.Client{}
	}
	p.fetchers.clients[withLogins] = client
	return client, nil
}

// withKeychainLogins gives each named host the login that the daemon would have for it.
func withKeychainLogins(ctx context.Context, options upstream.Options) map[string]upstream.Upstream {
	named := map[string]upstream.Upstream{}
	for host, u := range options.Upstreams {
		if server, err := upstream.ParseURL(cmp.Or(u.URL, upstream.DefaultURL(host))); err == nil {
			u.Credential = cmp.Or(u.Credential, options.Keychain(ctx, server.Host))
		}
		named[host] = u
	}
	return named
}

// advise adds the next step to a failure to fetch a pin. It returns nil for nil.
func advise(pin api.Item, err error) error {
	if mismatch, ok := errors.AsType[*fetch.MismatchError](err); ok {
		unnamed := *mismatch
		unnamed.Pin.Name = "it" // Every caller names the pin.
		return &unnamed
	}
	isGone := errors.Is(err, upstream.ErrNotFound)
	switch {
	case pin.Private && (isGone || errors.Is(err, upstream.ErrDenied)):
		return fmt.Errorf("%w; it is private: give its host a login under upstreams: in kreg.yaml, "+
			"or bring it with `kreg import`", err)
	case isGone:
		return fmt.Errorf("%w; move the pin with `kreg lock --update`, or bring it with `kreg import`", err)
	}
	return err
}

// Addresses stores the files that addresses give now. They have no pins.
func (p *Puller) Addresses(ctx context.Context, addresses []string) ([]Result, error) {
	name := func(address string) string { return address }
	return eachOf(ctx, "addresses", addresses, name, func(address string) (Result, error) {
		origin, err := p.fetcher(ctx, true)
		if err != nil {
			return Result{}, err
		}
		item, err := p.download(ctx, origin, api.Item{Kind: api.KindFile, Name: address})
		return itemResult(item, item.Size), err
	})
}

// download stores what an item's address gives now, whatever its pin says.
func (p *Puller) download(ctx context.Context, origin *fetch.Client, item api.Item) (api.Item, error) {
	resp, err := origin.Do(ctx, fetch.RequestFor(item, nil))
	if err != nil {
		return api.Item{}, err
	}
	defer resp.Body.Close()
	if err := resp.Err(); err != nil {
		return api.Item{}, err
	}
	return p.put(ctx, api.StoredFile{Key: item.Key(), Item: resp.Describe(item)}, resp.Body)
}

// LatestItem asks the origin itself, past pins and caches, what a pin's name gives now.
// For an image that is no longer missing it returns an Item of [api.KindImage], with the digest.
func (p *Puller) LatestItem(ctx context.Context, pin api.Item) (api.Item, error) {
	origin, err := p.fetcher(ctx, pin.Private)
	if err != nil {
		return api.Item{}, err
	}
	switch {
	case pin.Kind == api.KindGit:
		return git.Current(ctx, origin, pin)
	case pin.Kind == api.KindMissing:
		return p.latestOfMissing(ctx, origin, pin)
	case pin.Digest == "": // a repository that gave no chart
		return pin, nil
	}
	wanted := pin
	if pin.Latest {
		wanted, err = helmrepo.Newest(ctx, origin, pin)
		if err != nil {
			return api.Item{}, err
		}
	}
	latest, err := p.download(ctx, origin, wanted)
	if latest.Digest == pin.Digest && latest.Name == pin.Name {
		return pin, nil // A branch moves far more often than one of its files.
	}
	return latest, err
}

func (p *Puller) latestOfMissing(ctx context.Context, origin *fetch.Client, pin api.Item) (api.Item, error) {
	var found api.Item
	var err error
	if lockfile.IsAddress(pin.Name) {
		file := pin
		file.Kind = api.KindFile
		found, err = p.download(ctx, origin, file)
	} else {
		found, err = p.findImage(ctx, pin.Name)
	}
	if errors.Is(err, upstream.ErrNotFound) || errors.Is(err, image.ErrNotFound) {
		return pin, nil
	}
	return found, err
}

func (p *Puller) findImage(ctx context.Context, name string) (api.Item, error) {
	ref, err := imageref.FromString(name)
	if err != nil {
		return api.Item{}, err
	}
	m, err := p.Upstreams.Images(ref).Manifest(ctx, ref.Identifier())
	if err != nil {
		return api.Item{}, err
	}
	return api.Item{Kind: api.KindImage, Name: name, Digest: m.Digest.String()}, nil
}

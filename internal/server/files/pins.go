package files

import (
	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/artifact"
	"github.com/kreg-dev/kreg/internal/server/store"
	"github.com/kreg-dev/kreg/internal/upstream/git"
)

// Pinned returns the manifests that a project's pins need, each with its pin. They need not be stored.
func (f *Files) Pinned(dir string, pins []api.Item) map[store.Ref]api.Item {
	needed := map[store.Ref]api.Item{}
	for _, repo := range []string{artifact.Shared, artifact.PrivateTo(dir)} {
		for _, pin := range pins {
			for _, d := range f.manifestsOf(repo, pin) {
				needed[store.Ref{Repo: repo, Digest: d}] = pin
			}
		}
	}
	return needed
}

func (f *Files) manifestsOf(repo string, pin api.Item) []digest.Digest {
	if pin.Kind == api.KindGit {
		return f.entriesOf(repo, git.Key(pin))
	}
	if pin.Digest == "" {
		return nil
	}
	manifests := []digest.Digest{digest.Digest(artifact.BodyRef(pin).Digest)}
	for _, d := range f.entriesOf(repo, pin.Key()) {
		if item, _ := f.Describe(store.Ref{Repo: repo, Digest: d}); item.Digest == pin.Digest {
			manifests = append(manifests, d)
		}
	}
	return manifests
}

// entriesOf returns the manifests that are stored under a key, whichever server they came from.
func (f *Files) entriesOf(repo, key string) []digest.Digest {
	tag, _ := f.store.Tag(repo, artifact.Tag(key)) // one that cannot be read fails the scan of the store
	return tag.AllCached()
}

// Describe returns the item of a stored entry. It reports false for any other manifest.
func (f *Files) Describe(ref store.Ref) (api.Item, bool) {
	if !artifact.IsReserved(ref.Repo) {
		return api.Item{}, false
	}
	m, err := f.store.Manifest(ref)
	if err != nil {
		return api.Item{}, false
	}
	entry, err := artifact.ParseEntry(m.Body)
	return entry.Item, err == nil
}

package gitremote

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/gateway"
	"github.com/kreg-dev/kreg/internal/upstream/git"
)

// storedBundle is a bundle that is open in the store.
type storedBundle struct {
	*git.Bundle
	file  *gateway.File
	depth int
}

func (b *storedBundle) Close() error {
	return b.file.Close()
}

// seekingReader reads at offsets, for one goroutine.
type seekingReader struct {
	file io.ReadSeeker
}

func (s seekingReader) ReadAt(p []byte, offset int64) (int, error) {
	if _, err := s.file.Seek(offset, io.SeekStart); err != nil {
		return 0, err
	}
	return io.ReadFull(s.file, p)
}

func (repo *repository) openBundle(item api.Item) (*storedBundle, error) {
	file, err := repo.request.Stored(git.Key(item))
	if err != nil {
		return nil, err
	}
	bundle, err := git.OpenBundle(seekingReader{file}, file.Item.Size)
	if err != nil {
		file.Close()
		return nil, err
	}
	return &storedBundle{Bundle: bundle, file: file, depth: item.Depth}, nil
}

// bundleFor returns a bundle that holds refs to at least depth. Clients that
// need the same one wait for one download.
func (repo *repository) bundleFor(refs []git.Ref, depth int) (*storedBundle, error) {
	if stored := repo.findBundle(refs, depth); stored != nil {
		return repo.share(stored, refs)
	}
	first := repo.itemsFor(refs, depth)[0]
	if repo.request.Offline() {
		return nil, repo.request.Refuse(first)
	}
	unlock, err := repo.protocol.lock(repo.request.Context(), repo.remote.URL)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if stored := repo.findBundle(refs, depth); stored != nil {
		return repo.share(stored, refs)
	}
	if err := repo.download(refs, depth); err != nil {
		return nil, repo.fail(git.RefOf(first), err)
	}
	repo.contacted = true
	return repo.openBundle(first)
}

func (p *Protocol) lock(ctx context.Context, address string) (unlock func(), err error) {
	value, _ := p.downloads.LoadOrStore(address, make(chan struct{}, 1))
	slot := value.(chan struct{})
	select {
	case slot <- struct{}{}:
		return func() { <-slot }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// findBundle returns nil if no one bundle holds all of refs.
func (repo *repository) findBundle(refs []git.Ref, depth int) *storedBundle {
	var ids []string
	for _, ref := range refs {
		ids = append(ids, ref.ID())
	}
	deepEnough := filter(slices.Concat(repo.pins, repo.recorded()), func(item api.Item) bool {
		related := isOthers(item) || slices.Contains(ids, git.RefOf(item).ID())
		return related && !git.Deeper(depth, item.Depth)
	})
	for _, candidate := range git.Files(slices.Concat(deepEnough, repo.itemsFor(refs, depth))) {
		stored, err := repo.openBundle(candidate.Item)
		if err != nil {
			continue
		}
		if stored.Covers(ids) {
			return stored
		}
		stored.Close()
	}
	return nil
}

// share makes a bundle that was found by one pin's key findable by the key of
// each of refs, since an export has only the lock to go by.
func (repo *repository) share(stored *storedBundle, refs []git.Ref) (*storedBundle, error) {
	repo.remote.Private = stored.file.Item.Private
	for _, entry := range git.Files(repo.itemsFor(refs, stored.depth)) {
		existing, err := repo.request.Stored(entry.Key)
		if err == nil {
			existing.Close()
			continue
		}
		if errors.Is(err, gateway.ErrNotStored) {
			body := io.NewSectionReader(seekingReader{stored.file}, 0, stored.file.Item.Size)
			_, err = repo.request.Store(entry.Key, entry.Item, body)
		}
		if err != nil {
			stored.Close()
			return nil, err
		}
	}
	return stored, nil
}

func (repo *repository) download(refs []git.Ref, depth int) error {
	file, err := repo.request.TempFile()
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := repo.remote.Download(repo.request.Context(), file, refs, depth); err != nil {
		return err
	}
	for _, entry := range git.Files(repo.itemsFor(refs, depth)) {
		body := io.NewSectionReader(file, 0, api.MaxFileSize+1)
		if _, err := repo.request.Store(entry.Key, entry.Item, body); err != nil {
			return err
		}
	}
	return nil
}

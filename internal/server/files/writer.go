package files

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/artifact"
	"github.com/kreg-dev/kreg/internal/server/projects"
	"github.com/kreg-dev/kreg/internal/server/store"
	"github.com/kreg-dev/kreg/internal/upstream/fetch"
)

// ErrTooLarge reports a body past the limit.
var ErrTooLarge = fmt.Errorf("it is larger than the limit of %d GiB; add its host to direct: in kreg.yaml",
	api.MaxFileSize>>30)

// Place says how a body can be found besides by its digest.
type Place struct {
	Project projects.Project
	// Key is empty for a body that only a pin keeps.
	Key string
	// Host, if set, keeps the entry from the projects that map that host to another server.
	Host string
}

// Writer receives one body. Nobody can find it until Commit. Any goroutine may call ReadAt.
type Writer struct {
	files *Files
	blob  *store.Writer
}

// NewWriter starts a body. The caller must Close it.
func (f *Files) NewWriter() *Writer { return &Writer{files: f, blob: f.store.NewWriter(digest.SHA256)} }

// Put stores a body under key, which may be empty. It returns the item with its Digest, Size and Text.
func (f *Files) Put(
	ctx context.Context, project projects.Project, key string, entry artifact.Entry, body io.Reader,
) (api.Item, error) {
	w := f.NewWriter()
	defer w.Close()
	if err := w.Receive(body, -1, nil); err != nil {
		return api.Item{}, err
	}
	entry, err := w.Commit(ctx, Place{Project: project, Key: key}, entry)
	return entry.Item, err
}

// Receive reads a body whose announced size may be -1. progress, if not nil, is told each new size.
func (w *Writer) Receive(body io.Reader, size int64, progress func(size int64)) error {
	if size > api.MaxFileSize {
		return ErrTooLarge
	}
	if err := w.files.store.CheckRoom(size); err != nil {
		return err
	}
	if err := w.blob.Append(io.LimitReader(body, api.MaxFileSize+1), progress); err != nil {
		return err
	}
	if w.blob.Size() > api.MaxFileSize {
		return ErrTooLarge
	}
	return nil
}

// ReadAt reads bytes that Receive has reported.
func (w *Writer) ReadAt(p []byte, offset int64) (int, error) { return w.blob.ReadAt(p, offset) }

// Close discards the body unless it was committed.
func (w *Writer) Close() { w.blob.Close() }

// Commit stores the body, and returns the entry with its Digest, Size and Text.
// If the entry has another Digest, the error is a [fetch.MismatchError].
func (w *Writer) Commit(ctx context.Context, place Place, entry artifact.Entry) (artifact.Entry, error) {
	got := w.blob.Digest()
	if entry.Digest != "" && entry.Digest != got.String() {
		return entry, &fetch.MismatchError{Pin: entry.Item, Got: got.String()}
	}
	entry.Digest = got.String()
	entry.Size = w.blob.Size()
	if err := w.addText(&entry.Item); err != nil {
		return entry, err
	}

	repo := artifact.Shared
	if entry.Private {
		repo = artifact.PrivateTo(place.Project.Dir)
	}
	// As pushed, so that prune spares it until its manifest is there.
	if err := w.blob.Commit(store.Ref{Repo: repo, Digest: got}, store.Pushed); err != nil {
		return entry, err
	}
	if place.Key != "" {
		name := store.Name{Repo: repo, Tag: artifact.Tag(place.Key), Origin: store.Cached}
		if place.Host != "" {
			name.Mirror = place.Project.Mirrors.OfHost(place.Host)[0]
		}
		if err := w.files.putManifest(ctx, name, entry.Manifest()); err != nil {
			return entry, err
		}
	}
	return entry, w.files.putBodyManifest(ctx, repo, entry.Item)
}

func (w *Writer) addText(item *api.Item) error {
	item.Text = ""
	if item.Size == 0 || item.Size > api.MaxTextSize {
		return nil
	}
	body := make([]byte, item.Size)
	if _, err := w.blob.ReadAt(body, 0); err != nil {
		return err
	}
	item.Text = fetch.Text(*item, body)
	return nil
}

func (f *Files) putBodyManifest(ctx context.Context, repo string, item api.Item) error {
	return f.putManifest(ctx, store.Name{Repo: repo, Origin: store.Pinned}, artifact.BodyManifest(item))
}

func (f *Files) putManifest(ctx context.Context, name store.Name, body []byte) error {
	m, err := store.ParseManifest(body, digest.SHA256)
	if err != nil {
		return err
	}
	if err := f.putConfig(); err != nil {
		return err
	}
	return f.store.PutManifest(ctx, name, m)
}

func (f *Files) putConfig() error {
	ref := store.Ref{Repo: artifact.Shared, Digest: digest.FromString(artifact.Config)}
	if f.store.HasBlob(ref) {
		return nil
	}
	config := f.store.NewWriter(digest.SHA256)
	defer config.Close()
	if err := config.Append(strings.NewReader(artifact.Config), nil); err != nil {
		return err
	}
	return config.Commit(ref, store.Cached)
}

package lockfile

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/moby/sys/atomicwriter"
	"go.yaml.in/yaml/v3"

	"github.com/kreg-dev/kreg/internal/base/text"
	"github.com/kreg-dev/kreg/internal/base/yamlfile"
)

// The first line of a file with only images, and of any other.
const (
	header      = "# The images that this project's tests pull. Maintain it with `kreg lock`."
	itemsHeader = "# What this project's tests fetch. Maintain it with `kreg lock`."
)

// Update reads the kreg.lock at path, lets change alter it, and replaces the
// file at once. Other kregs that update it wait their turn. A file whose pins
// stay the same is not touched, and a rewritten one keeps its comments and line endings.
func Update(ctx context.Context, path string, change func(*File) error) (*File, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	lock, err := lockFolder(ctx, filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("waiting for another kreg to finish with %s: %w", path, err)
	}
	defer lock.Close()

	f, source, err := read(path)
	if err != nil {
		return nil, err
	}
	before := f.document()
	if err := change(f); err != nil {
		return nil, err
	}
	after := f.document()
	if source != nil && before.equal(after) {
		return f, nil
	}
	if err := write(path, after, source); err != nil {
		return nil, fmt.Errorf("writing %s: %w", path, err)
	}
	return f, nil
}

// encode refuses to write what could not be read back.
func encode(doc document, old *yamlfile.File, crlf bool) ([]byte, error) {
	var root yaml.Node
	if err := root.Encode(doc); err != nil {
		return nil, err
	}
	root.Content[0].HeadComment = header
	if old != nil {
		var oldRoot yaml.Node
		old.Decode(&oldRoot)
		copyComments(&root, &oldRoot)
	}
	updateHeader(root.Content[0], doc.Version)
	data, err := yamlfile.Marshal(&root)
	if err != nil {
		return nil, err
	}
	if crlf {
		data = bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n"))
	}
	if len(data) > yamlfile.MaxSize {
		return nil, fmt.Errorf("it would be larger than the limit of %d MiB; "+
			"drop unused pins with `kreg lock --tidy`, or split the project", yamlfile.MaxSize>>20)
	}
	written, err := yamlfile.Parse("the new content", data)
	if err != nil {
		return nil, err
	}
	if _, err := decode(written); err != nil {
		return nil, err
	}
	return data, nil
}

// updateHeader makes kreg's own comment, if the file still has it, fit the version.
func updateHeader(first *yaml.Node, version int) {
	if version == imagesVersion {
		first.HeadComment = strings.Replace(first.HeadComment, itemsHeader, header, 1)
		return
	}
	first.HeadComment = strings.Replace(first.HeadComment, header, itemsHeader, 1)
}

// hasCRLF goes by the first line of the file at path, which need not exist.
func hasCRLF(path string) bool {
	data, _ := os.ReadFile(path)
	first, _, _ := bytes.Cut(text.Decode(data), []byte("\n"))
	return bytes.HasSuffix(first, []byte("\r"))
}

// lockFolder locks the folder itself, which leaves no file in the project.
// Windows and NFS cannot, and get a file in the temporary folder.
func lockFolder(ctx context.Context, dir string) (*flock.Flock, error) {
	const poll = 10 * time.Millisecond
	folder := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	_, err := folder.TryLockContext(ctx, poll)
	if err == nil {
		return folder, nil
	}
	if ctx.Err() != nil {
		return nil, err
	}
	name := fmt.Sprintf("kreg-%.8x.lock", sha256.Sum256([]byte(dir)))
	file := flock.New(filepath.Join(os.TempDir(), name))
	if _, err := file.TryLockContext(ctx, poll); err != nil {
		return nil, err
	}
	return file, nil
}

// write replaces the file at path, and keeps its mode and the comments of old, which may be nil.
func write(path string, doc document, old *yamlfile.File) error {
	data, err := encode(doc, old, hasCRLF(path))
	if err != nil {
		return err
	}
	mode := fs.FileMode(0o644)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	return atomicwriter.WriteFile(path, data, mode)
}

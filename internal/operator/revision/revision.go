// Package revision reads files as they were at a git revision, and leaves the repository as it is.
package revision

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/kreg-dev/kreg/internal/host/program"
	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
)

// Repository is the git repository around a folder.
type Repository struct {
	// Dir is the folder. The default is the working directory.
	Dir string
}

func (r Repository) git(ctx context.Context, args ...string) (string, error) {
	out, err := program.Command{Name: "git", Args: args, Dir: r.Dir}.Output(ctx)
	return strings.TrimSuffix(string(out), "\n"), err
}

func (r Repository) tree(ctx context.Context, revision string) (string, error) {
	return r.git(ctx, "rev-parse", "--verify", "--end-of-options", revision+"^{tree}")
}

// Has tells whether a name is a revision of the repository.
func (r Repository) Has(ctx context.Context, revision string) bool {
	_, err := r.tree(ctx, revision)
	return err == nil
}

// Tags lists the repository's tags.
func (r Repository) Tags(ctx context.Context) ([]string, error) {
	out, err := r.git(ctx, "for-each-ref", "--format=%(refname:strip=2)", "refs/tags")
	return strings.Fields(out), err
}

// Copy is a path of a revision, written to disk.
type Copy struct {
	// Path is where it is now.
	Path string
	// labels turn the copy's paths into REV:PATH.
	labels *strings.Replacer
}

// Label writes each path of the copy in a text as REV:PATH.
func (c Copy) Label(text string) string { return c.labels.Replace(text) }

// LabelObjects is Label for the file that each object came from.
func (c Copy) LabelObjects(objects []kubeyaml.Object) {
	for i := range objects {
		objects[i].File = c.Label(objects[i].File)
	}
}

// LabelError is Label for an error. That of the zero Copy returns err as it is.
func (c Copy) LabelError(err error) error {
	if c.labels == nil {
		return err
	}
	return errors.New(c.Label(err.Error()))
}

// Holds tells whether a revision has a path, which is written as for CheckOut.
func (r Repository) Holds(ctx context.Context, revision, name string) bool {
	_, err := r.git(ctx, "rev-parse", "--verify", "--end-of-options", revision+":"+filepath.ToSlash(name))
	return err == nil
}

// CheckOut writes a path of a revision, with what it may refer to, into a new
// folder below scratch. As in git, the path is from the top of the repository
// unless it starts with "./" or "../".
func (r Repository) CheckOut(ctx context.Context, revision, name, scratch string) (Copy, error) {
	tree, err := r.tree(ctx, revision)
	if err != nil {
		return Copy{}, fmt.Errorf("%q is not a git revision here; if it is a tag or a branch, fetch it: %w", revision, err)
	}
	out, err := r.git(ctx, "rev-parse", "--show-toplevel", "--show-prefix")
	if err != nil {
		return Copy{}, err
	}
	top, here, _ := strings.Cut(out, "\n")
	name = filepath.ToSlash(name)
	if first, _, _ := strings.Cut(name, "/"); first == "." || first == ".." {
		name = path.Join(here, name)
	}
	name = path.Clean(name)

	dir, err := os.MkdirTemp(scratch, "revision")
	if err != nil {
		return Copy{}, err
	}
	files := filepath.Join(dir, "files") + string(filepath.Separator)
	own := index{top: top, file: filepath.Join(dir, "index")}
	if err := own.checkOut(ctx, tree, name, files); err != nil {
		return Copy{}, fmt.Errorf("%s:%s: %w", revision, name, err)
	}
	return Copy{Path: filepath.Join(files, name), labels: strings.NewReplacer(files, revision+":")}, nil
}

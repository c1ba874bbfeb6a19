package crdcheck

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/kreg-dev/kreg/internal/host/program"
)

// treeOf resolves a revision of the repository around the working directory.
func treeOf(ctx context.Context, revision string) (string, error) {
	out, err := program.Output(ctx, "git", "rev-parse", "--verify", "--end-of-options", revision+"^{tree}")
	return strings.TrimSpace(string(out)), err
}

func isRevision(ctx context.Context, revision string) bool {
	_, err := treeOf(ctx, revision)
	return err == nil
}

// openRevision reads a path as it was at a revision. As in git, the path is
// from the top of the repository unless it starts with "./" or "../".
func (in *reader) openRevision(ctx context.Context, revision, name string) (source, error) {
	tree, err := treeOf(ctx, revision)
	if err != nil {
		return source{}, fmt.Errorf("%q is not a git revision here; if it is a tag or a branch, fetch it: %w", revision, err)
	}
	out, err := program.Output(ctx, "git", "rev-parse", "--show-toplevel", "--show-prefix")
	if err != nil {
		return source{}, err
	}
	top, here, _ := strings.Cut(strings.TrimSuffix(string(out), "\n"), "\n")
	name = filepath.ToSlash(name)
	if first, _, _ := strings.Cut(name, "/"); first == "." || first == ".." {
		name = path.Join(here, name)
	}
	name = path.Clean(name)

	scratch, err := os.MkdirTemp("", "kreg-crd-")
	if err != nil {
		return source{}, err
	}
	defer os.RemoveAll(scratch)
	files := filepath.Join(scratch, "files") + string(filepath.Separator)
	if err := checkOut(ctx, top, filepath.Join(scratch, "index"), files, tree, name); err != nil {
		return source{}, fmt.Errorf("%s:%s: %w", revision, name, err)
	}

	label := strings.NewReplacer(files, revision+":")
	s, err := in.openPath(ctx, filepath.Join(files, name))
	if err != nil {
		return source{}, errors.New(label.Replace(err.Error()))
	}
	for i := range s.objects {
		s.objects[i].File = label.Replace(s.objects[i].File)
	}
	return s, nil
}

// checkOut writes a path of a tree below dest. It works through an index of its
// own, so the repository is left as it is; `git archive` would skip the files
// that are marked export-ignore.
func checkOut(ctx context.Context, top, index, dest, tree, name string) error {
	git := func(stdin string, args ...string) (string, error) {
		command := program.Command{
			Name:  "git",
			Args:  append([]string{"--literal-pathspecs", "-c", "core.splitIndex=false"}, args...),
			Dir:   top,
			Env:   []string{"GIT_INDEX_FILE=" + index},
			Stdin: stdin,
		}
		out, err := command.Output(ctx)
		return string(out), err
	}
	if _, err := git("", "read-tree", tree); err != nil {
		return err
	}
	listing, err := git("", "ls-files", "-z", "--stage", "--", name)
	if err != nil {
		return err
	}
	if listing == "" {
		return errors.New(`no such path at that revision; write it from the top of the repository, or start it with "./"`)
	}

	var names strings.Builder
	for entry := range strings.SplitSeq(strings.TrimSuffix(listing, "\x00"), "\x00") {
		_, file, _ := strings.Cut(entry, "\t")
		isLink := strings.HasPrefix(entry, "120000 ")
		if isLink {
			// Charts often link to the CRDs elsewhere in the repository.
			_, err := git("", "checkout-index", "--all", "--prefix="+dest)
			return err
		}
		names.WriteString(file + "\x00")
	}
	_, err = git(names.String(), "checkout-index", "-z", "--stdin", "--prefix="+dest)
	return err
}

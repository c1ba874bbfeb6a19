package revision

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/host/program"
	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
)

// An index is a git index beside the repository's own. `git archive` would need
// none, but skips the files that are marked export-ignore.
type index struct{ top, file string }

func (x index) git(ctx context.Context, stdin string, args ...string) (string, error) {
	command := program.Command{
		Name:  "git",
		Args:  append([]string{"--literal-pathspecs", "-c", "core.splitIndex=false"}, args...),
		Dir:   x.top,
		Env:   []string{"GIT_INDEX_FILE=" + x.file},
		Stdin: stdin,
	}
	out, err := command.Output(ctx)
	return string(out), err
}

func (x index) checkOut(ctx context.Context, tree, name, dest string) error {
	if _, err := x.git(ctx, "", "read-tree", tree); err != nil {
		return err
	}
	listing, err := x.git(ctx, "", "ls-files", "-z", "--stage", "--", name)
	if err != nil {
		return err
	}
	if listing == "" {
		return errors.New(`no such path at that revision; write it from the top of the repository, or start it with "./"`)
	}

	// A kustomization just above may say what is added to these files.
	above, err := x.git(ctx, "", append([]string{"ls-files", "--"}, kustomizationsAbove(name)...)...)
	if err != nil {
		return err
	}

	var names strings.Builder
	for entry := range strings.SplitSeq(strings.TrimSuffix(listing, "\x00"), "\x00") {
		_, file, _ := strings.Cut(entry, "\t")
		isLink := strings.HasPrefix(entry, "120000 ")
		if isLink || mayReferOutside(file) || above != "" {
			_, err := x.git(ctx, "", "checkout-index", "--all", "--prefix="+dest)
			return err
		}
		names.WriteString(file + "\x00")
	}
	_, err = x.git(ctx, names.String(), "checkout-index", "-z", "--stdin", "--prefix="+dest)
	return err
}

func kustomizationsAbove(name string) []string {
	var files []string
	for _, file := range kubeyaml.KustomizationNames() {
		files = append(files, path.Join(path.Dir(name), file), path.Join(path.Dir(path.Dir(name)), file))
	}
	return files
}

// mayReferOutside knows the files that name others by a path such as ../base.
func mayReferOutside(file string) bool {
	name := path.Base(file)
	return name == "Chart.yaml" || slices.Contains(kubeyaml.KustomizationNames(), name)
}

package lockfile

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/base/yamlfile"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// document is the file as it is written. An image is one line, in the form that
// a pod or docker pull takes.
type document struct {
	Version int      `yaml:"version"`
	Images  []string `yaml:"images"`
	Aliases []Alias  `yaml:"aliases,omitempty"`
}

// Read reads the kreg.lock at path. If there is none, the result is empty.
func Read(path string) (*File, error) {
	source, err := yamlfile.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return &File{}, nil
	}
	if err != nil {
		return nil, err
	}
	return decode(source)
}

func decode(source *yamlfile.File) (*File, error) {
	if err := source.CheckVersion(Version); err != nil {
		return nil, err
	}
	var doc document
	source.Decode(&doc)
	f := &File{}
	digests := map[string]string{}
	// A repeated line, as a merge leaves it, is harmless unless it disagrees.
	isNew := func(path string, ref imageref.Ref) bool {
		earlier, repeated := digests[Key(ref)]
		if repeated && earlier != ref.Digest {
			source.Problemf(path, "%s is pinned twice, to different digests; delete one of the two", Key(ref))
		}
		digests[Key(ref)] = ref.Digest
		return !repeated
	}
	for i, line := range doc.Images {
		path := fmt.Sprintf("images[%d]", i)
		switch ref, err := (imageref.Home{}).ParseUntagged(line); {
		case err != nil:
			source.Problemf(path, "%v", err)
		case ref.Digest == "":
			source.Problemf(path, "%q has no digest; delete the line, then run `kreg pull %s` and `kreg lock`", line, line)
		case isNew(path, ref):
			f.Images = append(f.Images, ref)
		}
	}
	for i, alias := range doc.Aliases {
		path := fmt.Sprintf("aliases[%d]", i)
		if checkAlias(source, path, alias) && isNew(path, alias.Ref()) {
			f.Aliases = append(f.Aliases, alias)
		}
	}
	if err := source.Err(); err != nil {
		return nil, err
	}
	return f, nil
}

func checkAlias(source *yamlfile.File, path string, alias Alias) bool {
	ok := true
	check := func(key string, valid bool, want string) {
		if !valid {
			source.Problemf(path+"."+key, "must be %s; delete the alias, then run `kreg retag` and `kreg lock`", want)
			ok = false
		}
	}
	tagged := func(name string) bool {
		ref, err := imageref.Home{}.ParseUntagged(name)
		return err == nil && ref.Tag != ""
	}
	check("name", tagged(alias.Name), "an image name with a tag")
	check("source", tagged(alias.Source), "an image name with a tag")
	check("git", alias.Git != "", "a git URL")
	check("branch", alias.Branch != "", "a branch")
	check("commit", alias.Commit != "", "a commit")
	check("digest", digest.Digest(alias.Digest).Validate() == nil, "sha256: and 64 hex digits")
	return ok
}

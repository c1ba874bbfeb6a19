package lockfile

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/base/yamlfile"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// Read reads the kreg.lock at path. If there is none, the result is empty.
func Read(path string) (*File, error) {
	f, _, err := read(path)
	return f, err
}

// read also returns the parsed text, which is nil if there is no file.
func read(path string) (*File, *yamlfile.File, error) {
	source, err := yamlfile.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return &File{}, nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	f, err := decode(source)
	if err != nil {
		return nil, nil, err
	}
	return f, source, nil
}

func decode(source *yamlfile.File) (*File, error) {
	if err := source.CheckVersion(Version); err != nil {
		return nil, err
	}
	var doc document
	source.Decode(&doc)
	d := decoder{source: source, digests: map[string]string{}, paths: map[string]string{}}
	for i, line := range doc.Images {
		d.addImage(fmt.Sprintf("images[%d]", i), line)
	}
	for i, alias := range doc.Aliases {
		d.addAlias(fmt.Sprintf("aliases[%d]", i), alias)
	}
	d.addItems(doc)
	if err := source.Err(); err != nil {
		return nil, err
	}
	return &d.file, nil
}

// decoder fills a File with the sound entries of source, and reports the rest there.
type decoder struct {
	source  *yamlfile.File
	file    File
	digests map[string]string // of images, by Key
	paths   map[string]string // of items, by their key
}

func (d *decoder) addImage(path, line string) {
	ref, err := imageref.Home{}.ParseUntagged(line)
	if err != nil {
		d.source.Problemf(path, "%v", err)
		return
	}
	if ref.Digest == "" {
		d.source.Problemf(path, "%q has no digest; delete the line, then run `kreg pull %s` and `kreg lock`", line, line)
		return
	}
	if repeated := d.record(path, ref); !repeated {
		d.file.Images = append(d.file.Images, ref)
	}
}

func (d *decoder) addAlias(path string, alias Alias) {
	if !checkAlias(d.source, path, alias) {
		return
	}
	if repeated := d.record(path, alias.Ref()); !repeated {
		d.file.Aliases = append(d.file.Aliases, alias)
	}
}

// record notes a pin. A repeated one, as a merge leaves it, is harmless unless it disagrees.
func (d *decoder) record(path string, ref imageref.Ref) (repeated bool) {
	key := Key(ref)
	earlier, repeated := d.digests[key]
	if repeated && earlier != ref.Digest {
		d.source.Problemf(path, "%s is pinned twice, to different digests; delete one of the two", key)
	}
	d.digests[key] = ref.Digest
	return repeated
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

// Package lockfile owns kreg.lock, the file that pins what a project's tests fetch: images,
// files, charts, git refs and names that are missing.
package lockfile

import (
	"cmp"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

const (
	// Version is the newest version of kreg.lock that this kreg reads.
	Version = 2
	// imagesVersion is that of a file with only images and aliases.
	imagesVersion = 1
)

// File is the content of a kreg.lock. The zero value is an empty one.
type File struct {
	// Images each have a digest. One that was asked for by digest has no tag.
	Images  []imageref.Ref
	Aliases []Alias
	// Items are the pins of all other kinds, by [api.Item.Key].
	Items map[string]api.Item
}

// Alias is a name that stands for the image built from the head of a branch.
type Alias struct {
	// Name is the alias, and Source the image that was found. Both have a tag.
	Name   string `yaml:"name" json:"name"`
	Source string `yaml:"source" json:"source"`
	// Git is the URL of the repository that has Branch.
	Git    string `yaml:"git" json:"git"`
	Branch string `yaml:"branch" json:"branch"`
	Commit string `yaml:"commit" json:"commit"`
	Digest string `yaml:"digest" json:"digest"`

	// The rest repeats the user's options, for resolving the branch again.
	Release   string `yaml:"release,omitempty" json:"release,omitempty"`
	CommitTag string `yaml:"commitTag,omitempty" json:"commitTag,omitempty"`
	Alias     string `yaml:"alias,omitempty" json:"alias,omitempty"`
	Depth     int    `yaml:"depth,omitempty" json:"depth,omitempty"`
}

// Ref returns the alias's name with its digest.
func (a Alias) Ref() imageref.Ref { return pinned(a.Name, a.Digest) }

// SourceRef returns where the alias's content can be fetched.
func (a Alias) SourceRef() imageref.Ref { return pinned(a.Source, a.Digest) }

func pinned(name, digest string) imageref.Ref {
	ref, _ := imageref.Home{}.Parse(name) // Checked when the file is read or written.
	return ref.WithDigest(digest)
}

// Key returns what identifies ref's entry: its name and tag, or with no tag its
// name and digest.
func Key(ref imageref.Ref) string {
	if ref.Tag != "" {
		ref.Digest = ""
	}
	return ref.String()
}

// Refs returns the images that are pinned, aliases included, in order.
func (f *File) Refs() []imageref.Ref {
	refs := slices.Clone(f.Images)
	for _, alias := range f.Aliases {
		refs = append(refs, alias.Ref())
	}
	slices.SortFunc(refs, compare)
	return refs
}

// Lookup returns the digest that ref is pinned to. A ref with no tag is pinned
// if any entry of its repository has its digest.
func (f *File) Lookup(ref imageref.Ref) (digest string, ok bool) {
	matches := func(pin imageref.Ref) bool {
		if pin.Repository != ref.Repository {
			return false
		}
		if ref.Tag == "" {
			return pin.Digest == ref.Digest
		}
		return pin.Tag == ref.Tag
	}
	if i := slices.IndexFunc(f.Images, matches); i >= 0 {
		return f.Images[i].Digest, true
	}
	for _, alias := range f.Aliases {
		if matches(alias.Ref()) {
			return alias.Digest, true
		}
	}
	return "", false
}

// Alias returns the alias that has ref's name and tag.
func (f *File) Alias(ref imageref.Ref) (Alias, bool) {
	for _, alias := range f.Aliases {
		if Key(alias.Ref()) == Key(ref) {
			return alias, true
		}
	}
	return Alias{}, false
}

// Set pins ref, in place of any entry with the same Key.
func (f *File) Set(ref imageref.Ref) {
	f.Remove(ref)
	f.Images = append(f.Images, ref)
}

// SetAlias records an alias, in place of any entry of that name.
func (f *File) SetAlias(alias Alias) {
	f.Remove(alias.Ref())
	f.Aliases = append(f.Aliases, alias)
}

// Remove drops the image or alias with ref's Key.
func (f *File) Remove(ref imageref.Ref) {
	key := Key(ref)
	f.Images = slices.DeleteFunc(f.Images, func(pin imageref.Ref) bool {
		return pin.Repository == ref.Repository && Key(pin) == key
	})
	f.Aliases = slices.DeleteFunc(f.Aliases, func(alias Alias) bool { return Key(alias.Ref()) == key })
}

// Pins returns the file as the daemon takes it, for the project in dir.
func (f *File) Pins(dir string) api.Pins {
	pins := api.Pins{Project: dir, Images: []api.Pin{}}
	for _, ref := range f.Refs() {
		pins.Images = append(pins.Images, api.Pin{Name: ref.WithDigest("").String(), Digest: ref.Digest})
	}
	return pins
}

func compare(a, b imageref.Ref) int {
	return cmp.Or(cmp.Compare(a.Repository, b.Repository), cmp.Compare(a.Tag, b.Tag), cmp.Compare(a.Digest, b.Digest))
}

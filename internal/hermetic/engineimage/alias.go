package engineimage

import (
	"slices"

	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// alias is what a name that kreg has loaded an image under stands for.
type alias struct {
	// ref has a digest and no tag.
	ref imageref.Ref
	// written is how a client last wrote that, if one has.
	written string
}

func (j *job) noteAlias(loaded imageref.Ref, digest string) {
	a := j.aliases.get(loaded)
	a.ref = imageref.Ref{Repository: j.ref.Repository, Digest: digest}
	if j.ref.Digest != "" {
		a.written = j.request.Name
	}
	j.aliases.set(loaded, a)
}

// Written returns the names that clients wrote, by those that the engine was given in their place.
func (s *Supplier) Written() map[string]string {
	written := map[string]string{}
	for loaded, a := range s.aliases.all() {
		if a.written != "" {
			written[loaded.String()] = a.written
		}
	}
	return written
}

// HasAliases reports whether [Supplier.AsPulled] could change anything.
func (s *Supplier) HasAliases() bool { return len(s.aliases.all()) > 0 }

// AsPulled returns an image's tags and repository digests as they would be if the
// engine had pulled it. digest is empty for an image that the run did not get from kreg.
func (s *Supplier) AsPulled(tags, digests []string) (pulledTags, pulledDigests []string, digest string) {
	pulledTags = []string{}
	pulledDigests = slices.Clone(digests)
	var added []string
	for _, tag := range tags {
		loaded, _ := imageref.Home{}.ParseUntagged(tag)
		a := s.aliases.get(loaded)
		if a.ref.Digest == "" {
			pulledTags = append(pulledTags, tag)
			continue
		}
		// All but Docker's classic store make up a digest for what they load.
		repository := imageref.WithoutTag(tag)
		isMadeUp := func(name string) bool { return imageref.WithoutTag(name) == repository }
		pulledDigests = slices.DeleteFunc(pulledDigests, isMadeUp)
		digest = a.ref.Digest
		added = append(added, repository+"@"+digest)
	}
	return pulledTags, append(added, pulledDigests...), digest
}

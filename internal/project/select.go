package project

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// Select returns the images that names mean, or all if there are no names.
func (p *Project) Select(home imageref.Home, names []string) ([]*Image, error) {
	if len(p.Images) == 0 {
		return nil, p.noImagesError()
	}
	var selected []*Image
	if len(names) == 0 {
		for i := range p.Images {
			selected = append(selected, &p.Images[i])
		}
	}
	for _, name := range names {
		matches := p.Matching(home, name)
		if len(matches) == 0 {
			return nil, p.noMatchError(name)
		}
		selected = append(selected, matches...)
	}
	return selected, nil
}

func (p *Project) noImagesError() error {
	const orElsewhere = "or choose another folder with --project"
	if err := p.RequireConfig(); err != nil {
		return fmt.Errorf("%w; write one that lists images:, %s", err, orElsewhere)
	}
	return fmt.Errorf("there are no images in %s; list them under images:, %s", p.Path(ConfigFile), orElsewhere)
}

func (p *Project) noMatchError(name string) error {
	var known []string
	for _, image := range p.Images {
		// An image whose name could not be expanded may be the one that was meant.
		if image.Name == "" {
			return image.Err
		}
		known = append(known, image.Name)
	}
	return fmt.Errorf("%s has no image %s; it has: %s", p.Path(ConfigFile), name, strings.Join(known, ", "))
}

// Matching returns the images that a name on the command line means. It may
// leave off the tag, or be just the last element of the repository.
func (p *Project) Matching(home imageref.Home, name string) []*Image {
	wanted, err := home.ParseUntagged(name)
	if err != nil {
		return nil
	}
	isWanted := func(ref imageref.Ref) bool {
		tagFits := wanted.Tag == "" || ref.Tag == "" || ref.Tag == wanted.Tag
		return ref.Repository == wanted.Repository && tagFits
	}
	var exact, short []*Image
	for i := range p.Images {
		image := &p.Images[i]
		refs := image.refs(home)
		switch {
		case slices.ContainsFunc(refs, isWanted):
			exact = append(exact, image)
		case len(refs) > 0 && hasShortName(refs[0], name):
			short = append(short, image)
		}
	}
	if len(exact) > 0 {
		return exact
	}
	return short
}

// hasShortName reports whether name is the last element of ref, with or without its tag.
func hasShortName(ref imageref.Ref, name string) bool {
	last := path.Base(ref.Repository)
	return name == last || name == last+":"+ref.Tag
}

// Providers finds the image that a pod would get under a name.
type Providers struct {
	home  imageref.Home
	byRef map[imageref.Ref]*Image
}

// Providers indexes the project's images by their names.
func (p *Project) Providers(home imageref.Home) Providers {
	byRef := map[imageref.Ref]*Image{}
	// Backward, so that the first image of a name is the one that stays.
	for i := range slices.Backward(p.Images) {
		for _, ref := range p.Images[i].refs(home) {
			byRef[ref] = &p.Images[i]
		}
	}
	return Providers{home: home, byRef: byRef}
}

// Of returns the image that provides name, or nil. One whose tag is not known
// yet counts for every tag of its repository.
func (p Providers) Of(name string) *Image {
	wanted, err := p.home.Parse(name)
	if err != nil || wanted.Digest != "" {
		return nil
	}
	return cmp.Or(p.byRef[wanted], p.byRef[imageref.Ref{Repository: wanted.Repository}])
}

// refs returns the image's names in kreg, with no tag if that is not known yet.
func (i *Image) refs(home imageref.Home) []imageref.Ref {
	refs, _ := home.Served(i.Name)
	written, _ := home.ParseUntagged(i.Name)
	if written.Tag == "" && (i.Git != nil || i.Err != nil) {
		for n := range refs {
			refs[n].Tag = ""
		}
	}
	return refs
}

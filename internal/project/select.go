package project

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// Select returns the images that names mean, or all if there are no names.
func (p *Project) Select(home imageref.Home, names []string) ([]*Image, error) {
	if len(p.Images) == 0 {
		if err := p.RequireConfig(); err != nil {
			return nil, fmt.Errorf("%w; write one that lists images:, or choose another folder with --project", err)
		}
		return nil, fmt.Errorf("there are no images in %s; list them under images:, or choose another folder with --project", p.Path(ConfigFile))
	}
	var selected []*Image
	var known []string
	for i := range p.Images {
		known = append(known, p.Images[i].Name)
		if len(names) == 0 {
			selected = append(selected, &p.Images[i])
		}
	}
	for _, name := range names {
		matches := p.Matching(home, name)
		if len(matches) == 0 {
			for _, image := range p.Images {
				if image.Name == "" {
					return nil, image.Err
				}
			}
			return nil, fmt.Errorf("%s has no image %s; it has: %s", p.Path(ConfigFile), name, strings.Join(known, ", "))
		}
		selected = append(selected, matches...)
	}
	return selected, nil
}

// Matching returns the images that a name on the command line means. It may
// leave off the tag, or be just the last element of the repository.
func (p *Project) Matching(home imageref.Home, name string) []*Image {
	wanted, err := home.ParseUntagged(name)
	if err != nil {
		return nil
	}
	var exact, short []*Image
	for i := range p.Images {
		image := &p.Images[i]
		refs := image.refs(home)
		if slices.ContainsFunc(refs, func(ref imageref.Ref) bool {
			return ref.Repository == wanted.Repository && (wanted.Tag == "" || ref.Tag == "" || ref.Tag == wanted.Tag)
		}) {
			exact = append(exact, image)
		} else if len(refs) > 0 && (path.Base(refs[0].Repository) == name || path.Base(refs[0].Repository)+":"+refs[0].Tag == name) {
			short = append(short, image)
		}
	}
	if len(exact) > 0 {
		return exact
	}
	return short
}

// Providing returns the image that a pod would get under name, or nil. One whose
// tag is not known yet counts for every tag of its repository.
func (p *Project) Providing(home imageref.Home, name string) *Image {
	wanted, err := home.Parse(name)
	if err != nil || wanted.Digest != "" {
		return nil
	}
	for _, tag := range []string{wanted.Tag, ""} {
		for i := range p.Images {
			if slices.Contains(p.Images[i].refs(home), imageref.Ref{Repository: wanted.Repository, Tag: tag}) {
				return &p.Images[i]
			}
		}
	}
	return nil
}

// refs returns the image's names in kreg, with no tag if that is not known yet.
func (i *Image) refs(home imageref.Home) []imageref.Ref {
	refs, _ := home.Served(i.Name)
	if written, _ := home.ParseUntagged(i.Name); written.Tag == "" && (i.Git != nil || i.Err != nil) {
		for n := range refs {
			refs[n].Tag = ""
		}
	}
	return refs
}

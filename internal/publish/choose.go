package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/artifact"
	"github.com/kreg-dev/kreg/internal/project"
)

// choose returns the full names of the images to publish. Only its full name
// publishes an image that kreg build did not make.
func (p *Publisher) choose(ctx context.Context, names []string) ([]string, error) {
	status, err := p.Client.Status(ctx)
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		return p.ownImages(ctx, status.StandIns)
	}
	home := p.Client.Home()
	var chosen []string
	var problems []error
	for _, name := range names {
		before := len(chosen)
		for _, image := range p.Project.Matching(home, name) {
			if image.Err != nil {
				return nil, image.Err
			}
			if !isOwn(image) {
				continue
			}
			chosen = append(chosen, image.Name)
			asked, _ := home.Parse(name)
			if full, _ := home.Parse(image.Name); asked != full {
				problems = append(problems, p.checkBuilt(ctx, image.Name, status.StandIns))
			}
		}
		if len(chosen) == before {
			chosen = append(chosen, name)
		}
	}
	return chosen, errors.Join(problems...)
}

func isOwn(image *project.Image) bool {
	return image.Kind() != project.KindFrom && image.Kind() != project.KindGit
}

func (p *Publisher) ownImages(ctx context.Context, standIns []string) ([]string, error) {
	if err := p.Project.RequireConfig(); err != nil {
		return nil, fmt.Errorf("%w; name the images to publish, or choose another folder with --project", err)
	}
	var names []string
	var problems []error
	for _, image := range p.Project.Images {
		switch {
		case !isOwn(&image):
			p.Log.Debugf("%s is a copy of another image, and is published only when named", image.Name)
		case image.Err != nil:
			problems = append(problems, image.Err)
		default:
			names, problems = append(names, image.Name), append(problems, p.checkBuilt(ctx, image.Name, standIns))
		}
	}
	if len(names)+len(problems) == 0 {
		return nil, fmt.Errorf("%s builds no images; name the images to publish", p.Project.Path(project.ConfigFile))
	}
	return names, errors.Join(problems...)
}

// checkBuilt returns an error unless what kreg holds under name is a build's.
// A cached image may carry the annotation too, from whoever published it.
func (p *Publisher) checkBuilt(ctx context.Context, name string, standIns []string) error {
	ref, err := p.Client.Home().Parse(name)
	if err != nil {
		return err
	}
	_, _, isUpstream := ref.Upstream()
	switch m, err := artifact.Peek(ctx, artifact.Stored(p.Client, ref.Repository), ref.Identifier()); {
	case errors.Is(err, artifact.ErrNotFound) || isUpstream && !slices.Contains(standIns, ref.String()):
		return fmt.Errorf("%s has not been built here; run `kreg build`, or `kreg import` what another job built", name)
	case err != nil:
		return err
	case m.Annotations[api.BuiltAnnotation] == "":
		return fmt.Errorf("the image under %s was not made by `kreg build`; run that, or name it in full to publish it as it is", name)
	}
	return nil
}

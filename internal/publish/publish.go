// Package publish pushes a project's own images from kreg to a real registry,
// with their digests and referrers. It checks every image before it pushes any.
package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/artifact"
	"github.com/kreg-dev/kreg/internal/client"
	"github.com/kreg-dev/kreg/internal/imageref"
	"github.com/kreg-dev/kreg/internal/project"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// Publisher publishes from one kreg.
type Publisher struct {
	Client  *client.Client
	Project *project.Project
	// Upstreams says where registries are, and how to log in to them.
	Upstreams *upstream.Client
	Log       *logrus.Logger

	// To is the prefix that Destination takes.
	To string
	// Overwrite lets a tag that exists be moved.
	Overwrite bool
	// DryRun makes the plan, and pushes nothing.
	DryRun bool
}

// Action is what publishing does with an image.
type Action string

// The actions.
const (
	Skip      Action = "skip"
	Push      Action = "push"
	Overwrite Action = "overwrite"
)

// Result is what was done with one image, or would be.
type Result struct {
	Source string `json:"source"`
	Name   string `json:"name"`
	Digest string `json:"digest"`
	Action Action `json:"action"`
	// Previous is the digest that an overwritten tag had.
	Previous string `json:"previous,omitempty"`
	// Referrers counts the signatures and the like that the registry lacked.
	Referrers int `json:"referrers"`
}

// step is one image of the plan.
type step struct {
	Result
	item
	referrers []item
	isCatalog bool
}

// item is a manifest and where it goes.
type item struct {
	manifest    *artifact.Manifest
	destination imageref.Ref
}

// Publish publishes the named images, or with no names those that kreg.yaml
// builds. After a failure, the results are those of the images before it.
func (p *Publisher) Publish(ctx context.Context, names []string) ([]Result, error) {
	steps, err := p.plan(ctx, names)
	if err != nil {
		return nil, err
	}
	results := []Result{}
	for _, s := range steps {
		if err := p.push(ctx, s); err != nil {
			return results, fmt.Errorf("cannot publish %s: %w", s.Name, err)
		}
		results = append(results, s.Result)
	}
	return results, nil
}

func (p *Publisher) push(ctx context.Context, s step) error {
	if p.DryRun {
		return nil
	}
	items := s.referrers
	if s.Action == Skip {
		p.Log.Infof("%s is already there", s.Name)
	} else {
		p.Log.Infof("pushing %s", s.Name)
		items = slices.Concat([]item{s.item}, items)
	}
	for _, i := range items {
		if err := p.send(ctx, i); err != nil {
			return err
		}
	}
	return nil
}

// plan puts catalogs last, so that none is seen before its bundles.
func (p *Publisher) plan(ctx context.Context, names []string) ([]step, error) {
	names, err := p.choose(ctx, names)
	if err != nil {
		return nil, err
	}
	var images, catalogs []step
	var problems []error
	planned := map[imageref.Ref]step{}
	for _, name := range names {
		s, err := p.planOne(ctx, name)
		other, taken := planned[s.destination]
		switch {
		case err != nil:
			problems = append(problems, fmt.Errorf("cannot publish %s: %w", name, err))
			continue
		case taken && other.Digest != s.Digest:
			problems = append(problems, fmt.Errorf("%s and %s would both be published as %s; rename one", other.Source, s.Source, s.Name))
		case taken:
		case s.isCatalog:
			catalogs = append(catalogs, s)
		default:
			images = append(images, s)
		}
		planned[s.destination] = s
	}
	for _, catalog := range catalogs {
		bundles, err := p.planBundles(ctx, catalog, images)
		if err != nil {
			problems = append(problems, fmt.Errorf("cannot publish the bundles of %s: %w", catalog.Source, err))
		}
		images = append(images, bundles...)
	}
	return append(images, catalogs...), errors.Join(problems...)
}

package build

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/project"
)

// plan returns a job for each image that names select and for all that those
// depend on, each after its dependencies.
func (r *run) plan(names []string) ([]*job, error) {
	selected, err := r.Project.Select(r.Client.Home(), names)
	if err != nil {
		return nil, err
	}
	p := planner{run: r, jobs: map[*project.Image]*job{}}
	for _, image := range selected {
		p.visit(image, nil).force = r.Force
	}
	return p.order, errors.Join(p.problems...)
}

type planner struct {
	*run
	jobs     map[*project.Image]*job
	order    []*job
	problems []error
}

// visit adds image's job. path holds the images that are waiting for it.
func (p *planner) visit(image *project.Image, path []*project.Image) *job {
	if at := slices.Index(path, image); at >= 0 {
		p.problems = append(p.problems, cycleError(path[at:]))
	}
	if j, ok := p.jobs[image]; ok {
		return j
	}
	j := &job{run: p.run, image: image, inputs: inputs{}, done: make(chan struct{})}
	p.jobs[image] = j
	if image.Err != nil {
		p.problems = append(p.problems, image.Err)
		return j
	}
	var err error
	if j.source, err = newSource(j); err != nil {
		p.problems = append(p.problems, fmt.Errorf("%s: %w", image.Name, err))
		return j
	}
	for _, name := range slices.Concat(j.source.needs(), image.DependsOn) {
		if needed := p.Project.Providing(p.Client.Home(), name); needed != nil {
			j.dependencies = append(j.dependencies, p.visit(needed, append(path, image)))
		}
	}
	p.order = append(p.order, j)
	return j
}

func cycleError(cycle []*project.Image) error {
	if len(cycle) == 1 {
		return fmt.Errorf("%s is made from itself; give it another name, or name the original by its digest", cycle[0].Name)
	}
	var names []string
	for _, image := range cycle {
		names = append(names, image.Name)
	}
	return fmt.Errorf("images depend on each other: %s needs %s; remove one of those links", strings.Join(names, " needs "), names[0])
}

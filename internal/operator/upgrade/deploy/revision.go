package deploy

import (
	"cmp"
	"context"
	"strings"

	"github.com/blang/semver/v4"

	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
	"github.com/kreg-dev/kreg/internal/operator/revision"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/plan"
)

func (f Fetcher) repository() revision.Repository { return revision.Repository{Dir: f.Plan.Dir} }

// checkOutRelease puts a release that is at a git revision on disk, and gives it
// the version of its tag. For any other release it returns the zero Copy.
func (f Fetcher) checkOutRelease(ctx context.Context, s plan.Source, r *Release) (revision.Copy, error) {
	name, path, ok := f.Plan.AtRevision(r.Location)
	if !ok || s.OLM != nil {
		return revision.Copy{}, nil
	}
	isImage := s.Bundle != nil && !f.repository().Knows(ctx, name)
	if isImage {
		return revision.Copy{}, nil
	}
	chosen, err := f.repository().Choose(ctx, name)
	if err != nil {
		return revision.Copy{}, err
	}
	if chosen != name {
		r.Selector = name
		r.Location = chosen + ":" + path
	}
	version := strings.TrimPrefix(chosen, "v")
	if _, err := semver.Parse(version); err == nil {
		r.Version = cmp.Or(r.Version, version)
	}
	if len(s.Manifests) > 0 {
		return revision.Copy{}, nil // Each of them is read by itself.
	}
	files, err := f.repository().CheckOut(ctx, chosen, path, f.Dir)
	r.path = files.Path
	return files, err
}

func (f Fetcher) readAtRevision(ctx context.Context, name, path string) ([]kubeyaml.Object, error) {
	chosen, err := f.repository().Choose(ctx, name)
	if err != nil {
		return nil, err
	}
	files, err := f.repository().CheckOut(ctx, chosen, path, f.Dir)
	if err != nil {
		return nil, err
	}
	objs, err := kubeyaml.ReadPath(files.Path)
	if err != nil {
		return nil, files.LabelError(err)
	}
	files.LabelObjects(objs)
	return objs, nil
}

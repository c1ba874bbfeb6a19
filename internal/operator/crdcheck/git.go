package crdcheck

import (
	"context"
	"os"

	"github.com/kreg-dev/kreg/internal/operator/revision"
)

// openRevision reads a path as it was at a revision, or at the tag that a selector chooses.
func (in *reader) openRevision(ctx context.Context, name, path string) (source, error) {
	var repository revision.Repository
	chosen, err := repository.Choose(ctx, name)
	if err != nil {
		return source{}, err
	}
	if chosen != name {
		in.Log.Infof("%s is %s", name, chosen)
	}
	scratch, err := os.MkdirTemp("", "kreg-crd-")
	if err != nil {
		return source{}, err
	}
	defer os.RemoveAll(scratch)
	files, err := repository.CheckOut(ctx, chosen, path, scratch)
	if err != nil {
		return source{}, err
	}

	s, err := in.openPath(ctx, files.Path)
	if err != nil {
		return source{}, files.LabelError(err)
	}
	files.LabelObjects(s.objects)
	s.unbuilt = files.Label(s.unbuilt)
	s.kustomization = ""
	return s, nil
}

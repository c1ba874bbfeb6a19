package build

import (
	"context"
	"fmt"

	"github.com/kreg-dev/kreg/internal/artifact"
	"github.com/kreg-dev/kreg/internal/project"
)

// source is one way to make an image. Each kind has a file, and a case in
// newSource. Its methods are called once each, in this order.
type source interface {
	// needs lists the names of the images that it is made from. Those that
	// kreg.yaml defines are brought up to date first.
	needs() []string
	// prepare tells the job its inputs, with useImage and usePath. The entry of
	// kreg.yaml itself is one already. It runs on every build, so it is cheap.
	prepare(ctx context.Context) error
	// build makes the image. It runs only if the inputs changed.
	build(ctx context.Context) (*artifact.Manifest, error)
}

// companions is a source that stores further images beside its own.
type companions interface {
	// storeCompanions runs before the image is stored, whether built or fetched.
	storeCompanions(ctx context.Context) error
}

func newSource(j *job) (source, error) {
	switch kind := j.image.Kind(); kind {
	case project.KindDockerfile:
		return newDockerfileSource(j)
	case project.KindFiles:
		return &filesSource{job: j}, nil
	case project.KindFrom:
		return &fromSource{job: j}, nil
	case project.KindGit:
		return &gitSource{job: j}, nil
	case project.KindBundle:
		return &bundleSource{job: j}, nil
	case project.KindCatalog:
		return &catalogSource{job: j}, nil
	default:
		return nil, fmt.Errorf("this kreg cannot build a %s source", kind)
	}
}

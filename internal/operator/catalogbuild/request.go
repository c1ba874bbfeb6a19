package catalogbuild

import (
	"context"
	"fmt"
	"slices"

	"github.com/kreg-dev/kreg/internal/operator/olm"
	"github.com/kreg-dev/kreg/internal/operator/source"
	"github.com/kreg-dev/kreg/operator/catalog"
)

// Request reads a catalog image, and returns the request for a CatalogSource
// that serves it by digest. The caller adds what to subscribe to.
func Request(ctx context.Context, opener source.Opener, name string) (olm.Request, error) {
	s, err := opener.Open(ctx, name)
	if err != nil {
		return olm.Request{}, err
	}
	defer s.Close()
	if s.Ref.Digest == "" {
		return olm.Request{}, fmt.Errorf("%s is a path, and a cluster needs an image; "+
			"make one with `kreg catalog build %[1]s --tag NAME`", name)
	}
	content, err := catalog.FromImage(s.Image)
	if err != nil {
		return olm.Request{}, source.Blame(name, err)
	}
	if problems := content.Validate(); problems != nil {
		return olm.Request{}, fmt.Errorf("OLM cannot serve %s, since it is not valid:\n%w", name, problems)
	}
	file, err := s.Image.ConfigFile()
	if err != nil {
		return olm.Request{}, source.Blame(name, err)
	}
	home, err := opener.Registry.Home()
	if err != nil {
		return olm.Request{}, err
	}
	s.Ref.Tag = ""
	return olm.Request{
		Image:     home.Format(s.Ref),
		Content:   content,
		Directory: file.Config.Labels[catalog.DirectoryLabel],
		// A base image's shell is no server.
		SelfServing: slices.Contains(slices.Concat(file.Config.Entrypoint, file.Config.Cmd), "serve"),
	}, nil
}

package cli

import (
	"context"

	"github.com/kreg-dev/kreg/internal/operator/catalogbuild"
	"github.com/kreg-dev/kreg/operator/catalog"
)

const catalogSourceHelp = "A SOURCE is a bundle (a directory, a tar or an image), a directory of bundles, a file-based catalog " +
	"(a directory, a file, an image, or - for standard input), or the file of one of opm's basic and semver templates."

// catalogs returns a builder that starts the registry only for an image that it alone can have.
func (inv *invocation) catalogs() (catalogbuild.Builder, error) {
	c, err := inv.client()
	return catalogbuild.Builder{Client: c, Log: inv.log, Opener: inv.sources()}, err
}

// readCatalog returns the content of the arguments, valid or not.
func (inv *invocation) readCatalog(ctx context.Context) (*catalog.Catalog, error) {
	builder, err := inv.catalogs()
	if err != nil {
		return nil, err
	}
	draft, err := builder.Read(ctx, catalogbuild.Input{Sources: inv.args})
	if err != nil {
		return nil, err
	}
	draft.LogNotes()
	return draft.Content, nil
}

package catalogbuild

import (
	"errors"
	"slices"

	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/operator/catalog"
)

// Built is the JSON output of `kreg catalog build`.
type Built struct {
	StoredImage
	Bundles []StoredImage `json:"bundles"`
}

// StoredImage is an image by the name that pods use.
type StoredImage struct {
	Name   string `json:"name"`
	Digest string `json:"digest"`
}

// Describe names what was stored as the pods of home's clusters do.
func (r Result) Describe(home imageref.Home) Built {
	describe := func(ref imageref.Ref) StoredImage {
		return StoredImage{Name: home.Format(ref.WithDigest("")), Digest: ref.Digest}
	}
	built := Built{StoredImage: describe(r.Catalog), Bundles: []StoredImage{}}
	for _, ref := range r.Bundles {
		built.Bundles = append(built.Bundles, describe(ref))
	}
	return built
}

// Verdict is the JSON output of `kreg catalog validate`.
type Verdict struct {
	Valid    bool             `json:"valid"`
	Packages int              `json:"packages"`
	Channels int              `json:"channels"`
	Bundles  int              `json:"bundles"`
	Problems catalog.Problems `json:"problems"`
}

// Validate applies opm's rules to a catalog.
func Validate(content *catalog.Catalog) Verdict {
	problems := content.Validate()
	return Verdict{
		Valid:    len(problems) == 0,
		Packages: len(content.Packages),
		Channels: len(content.Channels),
		Bundles:  len(content.Bundles),
		Problems: append(catalog.Problems{}, problems...),
	}
}

// GraphFilter chooses channels. An empty field matches all.
type GraphFilter struct {
	Package, Channel string
}

// Graphs returns the upgrade graphs of the channels that match. None is an error.
func Graphs(content *catalog.Catalog, filter GraphFilter) ([]catalog.Graph, error) {
	graphs := slices.DeleteFunc(content.Graphs(), func(graph catalog.Graph) bool {
		otherPackage := filter.Package != "" && graph.Package != filter.Package
		otherChannel := filter.Channel != "" && graph.Channel != filter.Channel
		return otherPackage || otherChannel
	})
	if len(graphs) > 0 {
		return graphs, nil
	}
	if filter != (GraphFilter{}) {
		return nil, errors.New("no channel matches --package and --channel; leave them out to see all")
	}
	return nil, errors.New("the catalog has no channel to draw; see `kreg catalog validate`")
}

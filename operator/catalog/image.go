package catalog

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/kreg-dev/kreg/internal/image/layer"
	"github.com/kreg-dev/kreg/internal/image/tarfs"
)

// DirectoryLabel is the label that marks an image as a catalog. Its value is
// the directory that holds the catalog's files.
const DirectoryLabel = "operators.operatorframework.io.index.configs.v1"

const (
	configsDir   = "/configs"
	maxImageSize = 1 << 30
)

// ImageOptions choose the form of a catalog image. The zero value gives the
// content-only form, which OLM serves from version 0.33.
type ImageOptions struct {
	// OPM is an image that has /bin/opm. With it as the base, the catalog
	// serves itself, as older versions of OLM need.
	OPM v1.Image
}

// Image returns an image with the catalog in /configs. Its digest depends only
// on the content and the base. An invalid catalog is refused with [Problems].
func (c *Catalog) Image(opts ImageOptions) (v1.Image, error) {
	if problems := c.Validate(); problems != nil {
		return nil, problems
	}
	content, err := c.layer()
	if err != nil {
		return nil, err
	}
	if opts.OPM != nil {
		return selfServing(opts.OPM, content)
	}
	// The image holds no program, and nodes of any architecture unpack it.
	platform := v1.Platform{OS: "linux", Architecture: "amd64"}
	config := v1.Config{Labels: map[string]string{DirectoryLabel: configsDir}}
	return layer.Image(platform, config, content)
}

func (c *Catalog) layer() (v1.Layer, error) {
	byDir := map[string]*bytes.Buffer{}
	for _, p := range c.split() {
		// Only the name of a declared package is known to be safe in a path.
		dir := configsDir
		if len(p.Packages) > 0 {
			dir = path.Join(dir, p.name)
		}
		if byDir[dir] == nil {
			byDir[dir] = &bytes.Buffer{}
		}
		if err := p.WriteJSON(byDir[dir]); err != nil {
			return nil, err
		}
	}
	files := []layer.File{{Path: configsDir, Dir: true}}
	for dir, content := range byDir {
		files = append(files, layer.File{Path: path.Join(dir, "catalog.json"), Data: content.Bytes()})
	}
	return layer.New(files...)
}

// selfServing adds content to an opm image, and has that serve it.
func selfServing(base v1.Image, content v1.Layer) (v1.Image, error) {
	file, err := base.ConfigFile()
	if err != nil {
		return nil, err
	}
	if file.Config.Labels[DirectoryLabel] != "" {
		return nil, errors.New("the opm image is a catalog itself, whose content would mix with this one's; " +
			"use a plain one, such as quay.io/operator-framework/opm")
	}
	config := *file.Config.DeepCopy()
	// With --cache-dir, opm would insist on a cache made by its own version.
	config.Entrypoint = []string{"/bin/opm"}
	config.Cmd = []string{"serve", configsDir}
	config.Labels = map[string]string{DirectoryLabel: configsDir}
	maps.Copy(config.Labels, file.Config.Labels)

	mediaType, err := base.MediaType()
	if err != nil {
		return nil, err
	}
	addendum := mutate.Addendum{Layer: content}
	if mediaType == types.DockerManifestSchema2 {
		addendum.MediaType = types.DockerLayer
	}
	image, err := mutate.Append(base, addendum)
	if err != nil {
		return nil, err
	}
	return mutate.Config(image, config)
}

// FromImage reads the catalog in an image of either form. Its files may hold
// 1 GiB together.
func FromImage(image v1.Image) (*Catalog, error) {
	file, err := image.ConfigFile()
	if err != nil {
		return nil, err
	}
	dir := file.Config.Labels[DirectoryLabel]
	if dir == "" {
		return nil, fmt.Errorf("not a file-based catalog: the image has no label %s", DirectoryLabel)
	}
	files, err := tarfs.FromImage(image, maxImageSize, dir)
	if err != nil {
		return nil, err
	}
	root := path.Clean(strings.TrimLeft(dir, "/"))
	if _, err := fs.Stat(files, root); err != nil {
		return nil, fmt.Errorf("the image's label %s names %s, which the image lacks", DirectoryLabel, dir)
	}
	configs, err := fs.Sub(files, root)
	if err != nil {
		return nil, err
	}
	return Load(configs)
}

package build

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/kreg-dev/kreg/internal/artifact"
	"github.com/kreg-dev/kreg/internal/imageref"
	"github.com/kreg-dev/kreg/internal/layer"
)

// filesSource puts files and a binary on scratch or on a base image, with no
// engine. Nothing about the machine that builds goes into the image.
type filesSource struct {
	*job
	base imageref.Ref
	// layers holds the files, then the binary, so that a change to one of them
	// does not send the other again.
	layers [][]layer.File
}

func (s *filesSource) needs() []string {
	if s.image.Base == "" || s.image.Base == "scratch" {
		return nil
	}
	return []string{s.image.Base}
}

func (s *filesSource) prepare(ctx context.Context) (err error) {
	var files []layer.File
	for _, target := range slices.Sorted(maps.Keys(s.image.Files)) {
		name := s.image.Files[target]
		tree, err := s.tree(name, target)
		if err != nil {
			return err
		}
		if strings.HasSuffix(target, "/") && !tree[0].Dir {
			tree[0].Path = path.Join(target, filepath.Base(name))
		}
		if err := s.useFiles(ctx, name+" (at "+target+")", tree); err != nil {
			return err
		}
		files = append(files, tree...)
	}
	if len(files) > 0 {
		s.layers = append(s.layers, files)
	}
	if name := s.image.Binary; name != "" {
		binary, err := s.tree(name, s.binaryPath())
		if err != nil {
			return err
		}
		if binary[0].Dir {
			return fmt.Errorf("binary %s is a directory; name the compiled program, or list the directory under files", name)
		}
		binary[0].Executable = true // CI artifacts and Windows lose the bit.
		s.layers = append(s.layers, binary)
		if err := s.useFiles(ctx, name, binary); err != nil {
			return err
		}
	}
	if len(s.needs()) > 0 {
		s.base, err = s.useImage(ctx, s.image.Base)
	}
	return err
}

func (s *filesSource) binaryPath() string { return "/" + filepath.Base(s.image.Binary) }

func (s *filesSource) build(ctx context.Context) (*artifact.Manifest, error) {
	bases, err := s.bases(ctx)
	if err != nil {
		return nil, err
	}
	var images []*artifact.Manifest
	for _, base := range bases {
		m, err := s.buildOn(ctx, base)
		if err != nil {
			return nil, err
		}
		images = append(images, m)
	}
	if len(images) == 1 {
		return images[0], nil
	}
	return artifact.Index(images...)
}

func (s *filesSource) buildOn(ctx context.Context, base base) (*artifact.Manifest, error) {
	layers := slices.Clone(base.layers)
	var diffIDs []v1.Hash
	for _, files := range s.layers {
		dirs, err := baseDirectories(ctx, base.layers, files)
		if err != nil {
			return nil, fmt.Errorf("base %s: %w", s.image.Base, err)
		}
		blob, diffID, err := layerOf(slices.Concat(files, dirs))
		if err != nil {
			return nil, err
		}
		layers, diffIDs = append(layers, blob), append(diffIDs, diffID)
	}
	s.configure(base.config, diffIDs)
	config, err := json.Marshal(base.config)
	if err != nil {
		return nil, err
	}
	m, err := artifact.New(artifact.BlobOf(types.OCIConfigJSON, config), layers)
	m.Platform = base.config.Platform()
	return m, err
}

// configure changes a base's configuration as the same lines of a Dockerfile would.
func (s *filesSource) configure(file *v1.ConfigFile, diffIDs []v1.Hash) {
	if len(file.History) > 0 || len(file.RootFS.DiffIDs) == 0 {
		file.History = append(file.History, slices.Repeat([]v1.History{{CreatedBy: "kreg build"}}, len(diffIDs))...)
	}
	file.RootFS = v1.RootFS{Type: "layers", DiffIDs: slices.Concat(file.RootFS.DiffIDs, diffIDs)}
	config := &file.Config
	switch {
	case s.image.Entrypoint != nil:
		config.Entrypoint, config.Cmd = s.image.Entrypoint, nil
	case s.image.Binary != "":
		config.Entrypoint, config.Cmd = []string{s.binaryPath()}, nil
	}
	if s.image.Cmd != nil {
		config.Cmd = s.image.Cmd
	}
	for _, name := range slices.Sorted(maps.Keys(s.image.Env)) {
		config.Env = slices.DeleteFunc(config.Env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
		config.Env = append(config.Env, name+"="+s.image.Env[name])
	}
	if config.Labels == nil {
		config.Labels = map[string]string{}
	}
	maps.Copy(config.Labels, s.image.Labels)
	config.User = cmp.Or(s.image.User, config.User)
	config.WorkingDir = cmp.Or(s.image.Workdir, config.WorkingDir)
}

func layerOf(files []layer.File) (artifact.Blob, v1.Hash, error) {
	l, err := layer.New(files...)
	if err != nil {
		return artifact.Blob{}, v1.Hash{}, err
	}
	descriptor, err := partial.Descriptor(l)
	if err != nil {
		return artifact.Blob{}, v1.Hash{}, err
	}
	diffID, err := l.DiffID()
	return artifact.Blob{Descriptor: *descriptor, Open: func(context.Context) (io.ReadCloser, error) { return l.Compressed() }}, diffID, err
}

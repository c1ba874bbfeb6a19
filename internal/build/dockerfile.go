package build

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/kreg-dev/kreg/internal/artifact"
	"github.com/kreg-dev/kreg/internal/dockerfile"
	"github.com/kreg-dev/kreg/internal/imageref"
)

// dockerfileSource has the user's docker build a copy of a Dockerfile in which
// each image is named by its digest in kreg.
type dockerfileSource struct {
	*job
	file, context string // as kreg.yaml names them
	parsed        *dockerfile.File
	// ownIgnore is the ignore file of this Dockerfile alone, if it has one.
	ownIgnore string
	bases     map[string]imageref.Ref
}

func newDockerfileSource(j *job) (source, error) {
	s := &dockerfileSource{job: j, bases: map[string]imageref.Ref{}}
	s.file = cmp.Or(j.image.Dockerfile, path.Join(j.image.Context, "Dockerfile"))
	s.context = cmp.Or(j.image.Context, path.Dir(s.file))
	text, err := os.ReadFile(j.Project.Path(s.file))
	if err != nil {
		return nil, fmt.Errorf("%w; dockerfile and context are relative to kreg.yaml", err)
	}
	if name := j.Project.Path(s.file + ".dockerignore"); isFile(name) {
		s.ownIgnore = name
	}
	args := platformArgs("BUILD", "linux/"+runtime.GOARCH)
	maps.Copy(args, platformArgs("TARGET", s.platform()))
	maps.Copy(args, j.image.Args)
	if s.parsed, err = dockerfile.Parse(text, j.image.Target, args); err != nil {
		return nil, fmt.Errorf("%s: %w", s.file, err)
	}
	j.inputs[s.file] = hashOf(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")))
	return s, nil
}

func (s *dockerfileSource) needs() []string {
	return s.parsed.Images(os.Getenv("DOCKER_BUILDKIT") != "0" || s.ownIgnore != "")
}

func (s *dockerfileSource) prepare(ctx context.Context) error {
	s.inputs["the platform"] = s.platform()
	dir := s.Project.Path(s.context)
	files, err := contextFiles(dir, cmp.Or(s.ownIgnore, filepath.Join(dir, ".dockerignore")))
	if err != nil {
		return err
	}
	for _, name := range s.needs() {
		if s.bases[name], err = s.useImage(ctx, name); err != nil {
			return err
		}
	}
	return s.useFiles(ctx, "a file in the context", files)
}

func (s *dockerfileSource) build(ctx context.Context) (*artifact.Manifest, error) {
	replacements := map[string]string{}
	var bases []imageref.Ref
	for name, ref := range s.bases {
		replacements[name] = s.Client.Address() + "/" + ref.Repository + "@" + ref.Digest
		bases = append(bases, ref)
	}
	built, err := s.runDocker(ctx, s.parsed.Rewrite(replacements))
	if err != nil {
		return nil, err
	}
	m, release, err := s.Loader.Built(ctx, built, append(bases, s.refs[0]))
	if err == nil {
		s.cleanups = append(s.cleanups, release)
	}
	return m, err
}

func (s *dockerfileSource) platform() string {
	return cmp.Or(s.image.Platform, os.Getenv("DOCKER_DEFAULT_PLATFORM"), "linux/"+runtime.GOARCH)
}

// platformArgs returns the build arguments that BuildKit defines for a platform.
func platformArgs(prefix, platform string) map[string]string {
	system, rest, _ := strings.Cut(platform, "/")
	architecture, variant, _ := strings.Cut(rest, "/")
	return map[string]string{prefix + "PLATFORM": platform, prefix + "OS": system, prefix + "ARCH": architecture, prefix + "VARIANT": variant}
}

func isFile(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular()
}

package build

import (
	"context"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kreg-dev/kreg/internal/artifact"
)

// base is one platform of the image that files are put on.
type base struct {
	config *v1.ConfigFile
	layers []artifact.Blob
}

// bases returns the base image, or scratch, for each platform to build.
func (s *filesSource) bases(ctx context.Context) ([]base, error) {
	platforms, err := s.platforms()
	if err != nil {
		return nil, err
	}
	var bases []base
	if s.base.Digest == "" {
		for _, p := range platforms {
			bases = append(bases, base{config: &v1.ConfigFile{OS: p.OS, Architecture: p.Architecture, Variant: p.Variant}})
		}
		return bases, nil
	}
	repository := artifact.Through(s.Client, s.base.Repository)
	top, err := artifact.Peek(ctx, repository, s.base.Digest)
	if err != nil {
		return nil, err
	}
	for _, p := range platforms {
		digest := top.Digest
		if top.MediaType.IsIndex() {
			at := slices.IndexFunc(top.Absent, func(d v1.Descriptor) bool { return d.Platform != nil && d.Platform.Satisfies(p) })
			if at < 0 {
				continue
			}
			digest = top.Absent[at].Digest
		}
		m, err := artifact.Read(ctx, repository, digest.String())
		var config *v1.ConfigFile
		if err == nil {
			config, err = m.ConfigFile(ctx)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot get %s of %s: %w; run `kreg pull --platform %[1]s %[2]s`, or set platform", p.String(), s.image.Base, err)
		}
		if config.OS == p.OS && config.Architecture == p.Architecture {
			bases = append(bases, base{config, m.Layers})
		}
	}
	if len(bases) == 0 {
		return nil, fmt.Errorf("base %s is not for %s; choose another base, or another platform", s.image.Base, platforms[0].String())
	}
	return bases, nil
}

// platforms never looks at the machine that builds. It is the entry's platform,
// or else that of its programs, or else the two that kind runs on.
func (s *filesSource) platforms() ([]v1.Platform, error) {
	var architecture string
	for _, files := range s.layers {
		for _, f := range files {
			if f.Executable {
				found, err := architectureOf(f.Source, f.Path == s.binaryPath())
				if err != nil {
					return nil, err
				}
				if found != "" {
					architecture = found
				}
			}
		}
	}
	switch {
	case s.image.Platform != "":
		p, err := v1.ParsePlatform(s.image.Platform)
		if err != nil {
			return nil, err
		}
		if s.image.Binary != "" && architecture != "" && architecture != p.Architecture {
			return nil, fmt.Errorf("binary %s is for %s, and platform says %s; compile it with GOARCH=%s", s.image.Binary, architecture, p, p.Architecture)
		}
		return []v1.Platform{*p}, nil
	case architecture != "":
		return []v1.Platform{{OS: "linux", Architecture: architecture}}, nil
	}
	return []v1.Platform{{OS: "linux", Architecture: "amd64"}, {OS: "linux", Architecture: "arm64"}}, nil
}

// architectureOf returns "" for what is not a Linux program, such as a script.
// The image's own binary must not be another system's.
func architectureOf(path string, isBinary bool) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	program, err := elf.NewFile(f)
	if err == nil {
		return map[elf.Machine]string{
			elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64", elf.EM_ARM: "arm", elf.EM_386: "386",
			elf.EM_PPC64: "ppc64le", elf.EM_S390: "s390x", elf.EM_RISCV: "riscv64",
		}[program.Machine], nil
	}
	magic, err := io.ReadAll(io.LimitReader(f, 4))
	for _, foreign := range []string{"\xcf\xfa\xed\xfe", "\xca\xfe\xba\xbe", "MZ"} {
		if isBinary && strings.HasPrefix(string(magic), foreign) {
			return "", fmt.Errorf("%s is a macOS or Windows program; compile it with GOOS=linux", path)
		}
	}
	return "", err
}

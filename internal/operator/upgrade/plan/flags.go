package plan

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// Simple is the plan that flags alone can state: each of From to To.
type Simple struct {
	From []string
	To   string
	// Image overrides the operator's image in To.
	Image   string
	Samples []string
	// Values are files for every chart.
	Values []string
}

// Plan works out how each source is deployed, and checks the result.
func (s Simple) Plan() (*Plan, error) {
	p := &Plan{Dir: ".", Samples: s.Samples}
	sources := append(slices.Clone(s.From), s.To)
	for i, text := range sources {
		release := Release{Name: text, Source: p.detect(text)}
		if release.Helm != nil {
			release.Helm.Values = s.Values
		}
		if i == len(s.From) && s.Image != "" {
			release.Image = &Image{Name: s.Image}
		}
		if slices.Contains(sources[:i], text) {
			release.Name += " (again)"
		}
		p.Releases = append(p.Releases, release)
	}
	for _, from := range p.Releases[:len(s.From)] {
		p.Paths = append(p.Paths, []string{from.Name, p.Releases[len(s.From)].Name})
	}
	p.fillDefaults()

	var problems []error
	validator{p, func(at, format string, args ...any) {
		flag, i := "--samples", 0
		if _, err := fmt.Sscanf(at, "releases[%d]", &i); err == nil && i < len(s.From) {
			flag = "--from"
		} else if err == nil {
			flag = "--to"
		}
		problems = append(problems, fmt.Errorf("%s: %s", flag, fmt.Sprintf(format, args...)))
	}}.plan()
	for _, release := range p.Releases {
		if m := release.Manifests; len(m) > 0 && release.Version != "" && regexp.MustCompile(`^\w[\w-]*/[\w-]+$`).MatchString(m[0]) && !exists(m[0]) {
			problems = append(problems, fmt.Errorf("for a chart in a Helm repository, write helm:%s@%s", m[0], release.Version))
		}
	}
	return p, errors.Join(problems...)
}

// detect reads [METHOD:]LOCATION[@VERSION].
func (p *Plan) detect(text string) Source {
	var s Source
	method, location, _ := strings.Cut(text, ":")
	if !slices.Contains([]string{"helm", "manifests", "kustomize", "bundle", "olm"}, method) {
		method, location = "", text
	}
	if at := strings.LastIndex(location, "@"); at > 0 && !strings.ContainsAny(location[at:], ":/") && !exists(location) {
		location, s.Version = location[:at], location[at+1:]
	}
	if method == "" {
		method = p.guessMethod(location)
	}
	switch method {
	case "helm":
		s.Helm = &Helm{Chart: location}
	case "kustomize":
		s.Kustomize = location
	case "bundle":
		s.Bundle = &Bundle{Source: location}
	case "olm":
		s.OLM = &OLM{Catalog: location}
	default:
		s.Manifests = []string{location}
	}
	return s
}

func (p *Plan) guessMethod(location string) string {
	path := location
	if versions := p.LocalVersions(location); len(versions) > 0 {
		path = strings.ReplaceAll(location, Placeholder, versions[0])
	}
	has := func(name string) bool { return exists(filepath.Join(path, name)) }
	switch {
	case has("Chart.yaml"), strings.HasSuffix(path, ".tgz"), strings.HasPrefix(path, "oci://"):
		return "helm"
	case has("kustomization.yaml"), has("kustomization.yml"), has("Kustomization"):
		return "kustomize"
	case has("metadata/annotations.yaml"), has("oci-layout"), strings.HasSuffix(path, ".tar"), strings.HasSuffix(path, ".tar.gz"):
		return "bundle"
	case !p.IsLocal(location) && !strings.Contains(path, "://") && imageref.HasHost(path):
		return "bundle"
	default:
		return "manifests"
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

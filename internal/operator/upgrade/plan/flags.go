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
	"github.com/kreg-dev/kreg/internal/operator/kustomize"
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
		if slices.Contains(sources[:i], text) {
			release.Name += " (again)"
		}
		p.Releases = append(p.Releases, release)
	}
	to := &p.Releases[len(s.From)]
	if s.Image != "" {
		to.Image = &Image{Name: s.Image}
	}
	for _, from := range p.Releases[:len(s.From)] {
		p.Paths = append(p.Paths, []string{from.Name, to.Name})
	}
	p.fillDefaults()
	return p, s.validate(p)
}

// validate reports the problems of p by the flags that cause them.
func (s Simple) validate(p *Plan) error {
	var problems []error
	problemf := func(at, format string, args ...any) {
		problems = append(problems, fmt.Errorf("%s: %s", s.flagFor(at), fmt.Sprintf(format, args...)))
	}
	validator{Plan: p, problemf: problemf}.plan()

	repoAndChart := regexp.MustCompile(`^\w[\w-]*/[\w-]+$`)
	for _, release := range p.Releases {
		if len(release.Manifests) == 0 || release.Version == "" {
			continue
		}
		path := release.Manifests[0]
		if repoAndChart.MatchString(path) && !exists(path) {
			problems = append(problems, fmt.Errorf("for a chart in a Helm repository, write helm:%s@%s", path, release.Version))
		}
	}
	return errors.Join(problems...)
}

// flagFor returns the flag that filled a field of the plan.
func (s Simple) flagFor(field string) string {
	var release int
	if _, err := fmt.Sscanf(field, "releases[%d]", &release); err != nil {
		return "--samples"
	}
	if release < len(s.From) {
		return "--from"
	}
	return "--to"
}

// detect reads [METHOD:]LOCATION[@VERSION].
func (p *Plan) detect(text string) Source {
	var s Source
	method, location, _ := strings.Cut(text, ":")
	if !slices.Contains([]string{"helm", "manifests", "kustomize", "bundle", "olm"}, method) {
		method = ""
		location = text
	}
	at := strings.LastIndex(location, "@")
	hasVersion := at > 0 && !strings.ContainsAny(location[at:], ":/") && !exists(location)
	if hasVersion {
		s.Version = location[at+1:]
		location = location[:at]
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
	case kustomize.File(path) != "":
		return "kustomize"
	case has("metadata/annotations.yaml"), has("oci-layout"):
		return "bundle"
	case strings.HasSuffix(path, ".tar"), strings.HasSuffix(path, ".tar.gz"):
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

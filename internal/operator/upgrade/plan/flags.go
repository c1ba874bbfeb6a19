package plan

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
	"github.com/kreg-dev/kreg/internal/operator/revision"
)

// Simple is the plan that flags alone can state: each of From to To.
type Simple struct {
	From []string
	To   string
	// Image and FromImage override the operator's image in To and in each of From.
	Image, FromImage string
	Samples          []string
	// Values are files for every chart.
	Values []string
}

// Plan works out how each source is deployed, and checks the result.
func (s Simple) Plan(ctx context.Context) (*Plan, error) {
	p := &Plan{Dir: ".", Samples: s.Samples}
	sources := append(slices.Clone(s.From), s.To)
	for i, text := range sources {
		release := Release{Name: text, Source: p.detect(ctx, text)}
		if release.Helm != nil {
			release.Helm.Values = s.Values
		}
		if i < len(s.From) && s.FromImage != "" {
			release.Image = &Image{Name: s.FromImage}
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
func (p *Plan) detect(ctx context.Context, text string) Source {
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
		method = p.guessMethod(ctx, location)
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

func (p *Plan) guessMethod(ctx context.Context, location string) string {
	path := location
	if versions := p.LocalVersions(location); len(versions) > 0 {
		path = strings.ReplaceAll(location, Placeholder, versions[0])
	}
	has := func(name string) bool { return exists(filepath.Join(path, name)) }
	var repository revision.Repository
	name, inTree, atRevision := p.AtRevision(location)
	_, notImage := imageref.Home{}.Parse(strings.ReplaceAll(location, Placeholder, "0"))
	atRevision = atRevision && (notImage != nil || repository.Knows(ctx, name))
	if atRevision {
		chosen, _ := repository.Choose(ctx, name) // Reading the release reports a selector that matches nothing.
		has = func(file string) bool { return repository.Holds(ctx, chosen, strings.TrimSuffix(inTree, "/")+"/"+file) }
	}
	switch {
	case has("Chart.yaml"), strings.HasSuffix(path, ".tgz"), strings.HasPrefix(path, "oci://"):
		return "helm"
	case slices.ContainsFunc(kubeyaml.KustomizationNames(), has):
		return "kustomize"
	case has("metadata/annotations.yaml"), has("oci-layout"):
		return "bundle"
	case strings.HasSuffix(path, ".tar"), strings.HasSuffix(path, ".tar.gz"):
		return "bundle"
	case !atRevision && !p.IsLocal(location) && !strings.Contains(path, "://") && imageref.HasHost(path):
		return "bundle"
	default:
		return "manifests"
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

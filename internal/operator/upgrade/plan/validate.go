package plan

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/jsonpath"

	"github.com/kreg-dev/kreg/internal/base/yamlfile"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/operator/olmrelease"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/selector"
)

// validator reports every problem of a plan, each at the path of its field.
type validator struct {
	*Plan
	problemf func(path, format string, args ...any)
}

func (v validator) plan() {
	v.label("namespace", v.Namespace)
	v.label("name", v.Name)
	if v.Timeout < 0 {
		v.problemf("timeout", "must be positive")
	}
	if *v.Settle < 0 {
		v.problemf("settle", "must not be negative")
	}
	v.exists("cluster.config", v.Cluster.Config)
	if _, err := olmrelease.Parse(v.Cluster.OLM); err != nil {
		v.problemf("cluster.olm", "%v", err)
	}
	v.exists("accept", v.Accept)
	v.samples("samples", v.Samples)
	v.checks("checks", v.Checks, nil)
	for i, step := range v.Setup {
		v.setup(fmt.Sprintf("setup[%d]", i), step)
	}
	v.releases()
	v.paths()
}

func (v validator) releases() {
	if len(v.Releases) < 2 {
		v.problemf("releases", "list at least two: one to upgrade from, and one to upgrade to")
	}
	names := v.names()
	for i, release := range v.Releases {
		at := fmt.Sprintf("releases[%d]", i)
		if release.Name == "" || slices.Contains(names[:i], release.Name) {
			v.problemf(at+".name", "give each release a name or a version of its own")
		}
		v.source(at, release.Source)
		v.samples(at+".samples", release.Samples)
		v.checks(at+".checks", release.Checks, v.Checks)
	}
}

func (v validator) paths() {
	names := v.names()
	for i, path := range v.Paths {
		at := fmt.Sprintf("paths[%d]", i)
		repeated := slices.ContainsFunc(v.Paths[:i], func(other []string) bool { return slices.Equal(other, path) })
		if len(path) < 2 {
			v.problemf(at, "a path is a list of two or more releases, such as [0.1.0, dev]")
		} else if repeated && path[0] != "" {
			v.problemf(at, "this path is listed twice")
		}
		for j, name := range path {
			if !slices.Contains(names, name) {
				v.problemf(fmt.Sprintf("%s[%d]", at, j), "there is no release %q; there are: %s", name, strings.Join(names, ", "))
			}
		}
	}
}

func (v validator) setup(at string, step Setup) {
	if step.Name == "" {
		v.problemf(at+".name", "a set-up step needs a name")
	}
	if method, _ := step.Method(); step.Run != "" && method != "" {
		v.problemf(at+".run", "a set-up step has either run or %s; make two steps", method)
	} else if step.Run == "" {
		v.source(at, step.Source)
	}
	if step.Helm != nil || step.Namespace == step.Name {
		v.label(at+".name", step.Name)
	}
	if step.Namespace != step.Name && step.Namespace != v.Namespace {
		v.label(at+".namespace", step.Namespace)
	}
}

func (v validator) source(at string, s Source) {
	if count(s.Helm != nil, len(s.Manifests) > 0, s.Kustomize != "", s.Bundle != nil, s.OLM != nil) != 1 {
		v.problemf(at, "give exactly one of helm, manifests, kustomize, bundle and olm")
		return
	}
	method, location := s.Method()
	if location == "" {
		v.problemf(at+"."+method, "names nothing to deploy")
	}
	v.version(at, s)
	if s.Helm != nil {
		v.allExist(at+".helm.values", s.Helm.Values)
	}
	for i, path := range s.Manifests {
		v.objectsExist(fmt.Sprintf("%s.manifests[%d]", at, i), path)
	}
	if len(s.Manifests) == 0 && v.IsLocal(location) {
		v.exists(at+"."+method, location)
	}
	providers := []string{"self-signed", "cert-manager", "openshift", "none"}
	if s.Bundle != nil && s.Bundle.Certs != "" && !slices.Contains(providers, s.Bundle.Certs) {
		v.problemf(at+".bundle.certs", "choose from: %s", strings.Join(providers, ", "))
	}
	if s.Image != nil {
		v.image(at+".image", s)
	}
}

func (v validator) version(at string, s Source) {
	method, location := s.Method()
	templated := strings.Contains(location, Placeholder)
	if templated && s.Version == "" {
		v.problemf(at+"."+method, "uses %s, but there is no version", Placeholder)
		return
	}
	remoteChart := s.Helm != nil && (s.Helm.Repo != "" || !v.IsLocal(location))
	if selector.Is(s.Version) {
		if !templated && !remoteChart && s.OLM == nil {
			v.problemf(at+".version", "%s has nothing to choose from; put %s in %s", s.Version, Placeholder, location)
		}
		return
	}
	misspelt := yamlfile.Closest(s.Version, selector.Words()) != ""
	isRange := strings.ContainsAny(s.Version, "<>=~^* ")
	// Helm would take any other word for a range.
	unfitForHelm := remoteChart && !templated && !regexp.MustCompile(`^(v?\d|$)`).MatchString(s.Version)
	if misspelt || isRange || unfitForHelm {
		v.problemf(at+".version", "%q is neither a version nor a selector; the selectors are %s, 1.x and 1.2.x",
			s.Version, strings.Join(selector.Words(), ", "))
	}
}

func (v validator) image(at string, s Source) {
	image := s.Image
	_, err := imageref.Home{}.Parse(strings.ReplaceAll(image.Name, Placeholder, "0"))
	parts := image.RegistryKey + image.RepositoryKey + image.TagKey
	switch {
	case err != nil:
		v.problemf(at+".name", "%v", err)
	case s.OLM != nil:
		v.problemf(at, "OLM runs the image that the bundle names; build a bundle with this one")
	case s.Helm != nil && image.Replaces != "":
		v.problemf(at+".replaces", "a chart takes its image from values; use key, or repositoryKey and tagKey")
	case s.Helm == nil && image.Key+parts != "":
		v.problemf(at, "keys name a chart's values; for other methods use replaces")
	case image.Key != "" && parts != "":
		v.problemf(at+".key", "takes the whole name, so it cannot go with the keys for its parts")
	}
}

func (v validator) checks(at string, checks, inherited []Check) {
	for i, check := range checks {
		at := fmt.Sprintf("%s[%d]", at, i)
		sameName := func(other Check) bool { return other.Name == check.Name }
		if check.Name == "" || slices.ContainsFunc(checks[:i], sameName) || slices.ContainsFunc(inherited, sameName) {
			v.problemf(at+".name", "give each check a name of its own")
		}
		aboutObject := check.Condition != "" || check.Field != ""
		kind, name, _ := strings.Cut(check.Object+check.NotRestarted, "/")
		switch {
		case count(check.Condition != "", check.Field != "", check.NotRestarted != "", check.Run != "") != 1:
			v.problemf(at, "give exactly one of condition, field, notRestarted and run")
		case !aboutObject && check.Object != "":
			v.problemf(at+".object", "goes only with condition or field")
		case check.Run == "" && (kind == "" || name == "" || strings.Contains(name, "/")):
			v.problemf(at, "name the object as KIND/NAME, such as Deployment/manager")
		case check.Equals != nil && check.Field == "":
			v.problemf(at+".equals", "goes only with field")
		case check.Timeout < 0:
			v.problemf(at+".timeout", "must be positive")
		case check.Field != "":
			if err := jsonpath.New("").Parse(check.FieldTemplate()); err != nil {
				v.problemf(at+".field", "is not a JSONPath, such as status.phase: %v", err)
			}
		}
	}
}

func (v validator) label(at, value string) {
	if value != "" && len(validation.IsDNS1123Label(value)) > 0 {
		v.problemf(at, "%q must be at most 63 lower-case letters, digits and dashes", value)
	}
}

func (v validator) allExist(at string, paths []string) {
	for i, path := range paths {
		v.exists(fmt.Sprintf("%s[%d]", at, i), path)
	}
}

func (v validator) samples(at string, paths []string) {
	for i, path := range paths {
		v.objectsExist(fmt.Sprintf("%s[%d]", at, i), path)
	}
}

// objectsExist leaves a URL, and a path at a git revision, to be checked when it is read.
func (v validator) objectsExist(at, location string) {
	if _, _, atRevision := v.AtRevision(location); !atRevision && !strings.Contains(location, "://") {
		v.exists(at, location)
	}
}

func (v validator) exists(at, path string) {
	if path == "" || strings.Contains(path, Placeholder) {
		return
	}
	if !exists(v.Path(path)) {
		v.problemf(at, "%s does not exist", v.Path(path))
	}
}

// count returns how many of the conditions hold.
func count(conditions ...bool) int {
	n := 0
	for _, holds := range conditions {
		if holds {
			n++
		}
	}
	return n
}

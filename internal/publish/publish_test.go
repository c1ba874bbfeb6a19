package publish

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/artifact"
	"github.com/kreg-dev/kreg/internal/expect"
	"github.com/kreg-dev/kreg/internal/imageref"
	"github.com/kreg-dev/kreg/internal/layer"
	"github.com/kreg-dev/kreg/internal/mockregistry"
	"github.com/kreg-dev/kreg/internal/project"
	"github.com/kreg-dev/kreg/internal/retag"
	"github.com/kreg-dev/kreg/internal/testkreg"
	"github.com/kreg-dev/kreg/internal/upstream"
	"github.com/kreg-dev/kreg/operator/catalog"
)

func setUp(t *testing.T, options mockregistry.Options) (*Publisher, *mockregistry.Server) {
	ghcr := mockregistry.Start(t, options)
	kreg := testkreg.Start(t, map[string]string{"ghcr.io": ghcr.URL})
	p := &Publisher{Client: kreg.Client, Upstreams: kreg.Upstreams, Project: &project.Project{}, Log: expect.Silence()}
	return p, ghcr
}

func (p *Publisher) put(t *testing.T, name string, m *artifact.Manifest) *artifact.Manifest {
	expect.Must(0, artifact.Store(t.Context(), p.Client, m, nil, expect.Must(p.Client.Home().Parse(name))))
	return m
}

func imageWith(t *testing.T, labels map[string]string, path, content string) *artifact.Manifest {
	files := expect.Must(layer.New(layer.File{Path: path, Data: []byte(content)}))
	return expect.Must(artifact.FromImage(t.Context(), expect.Must(layer.Image(v1.Platform{OS: "linux"}, v1.Config{Labels: labels}, files))))
}

func TestDestination(t *testing.T) {
	for _, tc := range [][3]string{
		{"ghcr.io/o/a:1", "", "ghcr.io/o/a:1"},
		{"ghcr.io/o/a:1", "ghcr.io/o/", "ghcr.io/o/a:1"},
		{"quay.io/q/a:1", "ghcr.io/o", "ghcr.io/o/q/a:1"},
		{"manager:dev", "example.com:5000", "example.com:5000/manager:dev"},
		{"localhost:5001/f/a", "docker.io/me", "docker.io/me/f/a:latest"},
		{"org/a:1", "", "no registry to publish to"},
		{"localhost:5001/a", "", "no registry to publish to"},
		{"a", "org", "not a place in another registry"},
		{"a", "localhost:5001", "not a place in another registry"},
	} {
		got, err := Destination(imageref.Home{Port: 5001}, tc[0], tc[1])
		if err == nil && got.String() != tc[2] || err != nil && !strings.Contains(err.Error(), tc[2]) {
			t.Errorf("%q: got %s, %v", tc, got, err)
		}
	}
}

func TestReferrersGoAlong(t *testing.T) {
	for _, options := range []mockregistry.Options{{}, {NoReferrers: true}} {
		p, ghcr := setUp(t, options)
		image := p.put(t, "ghcr.io/o/a:1", imageWith(t, nil, "f", "x"))
		expect.Must(p.Publish(t.Context(), []string{"ghcr.io/o/a:1"}))

		subject := image
		for _, artifactType := range []string{"application/sbom", "application/signature", retag.NoteType} {
			subject = expect.Must(artifact.About(subject, artifactType, nil))
			p.put(t, "ghcr.io/o/a@"+subject.Digest.String(), subject)
		}
		p.put(t, "ghcr.io/o/a:sha256-"+image.Digest.Hex+".sig", imageWith(t, nil, "f", "signature"))
		for _, want := range []int{3, 0} {
			ghcr.Reset()
			if got := expect.Must(p.Publish(t.Context(), []string{"ghcr.io/o/a:1"}))[0]; got.Action != Skip || got.Referrers != want {
				t.Errorf("got %+v, want %d referrers", got, want)
			}
		}
		if n := ghcr.Count(http.MethodPut, "") + ghcr.Count(http.MethodPost, ""); n != 0 {
			t.Errorf("publishing again wrote %d times", n)
		}
		there := expect.Must(expect.Must(remote.Referrers(expect.Must(name.NewDigest(ghcr.Host + "/o/a@" + image.Digest.String())))).IndexManifest())
		if len(there.Manifests) != 1 {
			t.Errorf("the registry lists %+v", there.Manifests)
		}
	}
}

func TestLogin(t *testing.T) {
	p, ghcr := setUp(t, mockregistry.Options{Token: true, Username: "me", Password: "secret"})
	p.put(t, "ghcr.io/o/a:1", imageWith(t, nil, "f", "x"))
	if _, err := p.Publish(t.Context(), []string{"ghcr.io/o/a:1"}); err == nil || !strings.Contains(err.Error(), "docker login") {
		t.Errorf("got %v", err)
	}
	p.Upstreams = expect.Must(upstream.New(upstream.Options{Upstreams: map[string]upstream.Upstream{"ghcr.io": {URL: ghcr.URL, Credential: upstream.Credential{Username: "me", Password: "secret"}}}}))
	for _, want := range []Action{Push, Skip} {
		if got := expect.Must(p.Publish(t.Context(), []string{"ghcr.io/o/a:1"}))[0]; got.Action != want {
			t.Errorf("got %+v, want %s", got, want)
		}
	}
}

func TestOperatorContentThatNamesLocalhost(t *testing.T) {
	catalog, bundle := map[string]string{catalog.DirectoryLabel: "/configs"}, map[string]string{bundleLabel: "registry+v1"}
	for _, tc := range []struct {
		labels                 map[string]string
		path, content, refused string
	}{
		{catalog, "configs/a/c.json", `{"x":"` + strings.Repeat("A", 200_000) + `","image":"localhost:5001/b"}`, "localhost:5001/b"},
		{bundle, "manifests/csv.yaml", "args:\r\n- --operand=kreg:5001/o:1\r\n", "kreg:5001/o:1"},
		{bundle, "manifests/csv.yaml", "containerImage: 127.0.0.1:5001/o", "127.0.0.1:5001/o"},
		{bundle, "manifests/csv.yaml", "image: ghcr.io/o/a:1\nargs: [--upstream=http://127.0.0.1:8080/, localhost:8081/healthz]", ""},
		{catalog, "usr/share/doc", "image: localhost:5001/b:1", ""},
		{nil, "manifests/csv.yaml", "image: localhost:5001/b:1", ""},
	} {
		p, ghcr := setUp(t, mockregistry.Options{})
		p.put(t, "ghcr.io/o/fine:1", imageWith(t, nil, "f", "x"))
		p.put(t, "ghcr.io/o/a:1", imageWith(t, tc.labels, tc.path, tc.content))
		_, err := p.Publish(t.Context(), []string{"ghcr.io/o/fine:1", "ghcr.io/o/a:1"})
		switch {
		case tc.refused == "" && err != nil:
			t.Error(err)
		case tc.refused == "":
		case err == nil || !strings.Contains(err.Error(), "refers to "+tc.refused+",") || !strings.Contains(err.Error(), "final name"):
			t.Errorf("got %v, want a refusal of %s", err, tc.refused)
		case ghcr.Count(http.MethodPut, "") > 0:
			t.Error("an image was pushed although another was refused")
		}
	}
}

func TestCatalogTakesOnlyItsOwnBundlesAlong(t *testing.T) {
	p, ghcr := setUp(t, mockregistry.Options{})
	bundle := map[string]string{bundleLabel: "registry+v1"}
	ghcr.Image("o/a-bundle:v2")
	var references []string
	for name, labels := range map[string]map[string]string{
		"ghcr.io/o/a-bundle:v1": bundle, "ghcr.io/o/a-bundle:v2": bundle, "ghcr.io/other/b-bundle:v1": bundle, "ghcr.io/o/operand:v1": nil,
	} {
		references = append(references, imageref.WithoutTag(name)+"@"+p.put(t, name, imageWith(t, labels, "f", name)).Digest.String())
	}
	catalog := imageWith(t, map[string]string{catalog.DirectoryLabel: "/configs"}, "configs/c.json", "{}")
	p.put(t, "ghcr.io/o/catalog:1", expect.Must(catalog.Annotate(map[string]string{api.ReferencesAnnotation: strings.Join(references, ",")})))
	var got []string
	for _, result := range expect.Must(p.Publish(t.Context(), []string{"ghcr.io/o/catalog:1"})) {
		got = append(got, result.Name)
	}
	slices.Sort(got[:len(got)-1])
	// The tag v2 is taken, so that bundle goes by digest alone.
	if want := []string{"ghcr.io/o/a-bundle", "ghcr.io/o/a-bundle:v1", "ghcr.io/o/catalog:1"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

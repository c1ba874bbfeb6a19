package fakeoperator

import (
	"fmt"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/kreg-dev/kreg/internal/api/resolver"
	"github.com/kreg-dev/kreg/internal/operator/catalogbuild"
	"github.com/kreg-dev/kreg/internal/operator/source"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/inprocess"
)

func TestPushStoresImagesAndAValidCatalog(t *testing.T) {
	c, log := inprocess.Start(t, nil).Client, expect.Silence()
	o, err := New(Options{Name: "op", Versions: []string{"0.9.0,0.10.0"}, Channels: []string{"old=0.9.0", "fast"}, Deprecate: []string{"old,v0.9.0,op"}, DependsOn: []string{"other"}})
	if err != nil {
		t.Fatal(err)
	}
	base, err := random.Image(100, 1)
	if err != nil {
		t.Fatal(err)
	}
	pushed, err := o.Push(t.Context(), catalogbuild.Builder{Client: c, Log: log}, base, "team/op")
	if err != nil {
		t.Fatal(err)
	}
	if last := pushed.Bundles[1].WithDigest("").String(); last != "team/op-bundle:v0.10.0" {
		t.Errorf("the last bundle is %s", last)
	}

	image, err := remote.Image(c.Reference(pushed.Images[1]), c.Options(t.Context())...)
	if err != nil {
		t.Fatal(err)
	}
	if file, err := image.ConfigFile(); err != nil || fmt.Sprint(file.Config.User, file.Config.Entrypoint) != "65532:65532[fake-operator run --name=op --operator-version=0.10.0]" {
		t.Errorf("the image's config is %+v, %v", file, err)
	}

	opener := source.Opener{Registry: source.Running(&resolver.Resolver{Kreg: c})}
	request, err := catalogbuild.Request(t.Context(), opener, c.Home().Format(pushed.Catalog))
	if err != nil {
		t.Fatal(err)
	}
	content := request.Content
	got := fmt.Sprintf("%d %s %d %d", len(content.Validate()), content.Packages[0].DefaultChannel, len(content.Channels), len(content.Deprecations[0].Entries))
	if got != "0 old 2 3" {
		t.Errorf("problems, default channel, channels and deprecations are %s", got)
	}
}

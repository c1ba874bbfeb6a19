package cli

import (
	"context"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/operator/catalog"
	"github.com/kreg-dev/kreg/registry"
)

func TestCatalogScripts(t *testing.T) {
	params := scriptParams("testdata/catalog")
	// other-registry VAR starts a second registry, and sets VAR to its address.
	params.Cmds["other-registry"] = func(ts *testscript.TestScript, _ bool, args []string) {
		other, err := registry.New(registry.Options{Dir: ts.MkAbs(".private/other"), Offline: true})
		ts.Check(err)
		server := httptest.NewServer(other)
		ts.Defer(func() {
			server.Close()
			other.Close()
		})
		ts.Setenv(args[0], server.Listener.Addr().String())
	}
	// bundles-exist FILE checks that the registry holds each bundle of a rendered catalog.
	params.Cmds["bundles-exist"] = func(ts *testscript.TestScript, _ bool, args []string) {
		content, err := catalog.Read(strings.NewReader(ts.ReadFile(args[0])), args[0], nil)
		ts.Check(err)
		if len(content.Bundles) == 0 {
			ts.Fatalf("%s has no bundles", args[0])
		}
		for _, b := range content.Bundles {
			c := world(ts).client
			ref, err := c.Home().Parse(b.Image)
			ts.Check(err)
			_, err = image.Read(context.Background(), c.Stored(ref.Repository), ref.Digest)
			ts.Check(err)
		}
	}
	testscript.Run(t, params)
}

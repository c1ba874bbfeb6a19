package cli

import (
	"context"
	"net/http/httptest"
	"os"
	"regexp"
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
	// capture VAR PATTERN sets VAR to the first match in the last command's output.
	params.Cmds["capture"] = func(ts *testscript.TestScript, _ bool, args []string) {
		match := regexp.MustCompile(args[1]).FindString(ts.ReadFile("stdout"))
		if match == "" {
			ts.Fatalf("the output has no match for %s", args[1])
		}
		ts.Setenv(args[0], match)
	}
	// expand FROM TO copies a file, with the script's variables filled in.
	params.Cmds["expand"] = func(ts *testscript.TestScript, _ bool, args []string) {
		content := os.Expand(ts.ReadFile(args[0]), ts.Getenv)
		ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(content), 0o644))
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

package cli

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/inprocess"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

func TestHermeticScripts(t *testing.T) {
	testscript.Run(t, hermeticParams(t, "testdata/hermetic"))
}

func TestGitScripts(t *testing.T) {
	expect.Programs(t, "git")
	testscript.Run(t, hermeticParams(t, "testdata/git"))
}

// hermeticParams gives scripts these commands as well:
//
//	[!] node-pulls CLUSTER NAME [DIGEST]  pull a whole image, as a node would
//	private HOST                          start a mock that wants me:hunter2, and log in to it; its URL becomes $PRIVATE
//	fresh-kreg                            go on with a new, empty registry
func hermeticParams(t *testing.T, dir string) testscript.Params {
	params := scriptParams(dir)
	params.Cmds["node-pulls"] = cmdNodePulls
	params.Cmds["private"] = cmdPrivate
	params.Cmds["fresh-kreg"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		settings, err := world(ts).client.Settings(context.Background())
		ts.Check(err)
		world(ts).client = inprocess.With(t, api.Settings{Upstreams: settings.Upstreams, Overrides: settings.Overrides})
		ts.Setenv("KREG_REGISTRY", world(ts).client.Address())
		ts.Setenv("LOCAL", world(ts).client.Home().Host())
	}
	return params
}

func cmdNodePulls(ts *testscript.TestScript, refused bool, args []string) {
	c := world(ts).client
	ref, err := c.Home().Parse(args[1])
	ts.Check(err)
	inCluster := func(h http.Header) { h.Set(api.ClusterHeader, args[0]) }
	image, err := remote.Image(c.Reference(ref), c.Options(context.Background(), client.Recorded, inCluster)...)
	if refused {
		if err == nil {
			ts.Fatalf("%s was served", ref)
		}
		return
	}
	ts.Check(err)
	ts.Check(validate.Image(image))
	if digest, _ := image.Digest(); len(args) > 2 && digest.String() != args[2] {
		ts.Fatalf("got %s, want %s", digest, args[2])
	}
}

func cmdPrivate(ts *testscript.TestScript, _ bool, args []string) {
	mock := mockregistry.New(mockregistry.Options{Token: true, Username: "me", Password: "hunter2"})
	server := httptest.NewServer(mock)
	ts.Defer(server.Close)
	world(ts).mocks[args[0]] = mock
	ts.Setenv("PRIVATE", server.URL)
	config := fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, server.Listener.Addr(), base64.StdEncoding.EncodeToString([]byte("me:hunter2")))
	ts.Check(os.MkdirAll(ts.MkAbs("docker"), 0o700))
	ts.Check(os.WriteFile(ts.MkAbs("docker/config.json"), []byte(config), 0o600))
	ts.Setenv("DOCKER_CONFIG", ts.MkAbs("docker"))
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
	"github.com/kreg-dev/kreg/registry"
)

func TestMain(m *testing.M) {
	testscript.Main(withoutInternet{m}, map[string]func(){"kreg": func() {
		ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		streams := Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}
		os.Exit(Exit(streams, Run(ctx, streams, os.Args[1:])))
	}})
}

type withoutInternet struct{ *testing.M }

func (m withoutInternet) Run() int { return expect.NoInternet(m.M.Run) }

func TestScripts(t *testing.T) {
	testscript.Run(t, scriptParams("testdata/script"))
}

// scriptParams gives each script in dir an in-process registry and no engine.
// The registry is $KREG_REGISTRY, and $LOCAL in image names. Beside testscript's
// own commands there are:
//
//	exits CODE PROGRAM ARG…  like exec, for a program that must exit with CODE
//	upstream HOST            map HOST to a new mock, whose URL becomes $UPSTREAM
//	upstream-put NAME [VAR]  put a random image in its host's mock; VAR gets the digest
//	upstream-stop HOST       take HOST's mock down
//	push NAME [VAR]          push a random image to the registry
//	cleanup PROGRAM ARG…     run a program when the script ends, even by failing
//	freeport VAR             set VAR to a port that nothing listens on
//
// The condition [has:PROGRAM] is like [exec:PROGRAM], but in CI it holds or fails.
func scriptParams(dir string) testscript.Params {
	return testscript.Params{
		Dir:           dir,
		Setup:         setUpScript,
		UpdateScripts: os.Getenv("KREG_UPDATE_GOLDEN") != "",
		Condition:     hasProgram,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits":         cmdExits,
			"upstream":      cmdUpstream,
			"upstream-put":  cmdUpstreamPut,
			"upstream-stop": func(ts *testscript.TestScript, _ bool, args []string) { world(ts).servers[args[0]].Close() },
			"push":          cmdPush,
			"cleanup": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Defer(func() { _ = ts.Exec(args[0], args[1:]...) })
			},
			"freeport": cmdFreePort,
		},
	}
}

// scriptWorld is what a script's commands share.
type scriptWorld struct {
	client  *client.Client
	mocks   map[string]*mockregistry.Registry
	servers map[string]*httptest.Server
}

func world(ts *testscript.TestScript) *scriptWorld { return ts.Value("world").(*scriptWorld) }

func setUpScript(env *testscript.Env) error {
	private := filepath.Join(env.WorkDir, ".private")
	reg, err := registry.New(registry.Options{Dir: filepath.Join(private, "data")})
	if err != nil {
		return err
	}
	server := httptest.NewServer(reg)
	env.Defer(func() {
		server.Close()
		reg.Close()
	})
	c, err := client.New(server.Listener.Addr().String())
	if err != nil {
		return err
	}
	env.Values["world"] = &scriptWorld{client: c, mocks: map[string]*mockregistry.Registry{}, servers: map[string]*httptest.Server{}}
	env.Setenv("KREG_REGISTRY", c.Address())
	env.Setenv("LOCAL", c.Home().Host())
	env.Setenv("KREG_STATE_DIR", filepath.Join(private, "state"))
	env.Setenv("HOME", private)
	env.Setenv("DOCKER_HOST", "unix://"+filepath.ToSlash(filepath.Join(private, "no-engine")))
	env.Setenv("HTTP_PROXY", os.Getenv("HTTP_PROXY"))
	env.Setenv("HTTPS_PROXY", os.Getenv("HTTPS_PROXY"))
	// Without this, each process that the race detector watches idles for a second.
	env.Setenv("GORACE", "atexit_sleep_ms=0")
	return nil
}

func hasProgram(condition string) (bool, error) {
	name, ok := strings.CutPrefix(condition, "has:")
	if !ok {
		return false, fmt.Errorf("unknown condition %q", condition)
	}
	_, err := exec.LookPath(name)
	if os.Getenv("CI") != "" {
		return true, err
	}
	return err == nil, nil
}

func cmdExits(ts *testscript.TestScript, _ bool, args []string) {
	want, err := strconv.Atoi(args[0])
	ts.Check(err)
	code := 0
	var exit *exec.ExitError
	if err := ts.Exec(args[1], args[2:]...); errors.As(err, &exit) {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if code != want {
		ts.Fatalf("exit code %d, want %d", code, want)
	}
	if strings.Contains(ts.ReadFile("stderr"), "\ngoroutine ") {
		ts.Fatalf("the exit code is that of a panic")
	}
}

func cmdUpstream(ts *testscript.TestScript, _ bool, args []string) {
	w, host := world(ts), args[0]
	w.mocks[host] = mockregistry.New(mockregistry.Options{})
	w.servers[host] = httptest.NewServer(w.mocks[host])
	ts.Defer(w.servers[host].Close)
	ts.Setenv("UPSTREAM", w.servers[host].URL)

	settings, err := w.client.Settings(context.Background())
	ts.Check(err)
	settings.Upstreams, settings.Overrides = map[string]api.Upstream{}, map[string]string{}
	for host, server := range w.servers {
		settings.Upstreams[host], settings.Overrides[host] = api.Upstream{URL: server.URL}, server.URL
	}
	ts.Check(w.client.SetSettings(context.Background(), settings))
}

func cmdUpstreamPut(ts *testscript.TestScript, _ bool, args []string) {
	ref, err := world(ts).client.Home().Parse(args[0])
	ts.Check(err)
	host, path, _ := ref.Upstream()
	ts.Check(world(ts).mocks[host].Put(path+":"+ref.Tag, randomImage(ts, args[1:])))
}

func cmdPush(ts *testscript.TestScript, _ bool, args []string) {
	c := world(ts).client
	ref, err := c.Home().Parse(args[0])
	ts.Check(err)
	ts.Check(remote.Push(c.Reference(ref), randomImage(ts, args[1:]), c.Options(context.Background(), client.AsPushed)...))
}

// randomImage sets each of variables to the digest of the image that it returns.
func randomImage(ts *testscript.TestScript, variables []string) remote.Taggable {
	image, err := random.Image(1024, 2)
	ts.Check(err)
	digest, err := image.Digest()
	ts.Check(err)
	for _, variable := range variables {
		ts.Setenv(variable, digest.String())
	}
	return image
}

func cmdFreePort(ts *testscript.TestScript, _ bool, args []string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	ts.Setenv(args[0], strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	ts.Check(listener.Close())
}

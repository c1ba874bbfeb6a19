package launcher

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/v1/random"
	logtest "github.com/sirupsen/logrus/hooks/test"

	"github.com/kreg-dev/kreg/internal/host/statedir"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/registry"
)

// TestMain makes the test binary its own background process.
func TestMain(m *testing.M) {
	if len(os.Args) < 4 || os.Args[1] != BackgroundCommand {
		os.Exit(m.Run())
	}
	ctx, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	if err := Background(ctx, os.Args[3], serve); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func serve(ctx context.Context) error {
	flag := func(name string) string { return os.Args[slices.Index(os.Args, name)+1] }
	handler, err := registry.New(registry.Options{Dir: flag("--data-dir")})
	if err != nil {
		return err
	}
	defer handler.Close()
	listener, err := net.Listen("tcp", flag("--addr"))
	if err != nil {
		return err
	}
	// The process outlasts its claim, and must not answer on a kept connection meanwhile.
	server := &http.Server{Handler: handler}
	defer server.Close()
	fmt.Println("listens on", listener.Addr())
	go func() { _ = server.Serve(listener) }()
	<-ctx.Done()
	return nil
}

// rig is a registry on a free port, with a state folder of its own.
type rig struct {
	*Daemon
	t    *testing.T
	logs *logtest.Hook
}

// newRig uses the engine that the environment names by then.
func newRig(t *testing.T) *rig {
	for _, name := range proxyNames() {
		t.Setenv(name, "")
		t.Setenv(strings.ToLower(name), "")
	}
	listener := expect.Must(net.Listen("tcp", "127.0.0.1:0"))
	expect.OK(t, listener.Close())
	log, logs := logtest.NewNullLogger()
	home := imageref.Home{Port: listener.Addr().(*net.TCPAddr).Port}
	r := &rig{Daemon: &Daemon{Home: home, State: statedir.Dir(t.TempDir()), Log: log}, t: t, logs: logs}
	t.Cleanup(func() { expect.OK(t, r.process().stop(context.Background())) })
	return r
}

func (r *rig) up(options Options) Info {
	r.t.Helper()
	info, err := r.Up(r.t.Context(), options)
	expect.OK(r.t, err)
	expect.OK(r.t, Ping(r.t.Context(), r.Client()))
	return info
}

func (r *rig) down(purge bool) (found bool) {
	r.t.Helper()
	found, err := r.Down(r.t.Context(), purge)
	expect.OK(r.t, err)
	expect.Equal(r.t, "the port is in use", r.listening(r.t.Context()), false)
	return found
}

func (r *rig) push(name string) {
	r.t.Helper()
	expect.OK(r.t, crane.Push(expect.Must(random.Image(10, 1)), r.Client().Address()+"/"+name))
}

func (r *rig) holds(name string) bool {
	_, err := crane.Digest(r.Client().Address() + "/" + name)
	return err == nil
}

func (r *rig) logged() string {
	var lines []string
	for _, entry := range r.logs.AllEntries() {
		lines = append(lines, entry.Message)
	}
	return strings.Join(lines, "\n")
}

package launcher

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/host/engine"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// Rootless podman connects only containers that began on a bridge network, and
// a port published beyond IPv4 loopback is open to others and can hang.
func TestContainerBeginsOnTheKindNetworkAndLoopback(t *testing.T) {
	podman := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(json.RawMessage(`{"Os": "linux", "Arch": "arm64", "Components": [{"Name": "Podman Engine"}]}`))
	}))
	defer podman.Close()
	t.Setenv("DOCKER_HOST", strings.Replace(podman.URL, "http", "tcp", 1))
	t.Setenv("DOCKER_TLS_VERIFY", "")
	t.Setenv("KIND_EXPERIMENTAL_PODMAN_NETWORK", "")
	e, err := engine.Connect(t.Context())
	if err != nil || !e.Podman {
		t.Fatalf("Connect: %+v, %v", e, err)
	}
	c := (&Daemon{Home: imageref.Home{Port: 5555}, Log: logrus.New()}).container(e)

	for listen, want := range map[string][]string{"": {"127.0.0.1"}, "0.0.0.0": {"0.0.0.0"}, "192.0.2.1": {"192.0.2.1", "127.0.0.1"}} {
		_, host, err := c.configs(t.Context(), spec{Listen: listen})
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, binding := range host.PortBindings["5555/tcp"] {
			got = append(got, binding.HostIP)
		}
		if !slices.Equal(got, want) || host.NetworkMode != "kind" {
			t.Errorf("--listen %q: published on %v, network %s", listen, got, host.NetworkMode)
		}
	}
}

func TestNewerThan(t *testing.T) {
	early, late := time.Unix(1, 0), time.Unix(2, 0)
	for name, tc := range map[string]struct {
		a, b build
		want bool
	}{
		"higher version":          {build{"v1.10.0", "a", early}, build{"v1.9.0", "b", late}, true},
		"lower version":           {build{"v1.9.0", "a", late}, build{"v1.10.0", "b", early}, false},
		"one release, built anew": {build{"v1.0.0", "a", late}, build{"v1.0.0", "b", early}, false},
		"edited checkout":         {build{"v1.0.0+dirty", "a", late}, build{"v1.0.0+dirty", "b", early}, true},
		"no version, later":       {build{"devel", "a", late}, build{"devel", "b", early}, true},
		"no version, earlier":     {build{"devel", "a", early}, build{"v1.0.0", "b", late}, false},
		"same binary, touched":    {build{"devel", "a", late}, build{"devel", "a", early}, false},
	} {
		if got := tc.a.newerThan(tc.b); got != tc.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

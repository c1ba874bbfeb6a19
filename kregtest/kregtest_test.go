package kregtest

import (
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/v1/empty"

	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

func TestParallelRegistriesAreApartAndCleanedUp(t *testing.T) {
	registries := make([]*Registry, 4)
	t.Run("group", func(t *testing.T) {
		for i := range registries {
			t.Run(fmt.Sprint(i), func(t *testing.T) {
				t.Parallel()
				r := NewRegistry(t, RegistryOptions{Offline: true})
				registries[i] = r
				if err := crane.Push(empty.Image, fmt.Sprintf("%s/app:%d", r.Host, i)); err != nil {
					t.Fatal(err)
				}
				if tags, err := crane.ListTags(r.Host + "/app"); err != nil || !slices.Equal(tags, []string{fmt.Sprint(i)}) {
					t.Errorf("tags = %v, %v", tags, err)
				}
			})
		}
	})
	for _, r := range registries {
		if _, err := os.Stat(r.dir); !os.IsNotExist(err) {
			t.Errorf("%s is left: %v", r.dir, err)
		}
	}
}

func TestRegistryCachesAnUpstream(t *testing.T) {
	quay := mockregistry.Start(t, mockregistry.Options{})
	want, _ := quay.Image("t/app:1").Digest()
	r := NewRegistry(t, RegistryOptions{Upstreams: map[string]string{"quay.io": quay.URL}, Log: t.Output()})
	if got, err := crane.Digest(r.Host + "/quay.io/t/app:1"); err != nil || got != want.String() {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestStartClusterSaysWhatIsWrong(t *testing.T) {
	t.Setenv("DOCKER_HOST", "unix://"+t.TempDir()+"/none.sock")
	for want, options := range map[string]ClusterOptions{"kind config": {Config: []byte("nope")}, "none.sock": {}} {
		if _, err := StartCluster(t.Context(), options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}

// BenchmarkStartRegistry measures the time to the first connection, and Close.
func BenchmarkStartRegistry(b *testing.B) {
	for b.Loop() {
		r, err := StartRegistry(RegistryOptions{})
		if err != nil {
			b.Fatal(err)
		}
		conn, err := net.Dial("tcp", r.Host)
		if err != nil {
			b.Fatal(err)
		}
		conn.Close()
		r.Close()
	}
}

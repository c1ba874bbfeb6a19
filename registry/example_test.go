package registry_test

import (
	"fmt"
	"log"
	"net/http/httptest"
	"os"

	"github.com/google/go-containerregistry/pkg/crane"

	"github.com/kreg-dev/kreg/registry"
)

// serve runs a registry on loopback, with its data in a temporary directory.
func serve(opts registry.Options) (address string, stop func()) {
	var err error
	if opts.Dir, err = os.MkdirTemp("", "kreg"); err != nil {
		log.Fatal(err)
	}
	reg, err := registry.New(opts)
	if err != nil {
		log.Fatal(err)
	}
	server := httptest.NewServer(reg)
	return server.Listener.Addr().String(), func() {
		server.Close()
		_ = reg.Close()
		_ = os.RemoveAll(opts.Dir)
	}
}

func Example() {
	address, stop := serve(registry.Options{})
	defer stop()

	image, _ := crane.Image(map[string][]byte{"hello": []byte("world")})
	if err := crane.Push(image, address+"/app:1"); err != nil {
		log.Fatal(err)
	}
	fmt.Println(crane.ListTags(address + "/app"))
	// Output: [1] <nil>
}

// A second registry plays quay.io here. Its image can be pulled after it has gone.
func Example_cache() {
	upstream, stopUpstream := serve(registry.Options{})
	image, _ := crane.Image(map[string][]byte{"hello": []byte("world")})
	if err := crane.Push(image, upstream+"/org/app:1"); err != nil {
		log.Fatal(err)
	}
	address, stop := serve(registry.Options{Upstreams: map[string]string{"quay.io": "http://" + upstream}})
	defer stop()

	before, _ := crane.Digest(address + "/quay.io/org/app:1")
	stopUpstream()
	after, err := crane.Digest(address + "/quay.io/org/app:1")
	fmt.Println(after == before, err)
	// Output: true <nil>
}

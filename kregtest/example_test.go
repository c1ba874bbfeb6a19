package kregtest_test

import (
	"context"
	"fmt"
	"log"
	"os/exec"

	"github.com/google/go-containerregistry/pkg/crane"

	"github.com/kreg-dev/kreg/kregtest"
)

// In a test, NewRegistry(t, options) does the same and closes it for you.
func ExampleStartRegistry() {
	reg, err := kregtest.StartRegistry(kregtest.RegistryOptions{Offline: true})
	if err != nil {
		log.Fatal(err)
	}
	defer reg.Close()

	image, _ := crane.Image(map[string][]byte{"hello": []byte("world")})
	if err := crane.Push(image, reg.Host+"/app:1"); err != nil {
		log.Fatal(err)
	}
	fmt.Println(crane.ListTags(reg.Host + "/app"))
	// Output: [1] <nil>
}

// In a test, NewCluster(t, options) does the same and closes it for you.
func ExampleStartCluster() {
	// Port 5001 shares the cache and pins of `kreg up`.
	cluster, err := kregtest.StartCluster(context.Background(), kregtest.ClusterOptions{Workers: 1, Port: 5001})
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()

	out, err := exec.Command("kubectl", "--kubeconfig", cluster.Kubeconfig, "run", "app", "--image", cluster.Registry+"/app:1").CombinedOutput()
	fmt.Println(string(out), err)
}

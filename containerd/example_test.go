package containerd_test

import (
	"fmt"
	"log"

	"github.com/kreg-dev/kreg/containerd"
)

func ExampleWiring_Files() {
	files, err := containerd.Wiring{Host: "localhost:5001", Endpoint: "kreg:5001", Fallback: true}.Files()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s", files["_default/hosts.toml"])
	// Output:
	// # Written by kreg, which will overwrite any change.
	//
	// [host]
	// [host.'http://kreg:5001']
	// capabilities = ['pull', 'resolve']
	//
	// [host.'http://kreg:5001'.header]
	// Kreg-Home = 'localhost:5001'
}

func ExampleConvertPatch() {
	edit, err := containerd.ConvertPatch(`
[plugins."io.containerd.grpc.v1.cri".registry.mirrors."docker.io"]
  endpoint = ["https://mirror.example"]`)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%q %v", edit.TOML, edit.Legacy.Mirrors)
	// Output: "" map[docker.io:[https://mirror.example]]
}

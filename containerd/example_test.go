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

package kindcfg_test

import (
	"fmt"
	"log"

	"github.com/kreg-dev/kreg/kindcfg"
)

func ExampleParse() {
	config, err := kindcfg.Parse([]byte(`
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
name: dev # the scripts rely on this
`))
	if err != nil {
		log.Fatal(err)
	}
	if err := config.SetWorkers(1); err != nil {
		log.Fatal(err)
	}
	text, err := config.YAML()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s", text)
	// Output:
	// kind: Cluster
	// apiVersion: kind.x-k8s.io/v1alpha4
	// name: dev # the scripts rely on this
	// containerdConfigPatches:
	//   - |
	//     [plugins."io.containerd.grpc.v1.cri".registry]
	//       config_path = "/etc/containerd/certs.d"
	// nodes:
	//   - role: control-plane
	//   - role: worker
}

func ExampleHosting_ConfigMap() {
	text, err := kindcfg.Hosting{Host: "localhost:5001", HostFromClusterNetwork: "kreg:5001"}.ConfigMap()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s", text)
	// Output:
	// apiVersion: v1
	// kind: ConfigMap
	// metadata:
	//   name: local-registry-hosting
	//   namespace: kube-public
	// data:
	//   localRegistryHosting.v1: |
	//     host: localhost:5001
	//     hostFromClusterNetwork: kreg:5001
}

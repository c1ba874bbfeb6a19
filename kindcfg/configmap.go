package kindcfg

import "github.com/kreg-dev/kreg/internal/base/yamlfile"

// Hosting says where the local registry is, from each side, as KEP-1755 defines
// it. Tools such as Tilt and Skaffold read it.
type Hosting struct {
	// Host is the HOST:PORT to push to from outside the cluster.
	Host string `yaml:"host"`
	// HostFromContainerRuntime is the HOST:PORT for a pod's image field.
	HostFromContainerRuntime string `yaml:"hostFromContainerRuntime,omitempty"`
	// HostFromClusterNetwork is the HOST:PORT for a program inside a pod.
	HostFromClusterNetwork string `yaml:"hostFromClusterNetwork,omitempty"`
	// Help is the URL of a page about the registry.
	Help string `yaml:"help,omitempty"`
}

// ConfigMap returns the YAML of kube-public/local-registry-hosting.
func (h Hosting) ConfigMap() ([]byte, error) {
	hosting, err := yamlfile.Marshal(h)
	if err != nil {
		return nil, err
	}
	type metadata struct {
		Name      string `yaml:"name"`
		Namespace string `yaml:"namespace"`
	}
	return yamlfile.Marshal(struct {
		APIVersion string            `yaml:"apiVersion"`
		Kind       string            `yaml:"kind"`
		Metadata   metadata          `yaml:"metadata"`
		Data       map[string]string `yaml:"data"`
	}{
		APIVersion: "v1",
		Kind:       "ConfigMap",
		Metadata:   metadata{Name: "local-registry-hosting", Namespace: "kube-public"},
		Data:       map[string]string{"localRegistryHosting.v1": string(hosting)},
	})
}

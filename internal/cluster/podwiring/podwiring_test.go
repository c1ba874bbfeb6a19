package podwiring

import (
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/containerd"
	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func TestProjectsFolderStaysOneHeader(t *testing.T) {
	files := Files(containerd.Wiring{Host: "localhost:5001", Endpoint: "kreg:5001", Cluster: "dev", Project: "/src/a b\nKreg-Run: x"})
	expect.Equal(t, "headers", string(files[dir+"headers"]),
		"Kreg-Cluster: dev\nKreg-Project: /src/a%20b%0AKreg-Run:%20x\nKreg-Home: localhost:5001\n")
}

func TestPatternsMatchEveryFile(t *testing.T) {
	for name := range maps.Keys(Files(containerd.Wiring{})) {
		matches := func(pattern string) bool { return expect.Must(path.Match(pattern, name)) }
		if !slices.ContainsFunc(strings.Fields(Patterns), matches) {
			t.Errorf("%s would not be read back", name)
		}
	}
}

func TestAgentAgreesWithTheDaemon(t *testing.T) {
	expect.Contains(t, string(agent), "gateway="+api.PodGatewayAddress+" ", "probe="+api.PodProbeHost+"\n", api.NodesPath+"?")
}

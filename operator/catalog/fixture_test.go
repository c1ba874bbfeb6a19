package catalog_test

import (
	"fmt"
	"strings"
	"testing/fstest"

	"github.com/kreg-dev/kreg/operator/bundle"
	"github.com/kreg-dev/kreg/operator/catalog"
)

// demoFiles is a bundle of the package "demo". spec is further lines of its CSV's spec.
func demoFiles(version string, spec ...string) fstest.MapFS {
	return fstest.MapFS{
		"metadata/annotations.yaml": {Data: []byte(`annotations:
  operators.operatorframework.io.bundle.package.v1: demo
  operators.operatorframework.io.bundle.channels.v1: stable
`)},
		"manifests/csv.yaml": {Data: fmt.Appendf(nil, `apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata: {name: demo.v%[1]s}
spec:
  version: %[1]s
  installModes: [{type: AllNamespaces, supported: true}]
  install:
    strategy: deployment
    spec:
      deployments:
      - name: demo
        spec:
          selector: {matchLabels: {app: demo}}
          template:
            metadata: {labels: {app: demo}}
            spec:
              initContainers: [{name: init, image: "example.com/init:1"}]
              containers: [{name: manager, image: "example.com/manager:1"}]
  %[2]s
`, version, strings.Join(spec, "\n  "))},
	}
}

// demo is demoFiles as a Source. It panics, so that examples can use it.
func demo(version string, spec ...string) catalog.Source {
	return sourceOf(demoFiles(version, spec...))
}

func sourceOf(files fstest.MapFS) catalog.Source {
	b, err := bundle.FromFS(files)
	if err != nil {
		panic(err)
	}
	return catalog.Source{Bundle: b, Image: "example.com/demo-bundle:" + strings.ReplaceAll(b.CSV.Spec.Version.String(), "+", "_")}
}

// resolveDemo takes each image's tag as the version of a demo bundle.
func resolveDemo(images []string) ([]catalog.Source, error) {
	var sources []catalog.Source
	for _, image := range images {
		_, version, _ := strings.Cut(image, ":")
		sources = append(sources, demo(version))
	}
	return sources, nil
}

// edges lists a catalog's channels, one entry a line, without the package's name.
func edges(c *catalog.Catalog) string {
	var lines []string
	for _, g := range c.Graphs() {
		for _, n := range g.Nodes {
			line := g.Channel + " " + n.Name
			for _, e := range n.Edges {
				line += " " + e.Kind + " " + e.From
			}
			lines = append(lines, line)
		}
	}
	return strings.ReplaceAll(strings.Join(lines, "\n"), "demo.v", "")
}

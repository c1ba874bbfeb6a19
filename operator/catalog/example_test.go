package catalog_test

import (
	"fmt"
	"log"
	"strings"
	"testing/fstest"

	"github.com/kreg-dev/kreg/operator/catalog"
)

func ExampleCatalog_Add() {
	// Each Source is a bundle, as from bundle.FromFS, and the name of its image.
	sources := []catalog.Source{demo("0.1.0"), demo("0.2.0"), demo("0.3.0", "replaces: demo.v0.2.0", "skips: [demo.v0.2.1]")}

	var c catalog.Catalog
	notes, err := c.Add(sources...)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(strings.Join(notes, "\n"))
	fmt.Print(c.Graphs()[0])
	// Output:
	// package demo, channel stable: added by version order: demo.v0.2.0 replaces demo.v0.1.0
	// demo, channel stable (default)
	//   demo.v0.3.0 (head)
	//   ├─ replaces demo.v0.2.0
	//   └─ skips demo.v0.2.1 (not in the channel)
	//   demo.v0.2.0
	//   └─ replaces demo.v0.1.0
	//   demo.v0.1.0
}

func ExampleCatalog_Validate() {
	// For a directory, use os.DirFS.
	c, err := catalog.Load(fstest.MapFS{"demo/catalog.yaml": {Data: []byte(`
schema: olm.package
name: demo
defaultChannel: stable
---
schema: olm.channel
package: demo
name: fast
entries: [{name: demo.v1.0.0}]
`)}})
	if err != nil {
		log.Fatal(err)
	}
	for _, problem := range c.Validate() {
		fmt.Println(problem)
	}
	// Output:
	// package "demo": the default channel "stable" does not exist; set defaultChannel to one of: fast
	// package "demo", channel "fast", bundle "demo.v1.0.0": no olm.bundle blob has this name; add the bundle or remove the entry
}

func ExampleRead() {
	template := `
Schema: olm.semver
Stable:
  Bundles:
  - Image: example.com/demo-bundle:1.0.0
  - Image: example.com/demo-bundle:1.0.1
`
	// A real Resolver pulls each image and calls bundle.FromImage.
	c, err := catalog.Read(strings.NewReader(template), "template.yaml", resolveDemo)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(catalog.Mermaid(c.Graphs()))
	// Output:
	// graph LR
	//   subgraph c0["demo, channel stable-v1.0 (default)"]
	//     c0n0["demo.v1.0.1 (head)"]
	//     c0n1["demo.v1.0.0"]
	//     c0n1 -.->|"skips"| c0n0
	//   end
}

func ExampleCatalog_Image() {
	var c catalog.Catalog
	if _, err := c.Add(demo("0.1.0")); err != nil {
		log.Fatal(err)
	}
	// Push the image with go-containerregistry's remote.Write.
	image, err := c.Image(catalog.ImageOptions{})
	if err != nil {
		log.Fatal(err)
	}
	again, err := catalog.FromImage(image)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(again.Bundles[0].Name, again.Bundles[0].Image)
	// Output: demo.v0.1.0 example.com/demo-bundle:0.1.0
}

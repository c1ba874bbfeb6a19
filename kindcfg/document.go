package kindcfg

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/kreg-dev/kreg/internal/base/text"
	"github.com/kreg-dev/kreg/internal/base/yamlfile"
)

// MaxSize is the largest kind config, in bytes, that [Parse] reads.
const MaxSize = 1 << 20

const apiVersion = "kind.x-k8s.io/v1alpha4"

// clusterDocument returns the one Cluster among the documents of data, checked
// as strictly as kind checks it.
func clusterDocument(data []byte) (*yaml.Node, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("it is larger than %d MiB, which no kind config is", MaxSize>>20)
	}
	// The YAML library turns the CR of a comment line into a blank line.
	data = bytes.ReplaceAll(text.Decode(data), []byte("\r\n"), []byte("\n"))
	if err := checkSyntax(data); err != nil {
		return nil, err
	}
	documents, err := decodeAll(data)
	if err != nil {
		return nil, err
	}
	if len(documents) == 0 {
		root := mapping("kind", "Cluster", "apiVersion", apiVersion)
		return &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{root}}, nil
	}
	var found *yaml.Node
	for _, d := range documents {
		root := d.tree.Content[0]
		file := yamlfile.FromNode("", root)
		if file.Value("kind") != "Cluster" {
			continue
		}
		if found != nil {
			return nil, fmt.Errorf("line %d: a second Cluster starts here, and kind makes one: "+
				"put it in a file of its own", root.Line)
		}
		if err := checkCluster(file, d.clusterErr); err != nil {
			return nil, err
		}
		found = d.tree
	}
	if found == nil {
		return nil, notClusterError(documents[0].tree.Content[0])
	}
	return found, nil
}

func notClusterError(root *yaml.Node) error {
	has := "no kind"
	if kind := yamlfile.FromNode("", root).Value("kind"); kind != "" {
		has = fmt.Sprintf("the kind %q", kind)
	}
	return fmt.Errorf("line %d: it has %s, so it is not a kind config: "+
		"that starts with `kind: Cluster` and `apiVersion: %s`", root.Line, has, apiVersion)
}

// document is one YAML document, as a tree and as kind would read it.
type document struct {
	tree *yaml.Node
	// clusterErr is why kind would refuse it.
	clusterErr error
}

// decodeAll returns the documents of data that are not empty.
func decodeAll(data []byte) ([]document, error) {
	trees := yaml.NewDecoder(bytes.NewReader(data))
	// Only a Decoder can refuse unknown keys, so a second one keeps pace.
	strict := yaml.NewDecoder(bytes.NewReader(data))
	strict.KnownFields(true)
	var documents []document
	for {
		d := document{tree: &yaml.Node{}}
		err := trees.Decode(d.tree)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return nil, err
		}
		d.clusterErr = strict.Decode(&v1alpha4.Cluster{})
		if d.tree.Content[0].Tag != "!!null" {
			documents = append(documents, d)
		}
	}
}

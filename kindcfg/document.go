package kindcfg

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
)

// MaxSize is the largest kind config, in bytes, that [Parse] reads.
const MaxSize = 1 << 20

const apiVersion = "kind.x-k8s.io/v1alpha4"

// clusterDocument returns the one Cluster among the documents of text, checked
// as strictly as kind checks it.
func clusterDocument(text []byte) (*yaml.Node, error) {
	if len(text) > MaxSize {
		return nil, fmt.Errorf("it is larger than %d MiB, which no kind config is", MaxSize>>20)
	}
	// The YAML library turns the CR of a comment line into a blank line.
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	// Only a Decoder can refuse unknown keys, so a second one keeps pace.
	trees, strict := yaml.NewDecoder(bytes.NewReader(text)), yaml.NewDecoder(bytes.NewReader(text))
	strict.KnownFields(true)

	var found *yaml.Node
	empty := true
	for {
		document := &yaml.Node{}
		if err := trees.Decode(document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		var cluster v1alpha4.Cluster
		err := strict.Decode(&cluster)
		empty = empty && document.Content[0].Tag == "!!null"
		switch {
		case cluster.Kind != "Cluster":
			continue
		case found != nil:
			return nil, fmt.Errorf("line %d: a second Cluster starts here, and kind makes one: put it in a file of its own", document.Content[0].Line)
		case cluster.APIVersion != apiVersion:
			return nil, fmt.Errorf("apiVersion is %q, and kind reads %s", cluster.APIVersion, apiVersion)
		case err != nil:
			return nil, err
		}
		found = document
	}
	switch {
	case found != nil:
		return found, nil
	case empty:
		return &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{mapping("kind", "Cluster", "apiVersion", apiVersion)}}, nil
	}
	return nil, fmt.Errorf("it is not a kind config: that starts with `kind: Cluster` and `apiVersion: %s`", apiVersion)
}

func encode[T any](value T) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return out.Bytes(), err
}

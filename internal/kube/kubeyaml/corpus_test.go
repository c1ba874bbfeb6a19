package kubeyaml

import (
	"os"
	"testing"

	kyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kreg-dev/kreg/internal/testing/corpus"
	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func TestCorpusValuesAreKubectls(t *testing.T) {
	for _, name := range corpus.Glob(t, "*/*/manifests/*.yaml") {
		data := expect.Must(os.ReadFile(name))
		docs, err := Documents(data, name)
		expect.OK(t, err)
		// Unmarshal reads only the first document.
		var want map[string]any
		expect.OK(t, kyaml.Unmarshal(data, &want))
		expect.Equal[any](t, name, docs[0].Value, want)
	}
}

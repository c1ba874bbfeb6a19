package helmrepo

import (
	"bytes"
	"io"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"

	"sigs.k8s.io/yaml"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockhelm"
	"github.com/kreg-dev/kreg/internal/upstream"
	"github.com/kreg-dev/kreg/internal/upstream/fetch"
)

const index = `apiVersion: v1
entries:
  # The first chart.
  app:
  - name: app
    annotations:
      changes: |
        - one

        # not a comment
        - two
    digest: aa
    urls:
    - app-2.0.0.tgz
    version: 2.0.0+build
  - {name: app, version: 1.0.0, urls: [app-1.0.0.tgz], digest: bb}
  empty: []
  "other":
      -
        name: other
        digest: cc
        urls:
          - https://elsewhere.example.com/other.tgz
        version: v0.1.0
generated: "2024-01-01T00:00:00Z"
`

func rewrite(r io.Reader) (string, error) {
	var out bytes.Buffer
	writer := NewIndexWriter(&out)
	if err := ReadIndex(r, writer.Add); err != nil {
		return "", err
	}
	err := writer.Close()
	return out.String(), err
}

func TestIndexesOfAnySizeReadAlike(t *testing.T) {
	t.Parallel()
	const want = `apiVersion: v1
entries:
  app:
  - annotations:
      changes: |
        - one

        # not a comment
        - two
    name: app
    urls:
    - app-2.0.0.tgz
    version: 2.0.0+build
  - name: app
    urls:
    - app-1.0.0.tgz
    version: 1.0.0
  other:
  - name: other
    urls:
    - https://elsewhere.example.com/other.tgz
    version: v0.1.0
`
	large := index + "padding:\n" + strings.Repeat("  - "+strings.Repeat("x", 1000)+"\n", 1100)
	for name, text := range map[string]string{
		"small":            index,
		"large":            large,
		"large, CRLF, BOM": "\ufeff" + strings.ReplaceAll(large, "\n", "\r\n"),
		"small JSON":       string(expect.Must(yaml.YAMLToJSON([]byte(index)))),
		"large JSON":       string(expect.Must(yaml.YAMLToJSON([]byte(large)))),
	} {
		expect.Equal(t, name, expect.Must(rewrite(strings.NewReader(text))), want)
		_, err := rewrite(io.MultiReader(strings.NewReader(text[:len(text)-5]), iotest.ErrReader(io.ErrUnexpectedEOF)))
		expect.Error(t, err, "unexpected EOF")
	}
	for _, text := range []string{"", "<html>", strings.Repeat("<p>\n", maxParsed)} {
		_, err := rewrite(strings.NewReader(text))
		expect.Error(t, err, "not a Helm repository's index")
	}
}

func TestNewest(t *testing.T) {
	t.Parallel()
	charts := &mockhelm.Repository{}
	for _, version := range []string{"1.9.0", "v1.10.0", "2.0.0-rc.1", "1.0.0"} {
		charts.Add("app", version)
	}
	server := httptest.NewServer(charts)
	defer server.Close()
	client := expect.Must(fetch.New(upstream.Options{Upstreams: map[string]upstream.Upstream{"charts.example.com": {URL: server.URL}}}))
	defer client.Close()

	const repository = "https://charts.example.com/stable"
	pin := api.Item{Kind: api.KindChart, Repository: repository, Chart: "app", Version: "1.0.0", Digest: "sha256:old"}
	want := api.Item{Kind: api.KindChart, Name: repository + "/app-v1.10.0.tgz", Repository: repository, Chart: "app", Version: "v1.10.0", Latest: true}
	expect.Equal(t, "the newest", expect.Must(Newest(t.Context(), client, pin)), want)
	pin.Version = "v1.10.0"
	expect.Equal(t, "a pin that is the newest", expect.Must(Newest(t.Context(), client, pin)), pin)
	pin.Chart = "gone"
	_, err := Newest(t.Context(), client, pin)
	expect.Error(t, err, "gone", repository, "not found")
}

package upstream

import (
	"testing"

	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/testing/expect"
)

// Destination opens no connection, so none of these addresses is dialled.
func TestAMirrorIsNoDestination(t *testing.T) {
	for _, tc := range []struct {
		host, url string
		mirror    bool
	}{
		{"ghcr.io", "", false},
		{"docker.io", "", false},
		{"docker.io", "https://registry-1.docker.io", false},
		{"registry.example.com", "http://registry.example.com:5000", false},
		{"ghcr.io", "http://127.0.0.1:5000", false},
		{"ghcr.io", "http://mock:5000", false},
		{"registry.example.com", "https://10.1.2.3", false},
		{"registry.example.com", "https://registry.internal", false},
		{"docker.io", "https://mirror.example.com", true},
		{"ghcr.io", "https://203.0.113.7", true},
		{"ghcr.io", "https://harbor.internal/ghcr-proxy", true},
		{"ghcr.io", "http://127.0.0.1:5000/ghcr.io", true},
	} {
		c := expect.Must(New(Options{Upstreams: map[string]Upstream{tc.host: {URL: tc.url}}}))
		_, err := c.Destination(imageref.Ref{Repository: tc.host + "/org/app"})
		if tc.mirror {
			expect.Error(t, err, "mirror", "--upstream "+tc.host+"="+DefaultURL(tc.host))
		} else if err != nil {
			t.Errorf("%s at %s: %v", tc.host, tc.url, err)
		}
	}
}

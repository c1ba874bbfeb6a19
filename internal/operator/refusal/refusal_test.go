package refusal

import (
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

func TestReason(t *testing.T) {
	digest := "sha256:" + strings.Repeat("a", 64)
	pulls := []api.Pull{
		{Name: "docker.io/library/nginx:1", Source: api.Refused, Reason: "by tag"},
		{Name: "docker.io/library/nginx", Digest: digest, Source: api.Refused, Reason: "by digest"},
		{Name: "docker.io/library/nginx:served"},
		{Name: "quay.io/org/app:1", Source: api.Refused},
	}
	for image, want := range map[string]string{
		"nginx:1":           "by tag",
		"nginx:1@" + digest: "by digest",
		"quay.io/org/app:1": "it is offline and does not hold the image; run `kreg pull quay.io/org/app:1` while online",
		"nginx:served":      "",
		"redis:1":           "",
		"not a name":        "",
	} {
		if got := Reason(pulls, imageref.Home{Port: 5001}, image); got != want {
			t.Errorf("%s: got %q, want %q", image, got, want)
		}
	}
}

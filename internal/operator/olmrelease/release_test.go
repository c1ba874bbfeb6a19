package olmrelease_test

import (
	"testing"

	"github.com/kreg-dev/kreg/internal/operator/olm"
	"github.com/kreg-dev/kreg/internal/operator/olmrelease"
	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]olmrelease.Release{
		"":              {},
		"v0":            {API: olm.V0},
		"v1@latest":     {API: olm.V1},
		"v0@0.46.0":     {API: olm.V0, Version: "v0.46.0"},
		"v1@v1.2.0-rc1": {API: olm.V1, Version: "v1.2.0-rc1"},
	} {
		expect.Equal(t, text, expect.Must(olmrelease.Parse(text)), want)
	}
	for text, want := range map[string]string{
		"v1.5.1":        "neither v0 nor v1; write v0|v1[@VERSION]",
		"v1@":           "not a whole version",
		"v1@1.5":        "not a whole version",
		"v1@1.5.1/../x": "not a whole version",
		"v1@0.46.0":     "not a release of OLM v1",
	} {
		_, err := olmrelease.Parse(text)
		expect.Error(t, err, want)
	}
}

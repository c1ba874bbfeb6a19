package api_test

import (
	"testing"

	"github.com/kreg-dev/kreg/internal/api"
)

func TestExpectsMissing(t *testing.T) {
	for _, c := range []struct {
		pattern, name string
		want          bool
	}{
		{"quay.io/a:1", "quay.io/a:1", true},
		{"quay.io/a:1", "quay.io/a:10", false},
		{"quay.io/*", "quay.io/a/b:1", true},
		{"*/gone-*:1", "quay.io/a/gone-7:1", true},
		{"*/gone-*:1", "quay.io/a/gone-7:2", false},
		{"example.com/*.yaml", "https://example.com/a.yaml", true},
		{"https://example.com/*", "http://example.com/a", false},
		{"ab*ba", "aba", false},
		{"a.c", "abc", false},
	} {
		if got := api.ExpectsMissing([]string{c.pattern}, c.name); got != c.want {
			t.Errorf("ExpectsMissing(%q, %q) = %t", c.pattern, c.name, got)
		}
	}
}

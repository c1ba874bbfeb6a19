package store

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
)

// FuzzNames holds the parsers against the specification's own expressions.
func FuzzNames(f *testing.F) {
	for _, seed := range []string{
		"", "a", "a/b", "a//b", "/a", "a/", "..", "a/../b", "a..b", "a__b", "a___b", "a---b", "a-.b", "_a", "A", `a\b`, "a\n", "é",
		"host__5000/a", "host:5000/a:1", "docker.io/a", ".a", "-a", strings.Repeat("a", 129), strings.Repeat("a", 256),
		"sha256:" + strings.Repeat("a", 64), "sha256:" + strings.Repeat("A", 64), "a:1@sha512:" + strings.Repeat("0", 128), "sha256:../a",
	} {
		f.Add(seed)
	}
	repository := regexp.MustCompile(`^[a-z0-9]+((\.|_|__|-+)[a-z0-9]+)*(/[a-z0-9]+((\.|_|__|-+)[a-z0-9]+)*)*$`)
	tag := regexp.MustCompile(`^[a-zA-Z0-9_][a-zA-Z0-9._-]{0,127}$`)
	f.Fuzz(func(t *testing.T, text string) {
		if err := CheckRepository(text); (err == nil) != (repository.MatchString(text) && len(text) <= MaxRepositoryLength) {
			t.Errorf("CheckRepository(%q) = %v", text, err)
		}
		if err := CheckTag(text); (err == nil) != tag.MatchString(text) {
			t.Errorf("CheckTag(%q) = %v", text, err)
		}
		_, err := ParseDigest(text)
		if (err == nil) != (digest.Digest(text).Validate() == nil && !strings.HasPrefix(text, "sha384:")) {
			t.Errorf("ParseDigest(%q) = %v", text, err)
		}

		name, err := ParseName(text)
		if err != nil {
			return
		}
		l := layout{dir: "data"}
		if path := l.tagPath(name.Repo, name.Tag, ""); !strings.HasPrefix(path, filepath.Join(l.repoPath(""), name.Repo, "_manifests")) ||
			!strings.HasPrefix(path, l.repoPath("")) {
			t.Errorf("%q leads to %s", text, path)
		}
		if again, err := ParseName(name.String()); err != nil || again.Repo != name.Repo || again.Tag != name.Tag {
			t.Errorf("%q is %+v, whose String is read as %+v, %v", text, name, again, err)
		}
	})
}

func FuzzParseManifest(f *testing.F) {
	d := digest.FromString("").String()
	f.Add([]byte(`{"schemaVersion":2,"config":{"digest":"` + d + `"},"layers":[{"digest":"` + d + `"}],"subject":{"digest":"` + d + `"}}`))
	f.Add([]byte(`{"schemaVersion":2,"manifests":[{"digest":"sha256:../.."}]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		m, err := ParseManifest(body, digest.Canonical)
		if err != nil {
			return
		}
		for _, d := range append(m.Blobs, m.Children...) {
			if d.Validate() != nil {
				t.Errorf("accepted the digest %q", d)
			}
		}
	})
}

package front

import (
	"net/http"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// setQuery replaces a parameter, or removes it if there are no values.
func setQuery(r *http.Request, key string, values ...string) {
	query := r.URL.Query()
	if !slices.Equal(query[key], values) {
		query[key] = values
		r.URL.RawQuery = query.Encode()
	}
}

// setPathName replaces the image in a path such as /images/NAME/json.
func setPathName(r *http.Request, old, name string) {
	if name != old {
		r.URL.Path = strings.Replace(r.URL.Path, "/images/"+old, "/images/"+name, 1)
		r.URL.RawPath = ""
	}
}

// isTrue reads a parameter as the engine does.
func isTrue(value string) bool {
	return !slices.Contains([]string{"", "0", "no", "false", "none"}, strings.ToLower(value))
}

// joinName joins a repository and a tag or a digest, which the API takes apart.
func joinName(repository, tag string) string {
	switch {
	case tag == "":
		return repository
	case image.IsDigest(tag):
		return imageref.WithoutTag(repository) + "@" + tag
	}
	return imageref.WithoutTag(repository) + ":" + tag
}

// parsePlatform returns nil for none. As for the engine, "arm64" means "linux/arm64".
func parsePlatform(text string) *v1.Platform {
	if !strings.Contains(text, "/") && text != "linux" {
		text = "linux/" + text
	}
	platforms, err := image.ParsePlatforms([]string{text})
	if err != nil || len(platforms) != 1 {
		return nil
	}
	return &platforms[0]
}

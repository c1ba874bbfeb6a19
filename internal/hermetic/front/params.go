package front

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/docker/cli/cli/config/credentials"
	"github.com/docker/docker/api/types/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/upstream"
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

// pullLogin returns the login that a client sends with the pull of an image, by its registry.
func pullLogin(r *http.Request, name string) map[string]upstream.Credential {
	config, err := registry.DecodeAuthConfig(r.Header.Get(registry.AuthHeader))
	if err != nil {
		return nil // The engine ignores it too.
	}
	ref, _ := imageref.Home{}.Parse(name)
	host, _, _ := ref.Upstream()
	return map[string]upstream.Credential{host: credential(*config)}
}

// buildLogins returns the logins that a client sends with a build, by registry.
func buildLogins(r *http.Request) map[string]upstream.Credential {
	var configs map[string]registry.AuthConfig
	encoded := base64.NewDecoder(base64.URLEncoding, strings.NewReader(r.Header.Get("X-Registry-Config")))
	if json.NewDecoder(encoded).Decode(&configs) != nil {
		return nil
	}
	logins := map[string]upstream.Credential{}
	for server, config := range configs {
		logins[imageref.CanonicalHost(credentials.ConvertToHostname(server))] = credential(config)
	}
	return logins
}

func credential(config registry.AuthConfig) upstream.Credential {
	return upstream.Credential{
		Username:      config.Username,
		Password:      config.Password,
		IdentityToken: config.IdentityToken,
		RegistryToken: config.RegistryToken,
	}
}

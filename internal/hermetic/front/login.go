package front

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/docker/cli/cli/config/credentials"
	"github.com/docker/docker/api/types/registry"

	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// login accepts any login to an outside registry while the run is offline, since nothing then uses it.
func (h *imageHandler) login(w http.ResponseWriter, r *http.Request, _ string) error {
	if !h.images.Offline {
		return h.pass(w, r)
	}
	body, err := readBody(w, r)
	if err != nil {
		return err
	}
	var config registry.AuthConfig
	_ = json.Unmarshal(body, &config) // What is malformed logs nobody in.
	host := cmp.Or(credentials.ConvertToHostname(config.ServerAddress), imageref.DockerHub)
	if !h.images.IsOutside(host + "/any") {
		return h.pass(w, r)
	}
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(registry.AuthenticateOKBody{Status: "Login not checked, since kreg is offline"})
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

package egress

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/config/types"

	"github.com/kreg-dev/kreg/internal/base/text"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// storedLogin returns the first login for host in Docker's and podman's files, or
// the empty one. A file that is broken matters only if no other has a login.
//
// go-containerregistry's keychain will not do, since it reads only the first file
// that exists.
func storedLogin(host string) (upstream.Credential, error) {
	var problems []error
	for _, path := range authFiles() {
		login, err := loginIn(path, host)
		if err != nil {
			problems = append(problems, fmt.Errorf("reading the logins in %s: %w", path, err))
		}
		if login != (upstream.Credential{}) {
			return login, nil
		}
	}
	return upstream.Credential{}, errors.Join(problems...)
}

// authFiles returns Docker's configuration, and then podman's files in the order
// in which podman reads them.
func authFiles() []string {
	var files []string
	add := func(dir string, elements ...string) {
		if dir != "" {
			files = append(files, filepath.Join(dir, filepath.Join(elements...)))
		}
	}
	home, _ := os.UserHomeDir()
	if dir := os.Getenv("DOCKER_CONFIG"); dir != "" {
		add(dir, "config.json")
	} else {
		add(home, ".docker", "config.json")
	}
	if file := os.Getenv("REGISTRY_AUTH_FILE"); file != "" {
		return append(files, file)
	}
	if dir := os.Getenv("XDG_RUNTIME_DIR"); dir != "" {
		add(dir, "containers", "auth.json")
	} else if os.Getuid() == 0 { // podman falls back on /run/containers, which only root can read.
		add("/run/containers", "0", "auth.json")
	}
	add(os.Getenv("XDG_CONFIG_HOME"), "containers", "auth.json")
	add(home, ".config", "containers", "auth.json")
	return files
}

// loginIn asks one file, or the credential helper that it names.
func loginIn(path, host string) (upstream.Credential, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return upstream.Credential{}, nil
	}
	if err != nil {
		return upstream.Credential{}, err
	}
	file, err := config.LoadFromReader(bytes.NewReader(text.Decode(data)))
	if err != nil {
		return upstream.Credential{}, err
	}
	stored, err := file.GetAuthConfig(host)
	if err != nil {
		return upstream.Credential{}, err
	}
	if login := toCredential(stored); login != (upstream.Credential{}) {
		return login, nil
	}
	// Docker looks for Docker Hub under a URL, where podman writes docker.io.
	return toCredential(file.AuthConfigs[host]), nil
}

func toCredential(stored types.AuthConfig) upstream.Credential {
	return upstream.Credential{
		Username:      stored.Username,
		Password:      stored.Password,
		IdentityToken: stored.IdentityToken,
		RegistryToken: stored.RegistryToken,
	}
}

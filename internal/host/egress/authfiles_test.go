package egress

import (
	"encoding/base64"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func TestPodmanLoginsBesideADockerConfig(t *testing.T) {
	auths := func(user string, hosts ...any) string {
		login := fmt.Sprintf(`{"auth": %q}`, base64.StdEncoding.EncodeToString([]byte(user+":pw")))
		return fmt.Sprintf(`{"auths": {%q: `+login+`, %q: `+login+`}, "credHelpers": {%q: "not-installed"}}`, hosts...)
	}
	home := expect.Files(t, t.TempDir(), map[string]string{
		".docker/config.json":          "\ufeff" + auths("docker", "both.test", "docker.test", "helped.test"),
		"run/containers/auth.json":     auths("session", "both.test", "docker.io", "broken.test"),
		".config/containers/auth.json": auths("lasting", "docker.io", "helped.test", "broken.test"),
		"chosen.json":                  auths("chosen", "both.test", "chosen.test", "broken.test"),
	})
	for variable, value := range map[string]string{
		"HOME": home, "USERPROFILE": home, "XDG_RUNTIME_DIR": filepath.Join(home, "run"),
		"DOCKER_CONFIG": "", "XDG_CONFIG_HOME": "", "REGISTRY_AUTH_FILE": "",
	} {
		t.Setenv(variable, value)
	}
	check := func(users map[string]string) {
		t.Helper()
		for host, want := range users {
			login, err := storedLogin(host)
			expect.OK(t, err)
			expect.Equal(t, host, login.Username, want)
		}
	}
	check(map[string]string{"both.test": "docker", "docker.io": "session", "helped.test": "lasting", "chosen.test": ""})
	_, err := storedLogin("broken.test")
	expect.Error(t, err, "auth.json", "not-installed")

	t.Setenv("REGISTRY_AUTH_FILE", filepath.Join(home, "chosen.json"))
	check(map[string]string{"both.test": "docker", "docker.io": "", "chosen.test": "chosen"})
}

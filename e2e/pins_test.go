//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func TestAnotherProjectsPinsAreRefused(t *testing.T) {
	c := shared(t)
	first, second := c.in(t.TempDir()), c.in(t.TempDir())
	first.write(t, "kreg.lock", "version: 1\nimages:\n  - quay.io/t/pinned:1@sha256:"+strings.Repeat("a", 64)+"\n")
	second.write(t, "kreg.yaml", "version: 1\n")
	t.Cleanup(func() { c.kreg(t, "up", "--takeover") })
	fallsBack := func() bool {
		return !strings.Contains(c.run(t, "docker", "exec", c.worker(), "cat", "/etc/containerd/certs.d/_default/hosts.toml"), "server =")
	}

	first.kreg(t, "up")
	if fallsBack() {
		t.Error("nodes fall back although there are pins")
	}
	expect.Contains(t, second.fails(t, "up"), first.dir, c.name, "--port", "--takeover")
	second.kreg(t, "up", "--takeover")
	if !fallsBack() {
		t.Error("nodes do not fall back although the pins are gone")
	}
}

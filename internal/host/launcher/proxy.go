package launcher

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/url"
	"os"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"github.com/kreg-dev/kreg/internal/host/engine"
)

func proxyNames() []string { return []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"} }

// ProxyVariables returns the user's proxy settings for a container, as
// NAME=VALUE, and the names of those that would not work in one.
func ProxyVariables(e *engine.Engine) (variables, unreachable []string) {
	configured := e.ConfiguredProxy()
	for _, name := range proxyNames() {
		value := cmp.Or(os.Getenv(name), os.Getenv(strings.ToLower(name)), configured[name])
		if value == "" {
			continue
		}
		if name == "NO_PROXY" && len(variables) == 0 {
			continue // It means nothing without a proxy.
		}
		if name != "NO_PROXY" && isLoopbackURL(value) {
			unreachable = append(unreachable, name)
			continue
		}
		variables = append(variables, name+"="+value)
	}
	return variables, unreachable
}

// isLoopbackURL reports whether an address, with or without its scheme, would
// mean the container itself inside a container.
func isLoopbackURL(address string) bool {
	if !strings.Contains(address, "://") {
		address = "//" + address
	}
	u, err := url.Parse(address)
	return err == nil && engine.IsLocal(u.Hostname())
}

// proxyHash identifies the proxy settings of this process. It is "" with no proxy.
func proxyHash() string {
	config := httpproxy.FromEnvironment()
	if config.HTTPProxy+config.HTTPSProxy == "" {
		return ""
	}
	settings := fmt.Appendln(nil, config.HTTPProxy, config.HTTPSProxy, config.NoProxy)
	return fmt.Sprintf("%.8x", sha256.Sum256(settings))
}

package runcluster

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/host/engine"
)

// withoutRunProxy returns the variables that kind would have given a node outside the
// run. The run's proxy is on this machine's loopback, and its password ends with it.
func (s *Set) withoutRunProxy(env []string) []string {
	var kept []string
	proxied := false
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		if value == s.Proxy {
			value = s.userProxies[strings.ToUpper(name)]
			if value == "" {
				continue
			}
			variable = name + "=" + value
		}
		proxied = proxied || (isProxyVariable(name) && value != "")
		kept = append(kept, variable)
	}
	if proxied {
		return kept
	}
	return slices.DeleteFunc(kept, func(variable string) bool {
		return strings.HasPrefix(strings.ToUpper(variable), "NO_PROXY=")
	})
}

func isProxyVariable(name string) bool {
	return strings.EqualFold(name, "HTTP_PROXY") || strings.EqualFold(name, "HTTPS_PROXY")
}

// userProxies returns the user's own proxy variables by upper-case name, as kind and the docker command find them.
func userProxies(e *engine.Engine) map[string]string {
	configured := e.ConfiguredProxy()
	proxies := map[string]string{}
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY"} {
		proxies[name] = cmp.Or(os.Getenv(name), os.Getenv(strings.ToLower(name)), configured[name])
	}
	return proxies
}

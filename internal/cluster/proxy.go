package cluster

import (
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/kreg-dev/kreg/containerd"
)

// noProxyDropIn returns the systemd settings that take the registry out of the
// way of the node's proxy, or nil when it is not in the way. kind lists the
// network's subnets in NO_PROXY, but those do not match a name.
func noProxyDropIn(env []string, endpoint string) []byte {
	value := func(name string) string {
		for _, variable := range env {
			if key, value, _ := strings.Cut(variable, "="); strings.EqualFold(key, name) && value != "" {
				return value
			}
		}
		return ""
	}
	host, _, _ := net.SplitHostPort(endpoint)
	noProxy := value("NO_PROXY")
	if value("HTTP_PROXY") == "" || slices.Contains(strings.Split(noProxy, ","), host) {
		return nil
	}
	// systemd reads C escapes inside quotes, and % as the start of a specifier.
	setting := strings.ReplaceAll(strconv.Quote("NO_PROXY="+noProxy+","+host), "%", "%%")
	return []byte(containerd.Banner + "[Service]\nEnvironment=" + setting + "\n")
}

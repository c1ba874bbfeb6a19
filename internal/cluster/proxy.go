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
	host, _, _ := net.SplitHostPort(endpoint)
	noProxy := proxyVariable(env, "NO_PROXY")
	exempt := slices.Contains(strings.Split(noProxy, ","), host)
	if proxyVariable(env, "HTTP_PROXY") == "" || exempt {
		return nil
	}
	// systemd reads C escapes inside quotes, and % as the start of a specifier.
	quoted := strconv.Quote("NO_PROXY=" + noProxy + "," + host)
	setting := strings.ReplaceAll(quoted, "%", "%%")
	return []byte(containerd.Banner + "[Service]\nEnvironment=" + setting + "\n")
}

// proxyVariable returns the first value that env has for name, in any case.
func proxyVariable(env []string, name string) string {
	for _, variable := range env {
		key, value, _ := strings.Cut(variable, "=")
		if strings.EqualFold(key, name) && value != "" {
			return value
		}
	}
	return ""
}

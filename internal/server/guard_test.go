package server_test

import (
	"testing"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

func TestUnnamedUpstreamOnLoopbackIsRefused(t *testing.T) {
	t.Parallel()
	mock := mockregistry.Start(t, mockregistry.Options{})
	mock.Image("t/app:1")
	k := start(t, server.Options{})
	expect.Contains(t, k.want(403, "GET", "/v2/t/app/manifests/1?ns="+mock.Host, "").body, "--upstream")
	expect.Equal(t, "requests", mock.Count("", ""), 0)
}

func TestOtherSitesCannotUseTheRegistry(t *testing.T) {
	t.Parallel()
	k := start(t, server.Options{Overlay: api.Settings{AllowedHosts: []string{"kreg.ci.example.com"}}})
	for _, path := range []string{"/v2/", api.StatusPath, "/"} {
		for _, headers := range [][]string{
			{"Origin", "https://example.com"},
			{"Origin", "null"},
			{"Origin", "http://localhost:3000"},
			{"Sec-Fetch-Site", "cross-site"},
			{"Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "iframe"},
			{"Host", "rebound.example.com:5001", "Sec-Fetch-Site", "same-origin"},
			{"Host", "localhost.example.com"},
		} {
			k.want(403, "GET", path, "", headers...)
		}
		for _, host := range []string{"localhost:5001", "kreg:5001", "[::1]:5001", "[::1]", "172.18.0.2:5001", "KREG.ci.example.com:5001"} {
			k.want(200, "GET", path, "", "Host", host)
		}
		k.want(200, "GET", path, "", "Origin", "http://"+k.Address(), "Sec-Fetch-Site", "same-origin")
	}
	link := []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}
	k.want(200, "GET", "/", "", link...)
	k.want(403, "GET", "/v2/", "", link...)
	k.want(403, "POST", api.PrunePath, "{}", "Origin", "https://example.com")
}

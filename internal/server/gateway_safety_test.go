package server_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/artifact"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/server"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockhost"
)

func TestProxyNeedsALiveRunsCredentials(t *testing.T) {
	t.Parallel()
	k, host := startGateway(t)
	host.File(fileURL, "text")
	run := k.online(projectA)
	for _, user := range []*url.Userinfo{nil, url.UserPassword(run.ID, ""), url.UserPassword(run.ID, "wrong"), url.UserPassword("", run.Secret)} {
		proxy := &url.URL{Scheme: "http", Host: k.Address(), User: user}
		stranger := &suite{t: t, http: &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(proxy)}}}
		refusal := stranger.want(407, "kreg run", "GET", "http://example.com/app.yaml")
		expect.Contains(t, refusal.header.Get("Proxy-Authenticate"), "Basic")
		expect.Error(t, stranger.failure("GET", fileURL), "Proxy Authentication Required")
	}
	expect.Equal(t, "requests", len(host.Requests()), 0)

	run.get(fileURL, "text")
	run.End()
	expect.Eventually(t, time.Minute, "the open tunnel is cut, and no new one is given", func() bool {
		resp, err := run.open("GET", fileURL)
		if err == nil {
			_, _ = io.Copy(io.Discard, resp.Body)
			resp.Body.Close()
		}
		return err != nil && strings.Contains(err.Error(), "Proxy Authentication Required")
	})
	_, err := run.Record(t.Context())
	expect.Error(t, err, "the run has ended")
}

func TestUnnamedHostMustBePublic(t *testing.T) {
	t.Parallel()
	k, host := startGateway(t)
	host.File(fileURL, "text")
	private := host.URL + "/example.com/app.yaml"
	host.Redirect("https://other.example.com/away", private)
	run := k.online(projectA)
	run.want(403, "add its host to upstreams:", "GET", private)
	run.want(403, "add its host to upstreams:", "POST", private)
	run.want(403, "add its host to upstreams:", "GET", "https://other.example.com/away")
	expect.Equal(t, "requests", host.Requests(), []string{"GET https://other.example.com/away"})

	k.run(projectA, api.NewRun{AllowPrivate: true}).get(private, "text")
	run.want(403, "add its host to upstreams:", "GET", private)
	named := api.Settings{Upstreams: map[string]api.Upstream{strings.TrimPrefix(host.URL, "https://"): {URL: host.URL}}}
	check(k.HandOver(t.Context(), api.Handover{Project: projectB, Settings: &named}))
	k.online(projectB).get(private, "text")
}

func TestBadCertificateUpstreamIsAnError(t *testing.T) {
	t.Parallel()
	host := mockhost.Start(t)
	host.File(fileURL, "text")
	k := start(t, server.Options{})
	settings := host.Settings("example.com")
	check(k.HandOver(t.Context(), api.Handover{Project: projectA, Settings: &settings}))
	k.online(projectA).get(fileURL, "text")

	settings.CAs = ""
	check(k.HandOver(t.Context(), api.Handover{Project: projectA, Settings: &settings}))
	run := k.online(projectA)
	expect.Contains(t, run.want(502, "certificate", "GET", fileURL).body, "caFiles:")
	run.wantRows("file " + fileURL + " failed")
}

func TestSecretsStayOutOfTheDataAndTheLog(t *testing.T) {
	t.Parallel()
	host := mockhost.Start(t)
	var log bytes.Buffer
	logger := logrus.New()
	logger.SetOutput(&log)
	k := start(t, server.Options{Overlay: fileHosts(host), Log: logger})
	latest := host.Release("org/app", "v1", "app.yaml", "private text")
	host.Private("https://github.com/org/", userLogin)
	host.File(fileURL, "signed text")
	host.File("https://example.com/oauth/token", "s3cret-answer")
	host.Handle("https://example.com/session", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Set-Cookie", "id=s3cret-cookie")
	}))

	run := k.online(projectA)
	run.want(401, "not logged in", "GET", latest)
	run.want(401, "s3cret-wrong", "GET", latest+"2", "Authorization", "Bearer s3cret-wrong")
	run.get(latest, "private text", "Authorization", userLogin)
	run.get(fileURL+"?ref=main&X-Amz-Date=1&X-Amz-Signature=s3cret-signature", "signed text")
	run.get("https://example.com/session", "", "Cookie", "id=s3cret-cookie", "Private-Token", "s3cret-header")
	run.get("https://example.com/oauth/token?anything=s3cret-query", "s3cret-answer")
	k.offline(projectA).want(403, "offline", "GET", "https://example.com/new?access_token=s3cret-refused")
	run.wantRows("file "+latest+" network", "file "+latest+"2 failed", "file "+fileURL+"?ref=main network",
		"file https://example.com/session network", "live https://example.com/oauth/token network")
	for _, item := range run.items() {
		if item.Kind == api.KindFile && (!item.Private || item.Text != "") {
			t.Errorf("%+v is not kept private", item)
		}
	}
	k.offline(projectA).get(fileURL+"?ref=main&X-Amz-Date=2&X-Amz-Signature=another", "signed text")

	k.stop()
	texts := map[string]string{"the log": log.String()}
	for _, path := range filesIn(k.opts.Dir) {
		texts[path] = string(expect.Must(os.ReadFile(path)))
	}
	keyFile := k.opts.Dir + "/kreg/ca.json"
	for where, text := range texts {
		for _, secret := range []string{"s3cret", host.Signature, run.Secret} {
			if strings.Contains(text, secret) {
				t.Errorf("%s has %s", where, secret)
			}
		}
		if strings.Contains(text, "PRIVATE KEY") != os.SameFile(statOf(where), statOf(keyFile)) {
			t.Errorf("the CA's key must be in %s alone; see %s", keyFile, where)
		}
	}
	if mode := statOf(keyFile).Mode().Perm(); mode != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("the CA's key has the mode %o", mode)
	}
}

func statOf(path string) os.FileInfo {
	info, _ := os.Stat(path)
	return info
}

func TestPrivateFileIsServedOnlyToItsProject(t *testing.T) {
	t.Parallel()
	k, host := startGateway(t)
	host.File(fileURL, binary("1"))
	host.Private(fileURL, userLogin)
	first := k.online(projectA)
	first.get(fileURL, binary("1"), "Authorization", userLogin)
	pin := first.items()[0]
	k.offline(projectA).get(fileURL, binary("1"))
	k.offline(projectB).want(403, "offline", "GET", fileURL)

	k.lock(projectA, pin)
	k.lock(projectB, pin)
	k.prune(api.Prune{MaxSize: 1})
	k.offline(projectA).get(fileURL, binary("1"))
	k.offline(projectB).want(403, "offline", "GET", fileURL)
	k.online(projectB).want(401, "not logged in", "GET", fileURL)
	blob := "/blobs/" + pin.Digest
	k.want(200, "GET", "/v2/"+artifact.Private+blob, "", api.ProjectHeader, projectA)
	for _, repo := range []string{artifact.Private, artifact.Shared, "app"} {
		k.want(404, "GET", "/v2/"+repo+blob, "", api.ProjectHeader, projectB)
	}
	k.want(403, "GET", "/v2/"+artifact.PrivateTo(projectA)+blob, "", api.ProjectHeader, projectB)

	k.online(projectB).get(fileURL, binary("1"), "Authorization", userLogin)
	k.offline(projectB).get(fileURL, binary("1"))
	k.upload("app", binary("1"))
	k.want(200, "GET", "/v2/app"+blob, "")
}

func TestOnlyAProjectsOwnRunUsesItsLogin(t *testing.T) {
	t.Parallel()
	k := start(t, server.Options{})
	host := mockhost.Start(t)
	host.File(fileURL, "text")
	host.Private(fileURL, "Basic "+base64.StdEncoding.EncodeToString([]byte("me:pw")))
	settings := host.Settings("example.com")
	check(k.HandOver(t.Context(), api.Handover{Project: projectB, Settings: &settings}))
	settings.Upstreams["example.com"] = api.Upstream{URL: host.URL + "/example.com", Credentials: &api.Credentials{Username: "me", Password: "pw"}}
	check(k.HandOver(t.Context(), api.Handover{Project: projectA, Settings: &settings}))

	own := k.online(projectA)
	own.get(fileURL, "text")
	expect.Equal(t, "private", own.items()[0].Private, true)
	k.online(projectB).want(401, "not logged in", "GET", fileURL)
}

func TestRunsNestAndStayApart(t *testing.T) {
	t.Parallel()
	k, host := startGateway(t)
	host.File(fileURL, "text")
	outer := k.offline(projectA)
	inner := k.run(projectA, api.NewRun{Parent: outer.ID})
	beside := k.online(projectA)
	expect.Equal(t, "offline", inner.Offline, true)
	inner.want(403, "offline", "GET", fileURL)
	beside.get(fileURL, "text")
	inner.wantRows("file " + fileURL + " refused")
	beside.wantRows("file " + fileURL + " network")

	command := peer{k.With(client.Session{Run: outer.ID}), t}
	_, err := command.tryPull("quay.io/org/app:1")
	expect.Error(t, err, "offline")
	expect.Equal(t, "offline", expect.Must(command.Status(t.Context())).Offline, true)
	outer.wantRows("file "+fileURL+" refused", "quay.io/org/app:1 refused")

	k.goOffline()
	beside.want(403, "offline", "GET", "https://example.com/new")
}

func TestWhatCannotBeReplayedIsLive(t *testing.T) {
	t.Parallel()
	k, host := startGateway(t)
	var count atomic.Int32
	host.Handle("https://example.com/count", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Method, r.Header.Get("Proxy-Authorization"), count.Add(1))
	}))
	run := k.online(projectA)
	run.want(200, "POST1", "POST", "http://example.com/count?x=1")
	run.wantRows("live http://example.com/count network")
	offline := k.offline(projectA)
	offline.want(403, "kreg: https://example.com/count cannot be replayed, since it is a POST", "POST", "https://example.com/count")
	offline.wantRows("live https://example.com/count refused")

	k.online(projectA).get("https://example.com/count", "GET2")
	again := k.online(projectA)
	again.get("https://example.com/count", "GET3")
	again.wantRows("file https://example.com/count network", "live https://example.com/count network")
}

func TestWebSocketIsPassedOn(t *testing.T) {
	t.Parallel()
	k, host := startGateway(t)
	host.Handle(fileURL, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := w.(http.Hijacker).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		_, _ = io.CopyN(conn, conn, 4)
	}))
	run := k.online(projectA)
	resp := expect.Must(run.open("GET", fileURL, "Connection", "Upgrade", "Upgrade", "websocket")) //nolint:bodyclose // The linter does not see through Must.
	defer resp.Body.Close()
	expect.Equal(t, "status", resp.StatusCode, 101)
	_, _ = io.WriteString(resp.Body.(io.Writer), "echo")
	expect.Equal(t, "answer", string(expect.Must(io.ReadAll(io.LimitReader(resp.Body, 4)))), "echo")
	run.wantRows("live " + fileURL + " network")
	k.offline(projectA).want(403, "it is a WebSocket", "GET", fileURL, "Connection", "Upgrade", "Upgrade", "websocket")
}

func TestDirectHostIsTunnelledUntouched(t *testing.T) {
	t.Parallel()
	k, host := startGateway(t)
	host.File(fileURL, "text")
	address := strings.TrimPrefix(host.URL, "https://")
	check(k.HandOver(t.Context(), api.Handover{Project: projectA, Settings: &api.Settings{Direct: []string{address}}}))
	trustingHost := func(run *suite) *suite {
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM([]byte(host.CA))
		run.http.Transport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: roots}
		return run
	}
	run := trustingHost(k.online(projectA))
	run.get(host.URL+"/example.com/app.yaml", "text")
	run.wantRows("live " + address + " network")

	offline := trustingHost(k.offline(projectA))
	expect.Error(t, offline.failure("GET", host.URL+"/example.com/app.yaml"), "Forbidden")
	offline.wantRows("live " + address + " refused")

	distrustful := trustingHost(k.online(projectB))
	expect.Error(t, distrustful.failure("GET", fileURL), "certificate")
	expect.Eventually(t, time.Minute, "the client that refused the CA is named", func() bool { return len(distrustful.rows()) > 0 })
	distrustful.wantRows("live example.com:443 failed")
	expect.Contains(t, distrustful.rows()[0].Reason, "direct:")
}

func TestDamagedCAIsReplaced(t *testing.T) {
	t.Parallel()
	k, host := startGateway(t)
	host.File(fileURL, "text")
	if _, err := os.Stat(k.opts.Dir + "/kreg/ca.json"); err == nil {
		t.Error("the CA was made before any run")
	}
	ca := k.want(200, "GET", api.CAPath, "").body
	expect.Equal(t, "the run's CA", k.online(projectA).CA, ca)
	check(os.WriteFile(k.opts.Dir+"/kreg/ca.json", []byte(`{"key":`), 0o600))
	k.restart().online(projectA).get(fileURL, "text")
}

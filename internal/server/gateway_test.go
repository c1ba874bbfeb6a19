package server_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/server"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockhost"
)

const (
	fileURL   = "https://example.com/app.yaml"
	projectA  = "/projects/a"
	projectB  = "/projects/b"
	userLogin = "Bearer s3cret-token"
)

// binary is a body that does not go into a lock as text.
func binary(version string) string { return "\x00" + strings.Repeat(version, 2000) }

// startGateway returns a kreg whose file hosts are a mock.
func startGateway(t *testing.T) (*kreg, *mockhost.Host) {
	t.Helper()
	host := mockhost.Start(t)
	return startGatewayFor(t, host), host
}

func startGatewayFor(t *testing.T, host *mockhost.Host) *kreg {
	t.Helper()
	return start(t, server.Options{Overlay: fileHosts(host)})
}

func fileHosts(host *mockhost.Host) api.Settings {
	return host.Settings("example.com", "other.example.com", mockhost.GitHub, mockhost.GitHubAssets, mockhost.GitHubRaw)
}

// suite is a command under kreg run.
type suite struct {
	*client.Run
	t    *testing.T
	http *http.Client
}

func (k *kreg) of(project string) *client.Client { return k.With(client.Session{Project: project}) }

func (k *kreg) online(project string) *suite  { return k.run(project, api.NewRun{}) }
func (k *kreg) offline(project string) *suite { return k.run(project, api.NewRun{Offline: true}) }

func (k *kreg) run(project string, newRun api.NewRun) *suite {
	run := expect.Must(k.of(project).StartRun(k.t.Context(), newRun))
	k.t.Cleanup(run.End)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(run.CA))
	transport := &http.Transport{Proxy: http.ProxyURL(run.Proxy()), TLSClientConfig: &tls.Config{RootCAs: roots}, DisableCompression: true}
	k.t.Cleanup(transport.CloseIdleConnections)
	return &suite{Run: run, t: k.t, http: &http.Client{Transport: transport}}
}

func (k *kreg) lock(project string, items ...api.Item) {
	check(k.HandOver(k.t.Context(), api.Handover{Project: project, Items: items}))
}

func (s *suite) open(method, url string, headers ...string) (*http.Response, error) {
	req := expect.Must(http.NewRequestWithContext(s.t.Context(), method, url, nil))
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	return s.http.Do(req)
}

// failure returns why a request got no answer, or nil if it got one.
func (s *suite) failure(method, url string) error {
	resp, err := s.open(method, url)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

// want sends a request, and checks its status and that its body has a text.
func (s *suite) want(status int, text, method, url string, headers ...string) response {
	s.t.Helper()
	resp, err := s.open(method, url, headers...)
	if err != nil {
		s.t.Fatal(err)
	}
	defer resp.Body.Close()
	got := response{resp.StatusCode, resp.Header, string(expect.Must(io.ReadAll(resp.Body)))}
	if got.status != status || !strings.Contains(got.body, text) {
		s.t.Fatalf("%s %s = %d %.400q; want %d with %.100q", method, url, got.status, got.body, status, text)
	}
	return got
}

func (s *suite) get(url, body string, headers ...string) response {
	s.t.Helper()
	got := s.want(200, body, "GET", url, headers...)
	if got.body != body {
		s.t.Fatalf("GET %s = %.100q; want %.100q", url, got.body, body)
	}
	return got
}

func (s *suite) rows() []api.Pull { return expect.Must(s.Record(s.t.Context())).Pulls }

// items are what kreg lock would pin.
func (s *suite) items() (items []api.Item) {
	for _, row := range s.rows() {
		if row.Item != nil && slices.Contains([]api.Source{api.FromNetwork, api.FromCache, api.FromPin}, row.Source) {
			items = append(items, *row.Item)
		}
	}
	return items
}

// wantRows takes "KIND NAME SOURCE", in any order.
func (s *suite) wantRows(want ...string) {
	s.t.Helper()
	var got []string
	for _, row := range s.rows() {
		got = append(got, strings.TrimSpace(fmt.Sprintf("%s %s %s", row.Kind, row.Name, row.Source)))
	}
	slices.Sort(got)
	slices.Sort(want)
	if diff := cmp.Diff(want, got); diff != "" {
		s.t.Fatalf("rows (-want +got):\n%s", diff)
	}
}

func filePin(url, body string) api.Item {
	return api.Item{Kind: api.KindFile, Name: url, Digest: digest.FromString(body).String(), Size: int64(len(body))}
}

func TestFileIsRecordedAndReplayedOffline(t *testing.T) {
	t.Parallel()
	k, host := startGateway(t)
	host.File(fileURL, binary("1"))
	first := k.online(projectA)
	first.get(fileURL, binary("1"))
	first.wantRows("file " + fileURL + " network")
	if diff := cmp.Diff([]api.Item{filePin(fileURL, binary("1"))}, first.items()); diff != "" {
		t.Error(diff)
	}
	if images := k.listing(); len(images) > 0 {
		t.Errorf("the file is listed as %q", images)
	}

	k = k.restart()
	replay := k.offline(projectA)
	replay.get(fileURL, binary("1"))
	replay.want(403, "kreg: https://example.com/new: not stored, and kreg is offline; run the command once online", "GET", "https://example.com/new")
	replay.wantRows("file "+fileURL+" cache", "file https://example.com/new refused")
	if requests := host.Requests(); len(requests) != 1 {
		t.Errorf("the host was asked %q", requests)
	}
	if replay.CA != first.CA {
		t.Error("the CA did not outlast a restart")
	}
	record := expect.Must(k.of(projectA).Record(t.Context())).Pulls
	if len(record) != 2 || record[0].Item.Digest != digest.FromString(binary("1")).String() {
		t.Errorf("the project's record is %+v", record)
	}
	if pulls := expect.Must(k.of(projectA).Pulls(t.Context())); len(pulls) > 0 {
		t.Errorf("the route for images gives %+v", pulls)
	}
}

package containerd

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
)

// hostsFile is a hosts.toml as containerd reads it.
type hostsFile struct {
	endpoint
	Host map[string]endpoint `toml:"host"`
}

func files(t *testing.T, w Wiring) (parsed map[string]hostsFile, text map[string][]byte) {
	t.Helper()
	w.Host, w.Endpoint = "localhost:5555", "kreg-5555:5555"
	text, err := w.Files()
	if err != nil {
		t.Fatal(err)
	}
	parsed = map[string]hostsFile{}
	for path, content := range text {
		var file hostsFile
		if err := toml.Unmarshal(content, &file); err != nil {
			t.Fatalf("%s: %v\n%s", path, err, content)
		}
		if !strings.Contains(string(content), "\n[host]\n") {
			t.Errorf("%s has no host table, which containerd 1.6 needs:\n%s", path, content)
		}
		parsed[strings.TrimSuffix(path, "/hosts.toml")] = file
	}
	return parsed, text
}

const kregURL = "http://kreg-5555:5555"

func TestFallbackDecidesTheServer(t *testing.T) {
	for fallback, want := range map[bool]string{true: "", false: kregURL} {
		got, _ := files(t, Wiring{Fallback: fallback})
		if got[anyHost].URL != want {
			t.Errorf("fallback %v: server = %q, want %q", fallback, got[anyHost].URL, want)
		}
		for _, own := range []string{"localhost:5555", "127.0.0.1:5555", "kreg-5555:5555"} {
			if got[own].URL != kregURL {
				t.Errorf("fallback %v: %s has server %q, want kreg", fallback, own, got[own].URL)
			}
		}
	}
}

func TestDirectHostsBypassKreg(t *testing.T) {
	_, text := files(t, Wiring{Direct: []string{"corp.example:8443"}})
	if file := string(text["corp.example:8443/hosts.toml"]); file == "" || strings.Contains(file, kregURL) {
		t.Errorf("hosts.toml of a direct host:\n%s", file)
	}
}

func TestClusterNameStaysText(t *testing.T) {
	name := "a'\"\n[host.\"http://elsewhere\"]"
	got, _ := files(t, Wiring{Cluster: name})
	if file := got[anyHost]; len(file.Host) != 1 || file.Host[kregURL].Header["Kreg-Cluster"] != name {
		t.Errorf("got %+v", file)
	}
}

func TestProjectIsSentEncoded(t *testing.T) {
	for project, want := range map[string]string{"": "", "-": "-", "/src/my app/é'\n": "/src/my%20app/%C3%A9%27%0A"} {
		got, _ := files(t, Wiring{Project: project})
		file := got[anyHost]
		if file.Header["Kreg-Project"] != want || file.Host[kregURL].Header["Kreg-Project"] != want {
			t.Errorf("project %q: got %+v", project, file)
		}
	}
}

func TestBadHostsAreAllReported(t *testing.T) {
	_, err := Wiring{Host: "localhost:1", Endpoint: "kreg:1", Direct: []string{"../etc", "https://quay.io"}}.Files()
	if err == nil || !strings.Contains(err.Error(), "../etc") || !strings.Contains(err.Error(), "https://quay.io") {
		t.Errorf("got %v", err)
	}
}

func TestLegacyMirrorsFollowKreg(t *testing.T) {
	legacy := Legacy{
		Mirrors: map[string][]string{
			"docker.io":      {"https://z.example/v2/hub", "http://a.example", "http://a.example"},
			"localhost:5555": {"http://kind-registry:5000"},
		},
		TLS: map[string]TLS{"z.example": {CAFile: "/ca.pem"}},
	}
	got, text := files(t, Wiring{Fallback: true, Legacy: legacy})
	hub := string(text["docker.io/hosts.toml"])
	order := []int{strings.Index(hub, kregURL), strings.Index(hub, "z.example"), strings.Index(hub, "a.example")}
	if order[0] < 0 || !slices.IsSorted(order) {
		t.Errorf("mirrors are out of order:\n%s", hub)
	}
	if z := got["docker.io"].Host["https://z.example/v2/hub"]; z.CA != "/ca.pem" || !z.OverridePath {
		t.Errorf("the mirror lost its settings: %+v", z)
	}
	if own := slices.Collect(maps.Keys(got["localhost:5555"].Host)); !slices.Equal(own, []string{kregURL}) {
		t.Errorf("kreg's own name goes to %v", own)
	}

	got, _ = files(t, Wiring{Legacy: legacy})
	if hub := got["docker.io"]; len(hub.Host) != 1 || hub.URL != kregURL {
		t.Errorf("without fallback, docker.io has %+v", hub)
	}
}

func TestMirrorOfALocalRegistryBypassesKreg(t *testing.T) {
	const own = "http://kind-registry:5000"
	mirrors := map[string][]string{"localhost:5001": {own}, "127.0.0.1:5001": {own}, "kind-registry:5000": {own}}
	got, _ := files(t, Wiring{Legacy: Legacy{Mirrors: mirrors}})
	for host := range mirrors {
		if asked := slices.Collect(maps.Keys(got[host].Host)); !slices.Equal(asked, []string{own}) {
			t.Errorf("%s is pulled from %q", host, asked)
		}
	}
}

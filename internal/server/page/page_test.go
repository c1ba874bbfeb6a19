package page

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/kreg-dev/kreg/internal/api"
)

const (
	digest = "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
	markup = `"><script>document.title='changed'</script>`
)

func busy() State {
	earlier := time.Now().Add(-3 * time.Hour)
	return State{
		Status: api.Status{Version: "v1.2.3", Offline: true, Project: "/src/widgets", Pins: 2},
		Images: []api.Image{
			{Name: "quay.io/org/app:1", Digest: digest, Size: 52_400_000, Origin: api.Pinned, LastUsed: earlier},
			{Name: "manager:dev", Digest: digest, Size: 18_000_000, Origin: api.Pushed, LastUsed: time.Now()},
			{Name: "git.example:5000/tools", Digest: digest, Size: 1200, Origin: api.Cached},
			{Name: "ghcr.io/org/agent:v2", Digest: digest, Size: 730_000, Origin: api.StandIn, LastUsed: earlier},
			{Name: "ghcr.io/org/agent:v2", Digest: digest, Size: 740_000, Origin: api.Cached},
		},
		Records: []Record{{Project: "/src/widgets", Record: api.Record{Pulls: []api.Pull{
			{Name: "quay.io/org/app:1", Source: api.FromPin, Bytes: 52_400_000},
			{Name: "git.example:5000/tools", Source: api.FromNetwork, Bytes: 1200},
			{Name: "manager:dev", Source: api.FromPush},
			{Name: "docker.io/library/redis:7", Source: api.Refused, Cluster: "e2e", Reason: "not stored", Last: earlier},
		}}}},
	}
}

func serving(state State) http.Handler {
	return Handler(func(context.Context) (State, error) { return state, nil })
}

func get(h http.Handler, method, query string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(method, "http://localhost:5001/"+query, nil))
	return w
}

// text returns the words of a page, without its tags.
func text(html string) string {
	return strings.Join(strings.Fields(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(html, " ")), " ")
}

func TestContent(t *testing.T) {
	var many State
	for i := range maxRows + 3 {
		many.Images = append(many.Images, api.Image{Name: fmt.Sprintf("app:%04d", i), Digest: digest})
	}
	for name, c := range map[string]struct {
		state      State
		query, not string
		want       []string
	}{
		"busy": {state: busy(), not: "manager:dev no", want: []string{
			"kreg offline localhost:5001 · v1.2.3 · pins of /src/widgets: 2",
			"docker.io/library/redis:7 refused offline e2e not stored 3 hours ago",
			"docker.io yes 0 0 1 0B git.example:5000 yes 1 0 0 1.2kB quay.io no 0 1 0 52.4MB",
			"quay.io/org/app:1 docker pull localhost:5001/quay.io/org/app:1 pinned 0123456789ab 52.4MB",
			"docker pull localhost:5001/manager:dev pushed",
			"agent:v2 stand-in",
			"agent:v2@" + digest + " cached hidden",
			"docker pull localhost:5001/git.example__5000/tools@" + digest,
		}},
		"empty":    {not: "Not served", want: []string{"Nothing is stored yet"}},
		"filtered": {state: busy(), query: "?q=+Manager", not: "agent", want: []string{"manager:dev"}},
		"no match": {state: busy(), query: "?q=zz", not: "agent", want: []string{"No image matches “zz”"}},
		"many":     {state: many, not: "app:0500", want: []string{"app:0499", "And 3 more"}},
	} {
		t.Run(name, func(t *testing.T) {
			got := text(get(serving(c.state), http.MethodGet, c.query).Body.String())
			for _, want := range c.want {
				if !strings.Contains(got, want) {
					t.Errorf("no %q in %s", want, got)
				}
			}
			if strings.Contains(got, c.not) {
				t.Errorf("%q is in %s", c.not, got)
			}
		})
	}
}

func withMarkup() State {
	return State{
		Status:  api.Status{Version: markup, Project: markup},
		Images:  []api.Image{{Name: markup, Digest: markup, Origin: markup, Mirror: markup}},
		Records: []Record{{Project: markup, Record: api.Record{Pulls: []api.Pull{{Name: "a." + markup, Source: api.Failed, Cluster: markup, Reason: markup}}}}},
	}
}

func TestNamesStayText(t *testing.T) {
	body := get(serving(withMarkup()), http.MethodGet, `?q="><script>`).Body.String()
	if strings.Contains(body, "<script") || strings.Contains(body, "docker pull") || !strings.Contains(body, "&lt;script&gt;") {
		t.Error(body)
	}
}

func TestFailures(t *testing.T) {
	if got := get(serving(State{}), http.MethodPost, "").Code; got != http.StatusMethodNotAllowed {
		t.Errorf("POST gave %d", got)
	}
	broken := Handler(func(context.Context) (State, error) { return State{}, errors.New("disk gone") })
	if w := get(broken, http.MethodGet, ""); w.Code != http.StatusInternalServerError || !strings.Contains(w.Body.String(), "disk gone") {
		t.Errorf("got %d %s", w.Code, w.Body)
	}
}

func TestFilesAreListedAsText(t *testing.T) {
	live := api.Item{Kind: api.KindLive, Name: "https://api.example.com/x"}.Pull(api.FromNetwork)
	live.Reason = "it is a POST"
	state := State{Records: []Record{{Project: "/src/widgets", Record: api.Record{Pulls: []api.Pull{
		api.Item{Kind: api.KindFile, Name: "https://example.com/" + markup, Size: 52_400_000, Private: true}.Pull(api.FromPin),
		api.Item{Kind: api.KindGit, Name: "https://example.com/repo", Ref: "refs/tags/v1"}.Pull(api.FromCache),
		live,
	}}}}}
	body := get(serving(state), "GET", "").Body.String()
	for _, want := range []string{`<td class="name">example.com</td>`, "&lt;script&gt;", "private", "52.4", "refs/tags/v1", "it is a POST", "</html>"} {
		if !strings.Contains(body, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
	if strings.Contains(body, "<script>") {
		t.Error("an address became markup")
	}
}

//go:build unix

package cli

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockgoproxy"
)

// goProject returns a project whose mocks have the modules example.com/a and example.com/b, a function that stops
// the mocks, and the start of a script that has go check sums. The proxy may also serve the checksum database.
func goProject(t *testing.T, proxiesSumDB bool) (project string, stop func(), prelude string) {
	modules := mockgoproxy.New("sum.example.com")
	modules.Add("example.com/a", "v1.0.0")
	modules.Add("example.com/b", "v1.0.0")
	routes := http.NewServeMux()
	routes.Handle("/", modules)
	routes.HandleFunc("/example.com/a/cmd/", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusGone) })
	routes.HandleFunc("/file", func(http.ResponseWriter, *http.Request) {})
	direct := modules.SumDB
	if proxiesSumDB {
		routes.HandleFunc("/sumdb/sum.example.com/supported", func(http.ResponseWriter, *http.Request) {})
		routes.Handle("/sumdb/sum.example.com/", http.StripPrefix("/sumdb/sum.example.com", modules.SumDB))
		direct = http.NotFoundHandler()
	}
	proxy := httptest.NewServer(routes)
	sumDB := httptest.NewServer(direct)
	stop = func() {
		proxy.Close()
		sumDB.Close()
	}
	t.Cleanup(stop)
	upstreams := map[string]string{"proxy.golang.org": proxy.URL, "sum.example.com": sumDB.URL}
	config := expect.Must(yaml.Marshal(map[string]any{"version": 1, "upstreams": upstreams}))
	project = expect.Files(t, t.TempDir(), map[string]string{"kreg.yaml": string(config)})
	return project, stop, "go telemetry off; export GOSUMDB=" + modules.SumDBKey + "; "
}

func TestGoInstallReplaysAfterImport(t *testing.T) {
	t.Parallel()
	expect.Programs(t, "go", "curl")
	for name, proxiesSumDB := range map[string]bool{"direct checksum database": false, "proxied checksum database": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			project, stop, prelude := goProject(t, proxiesSumDB)
			// With -n, go fetches and verifies all the same, and does not compile the runtime.
			install := prelude + "go install -n example.com/a/cmd/tool@v1.0.0 2>log || { cat log >&2; exit 1; }"
			const unlocked404 = "curl -sS https://proxy.golang.org/none"
			all := filepath.Join(t.TempDir(), "all.tar")
			locked := filepath.Join(t.TempDir(), "locked.tar")

			recorder := newMachine(t, project)
			recorder.kreg("run", "sh", "-ec", install+"; curl -fsS https://proxy.golang.org/file")
			recorder.kreg("lock")
			recorder.kreg("run", "sh", "-ec", unlocked404)
			recorder.kreg("export", all)
			listed := recorder.kreg("export", "--locked", locked)
			expect.Equal(t, "--locked has a 404 that is not locked", strings.Contains(listed, "/none"), false)
			stop()

			for archive, script := range map[string]string{all: install + "; " + unlocked404, locked: install} {
				m := newMachine(t, project)
				m.kreg("import", archive)
				m.kreg("run", "--offline", "sh", "-ec", script)
				expect.Contains(t, m.kreg("report", "-o", "json"), "sum.example.com/lookup/example.com/a@v1.0.0")
				m.kreg("report", "--check")

				_, stderr, err := m.try("run", "--offline", "sh", "-c", prelude+"go install example.com/b/cmd/tool@v1.0.0 2>log; true")
				expect.Error(t, err, "exit status 1")
				expect.Contains(t, stderr, "refused offline", "example.com/b/@v/v1.0.0.info")
			}
		})
	}
}

func TestChecksumLookupsReplayInAnotherOrder(t *testing.T) {
	t.Parallel()
	expect.Programs(t, "go")
	project, stop, prelude := goProject(t, false)
	const older = "go mod download example.com/a@v1.0.0; "
	const newer = "go mod download example.com/b@v1.0.0; "
	archive := filepath.Join(t.TempDir(), "export.tar")

	// The first lookup is signed for a smaller tree, whose tile go does not need once it knows the larger.
	recorder := newMachine(t, project)
	recorder.kreg("run", "sh", "-ec", prelude+older)
	recorder.kreg("report", "--reset")
	recorder.kreg("run", "sh", "-ec", prelude+newer+older)
	expect.Equal(t, "the narrow tile is exported", strings.Contains(recorder.kreg("export", "-o", "json", archive), ".p/1"), false)
	stop()

	m := newMachine(t, project)
	m.kreg("import", archive)
	m.kreg("run", "--offline", "sh", "-ec", prelude+older+newer)
}

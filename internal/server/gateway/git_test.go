package gateway_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/artifact"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockgit"
	"github.com/kreg-dev/kreg/internal/upstream/git"
)

const gitURL = "https://git.example.com/org/app"

func kustomization(name string) map[string]string {
	return map[string]string{"base/kustomization.yaml": "configMapGenerator:\n- name: " + name + "\n"}
}

// copyBundles takes from another store what the pins lead to, as an export does.
func (p *project) copyBundles(from *project) {
	for _, pin := range p.pins {
		key := git.Key(pin)
		if key == "" {
			continue
		}
		manifest := expect.Must(from.kreg.Stored(artifact.Shared).Manifest(p.t.Context(), artifact.Tag(key)))
		entry := expect.Must(artifact.ParseEntry(manifest.Raw))
		body := expect.Must(from.kreg.OpenFile(p.t.Context(), entry.Item))
		expect.Must(p.kreg.PutFile(p.t.Context(), api.StoredFile{Key: key, Item: entry.Item}, body))
		body.Close()
	}
}

func TestGitReplays(t *testing.T) {
	t.Parallel()
	const all = "HEAD:-1 refs/heads/main:-1 refs/heads/side:-1 refs/tags/v1:-1"
	const log = "; git log --format=%s"
	for name, c := range map[string]struct {
		script, output, pins string
		tags                 int
	}{
		"clone":          {script: "git clone -q $URL r; cd r; git describe --abbrev=0" + log, output: "v1\nthree\ntwo\none\n", pins: all},
		"shallow, http":  {script: "git clone -q --depth 2 http${URL#https} r; cd r; git tag" + log, output: "v1\nthree\ntwo\n", pins: "HEAD:2 refs/heads/main:2 refs/tags/v1:0"},
		"shallow tag":    {script: "git clone -q --depth 1 -b v1 $URL r; cd r" + log, output: "two\n", pins: "refs/tags/v1:1"},
		"by ID":          {script: "git init -q; git fetch -q --depth 1 $URL $FIRST" + log + " FETCH_HEAD", output: "one\n", pins: "ID:1"},
		"into history":   {script: "git init -q; git commit -q --allow-empty -m own; git fetch -q $URL side; git fetch -q $URL main" + log + " FETCH_HEAD", output: "three\ntwo\none\n", pins: "refs/heads/main:-1 refs/heads/side:-1"},
		"unshallow":      {script: "git clone -q --depth 1 $URL r; cd r; git fetch -q --unshallow; git fsck --no-dangling" + log, output: "three\ntwo\none\n", pins: "HEAD:1 refs/heads/main:-1 refs/tags/v1:-1"},
		"ls-remote":      {script: "git ls-remote --symref $URL HEAD | head -1; git ls-remote $URL main v1* | cut -f2", output: "ref: refs/heads/main\tHEAD\nrefs/heads/main\nrefs/tags/v1\nrefs/tags/v1^{}\n", pins: strings.ReplaceAll(all, "-1", "0")},
		"version 0":      {script: "export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=protocol.version GIT_CONFIG_VALUE_0=0; git clone -q --depth 1 $URL r; cd r; git fetch -q --unshallow" + log, output: "three\ntwo\none\n", pins: "HEAD:-1 refs/heads/main:-1 refs/tags/v1:0"},
		"many refs":      {script: "git clone -q $URL r; cd r" + log + " t7", output: "one\n", pins: "HEAD:-1 refs/*:-1 refs/heads/main:-1", tags: 20},
		"kustomize base": {script: "kustomize build $URL.git//base?ref=main | grep -o 'name: [a-z]*'", output: "name: three\n", pins: "refs/heads/main:1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if strings.HasPrefix(name, "kustomize") {
				expect.Programs(t, "kustomize")
			}
			host := mockgit.Start(t, mockgit.Options{})
			upstreams := map[string]string{"git.example.com": host.URL}
			repository := host.Repository("org/app")
			first := repository.Commit("one", kustomization("one"))
			repository.Git("branch", "side")
			for i := range c.tags {
				repository.Git("tag", fmt.Sprint("t", i))
			}
			repository.Commit("two", kustomization("two"))
			repository.Git("tag", "-a", "-m", "release", "v1")
			repository.Commit("three", kustomization("three"))
			script := "URL=" + gitURL + " FIRST=" + first + "; " + c.script

			recorder := newProject(t, upstreams)
			recorded := recorder.run(online, script)
			expect.Equal(t, "the first output", recorded.stdout, c.output)
			expect.Equal(t, "pins", describe(recorded.pins()), c.pins)
			expect.Equal(t, "offline with no lock", recorder.run(offline, script).stdout, c.output)

			repository.Commit("four", kustomization("four"))
			repository.Git("tag", "-a", "-m", "release", "v2")
			recorder.lock(recorded.pins())
			expect.Equal(t, "online with pins", recorder.run(online, script).stdout, c.output)

			importer := newProject(t, upstreams)
			importer.lock(recorded.pins())
			importer.copyBundles(recorder)
			expect.Equal(t, "offline after a copy by the pins' keys", importer.run(offline, script).stdout, c.output)

			replayer := newProject(t, upstreams)
			replayer.lock(recorded.pins())
			replayer.pull()
			requests := host.Requests.Load()
			replayed := replayer.run(offline, script)
			expect.Equal(t, "offline after a pull", replayed.stdout, c.output)
			// One pack may bring what a later fetch would have asked for, so that its ref is only listed.
			expect.Equal(t, "the replay's pins", replayed.pins(), recorded.pins(), cmpopts.IgnoreFields(api.Item{}, "Depth"))
			expect.Equal(t, "requests", host.Requests.Load(), requests)
		})
	}
}

func TestGitLoginsPushesAndRefusals(t *testing.T) {
	t.Parallel()
	host := mockgit.Start(t, mockgit.Options{Login: "me:secret"})
	repository := host.Repository("org/app")
	commit := repository.Commit("one", nil)
	p := newProject(t, map[string]string{"git.example.com": host.URL})

	const clone = "git clone -q https://me:secret@git.example.com/org/app r; cd r; "
	pushed := p.run(online, clone+"git push -q origin main:pushed")
	expect.Equal(t, "the pushed branch", repository.Git("rev-parse", "pushed"), commit)
	for _, row := range pushed.rows {
		expect.Equal(t, row.Name+" is private or live", row.Item.Private || row.Kind == api.KindLive, true)
		expect.Equal(t, row.Name+" has the login", strings.Contains(row.Name, "secret"), false)
	}
	p.lock(pushed.pins())

	expect.Contains(t, p.try(offline, clone+"git push origin main:again").stderr, "kreg: ", "it is a git push")
	unlocked := p.try(offline, clone+"git fetch origin nope")
	expect.Contains(t, unlocked.stderr, "kreg: ", "kreg lock")
	expect.Equal(t, "refused", unlocked.names(api.Refused), []string{gitURL + " nope"})
	expect.Contains(t, p.try(offline, "git ls-remote "+gitURL+"2").stderr, "kreg: "+gitURL+"2")

	other := &project{t: t, kreg: p.kreg.With(sessionOf(t))}
	other.lock(pushed.pins())
	expect.Contains(t, other.try(offline, clone).stderr, "kreg: ", "kreg pull")
}

func TestGitFollowsARenameAndDownloadsOnce(t *testing.T) {
	t.Parallel()
	var posts atomic.Int64
	// In version 0, the only POST is the one for a pack.
	host := mockgit.Start(t, mockgit.Options{Version0: true, Wrap: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/org/app/info/refs" {
				http.Redirect(w, r, "/org/renamed/info/refs?"+r.URL.RawQuery, http.StatusMovedPermanently)
				return
			}
			if r.Method == http.MethodPost {
				posts.Add(1)
			}
			next.ServeHTTP(w, r)
		})
	}})
	host.Repository("org/renamed").Commit("one", map[string]string{"a": "text\n"})
	p := newProject(t, map[string]string{"git.example.com": host.URL})

	got := p.run(online, "for i in 1 2 3; do git clone -q "+gitURL+" $i & done; wait; cat 1/a 2/a 3/a")
	expect.Equal(t, "the clones", got.stdout, "text\ntext\ntext\n")
	expect.Equal(t, "downloads", posts.Load(), 1)
	expect.Equal(t, "pins", describe(got.pins()), "HEAD:-1 refs/heads/main:-1")
}

func TestGitDeepenIsLive(t *testing.T) {
	t.Parallel()
	host := mockgit.Start(t, mockgit.Options{})
	repository := host.Repository("org/app")
	for _, message := range []string{"one", "two", "three"} {
		repository.Commit(message, nil)
	}
	p := newProject(t, map[string]string{"git.example.com": host.URL})

	const script = "git clone -q --depth 1 " + gitURL + " r; cd r; git fetch -q --deepen 1; git log --format=%s"
	expect.Equal(t, "online", p.run(online, script).stdout, "three\ntwo\n")
	expect.Contains(t, p.try(offline, script).names(api.Refused)[0], gitURL+"/git-upload-pack")
}

func TestKustomizesProbeOfABaseIsNotRecorded(t *testing.T) {
	t.Parallel()
	expect.Programs(t, "kustomize")
	for name, c := range map[string]struct {
		base   string
		status int
	}{
		"forbidden":  {gitURL + ".git//base?ref=main", http.StatusForbidden},
		"login":      {gitURL + "/base?ref=main", http.StatusUnauthorized},
		"a web page": {gitURL, http.StatusOK},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var probes atomic.Int64
			host := mockgit.Start(t, mockgit.Options{Wrap: func(backend http.Handler) http.Handler {
				return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if strings.HasPrefix(r.UserAgent(), "Go-http-client/") {
						w.Header().Set("Cache-Control", "no-store")
						w.WriteHeader(c.status)
						fmt.Fprintf(w, "<html>%d</html>", probes.Add(1))
						return
					}
					backend.ServeHTTP(w, r)
				})
			}})
			files := kustomization("one")
			files["kustomization.yaml"] = "resources: [base]\n"
			host.Repository("org/app").Commit("one", files)
			upstreams := map[string]string{"git.example.com": host.URL}
			script := "echo 'resources: [\"" + c.base + "\"]' >kustomization.yaml; kustomize build"

			recorded := newProject(t, upstreams).run(online, script)
			expect.Equal(t, "the host was probed", probes.Load() > 0, true)
			for _, row := range recorded.rows {
				expect.Equal(t, row.Name, row.Kind, api.KindGit)
			}
			replayer := newProject(t, upstreams)
			replayer.lock(recorded.pins())
			replayer.pull()
			expect.Equal(t, "offline", replayer.run(offline, script).stdout, recorded.stdout)

			const file = gitURL + "/releases/download/v1/install.yaml"
			refused := replayer.try(offline, "echo 'resources: ["+file+"]' >kustomization.yaml; kustomize build")
			expect.Contains(t, strings.Join(refused.names(api.Refused), " "), file)
		})
	}
}

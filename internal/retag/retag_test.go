package retag

import (
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/artifact"
	"github.com/kreg-dev/kreg/internal/expect"
	"github.com/kreg-dev/kreg/internal/lockfile"
	"github.com/kreg-dev/kreg/internal/mockregistry"
	"github.com/kreg-dev/kreg/internal/testkreg"
)

type fixture struct {
	*Retagger
	ghcr *mockregistry.Server
	repo string
}

func setUp(t *testing.T) fixture {
	expect.Programs(t, "git")
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	f := fixture{ghcr: mockregistry.Start(t, mockregistry.Options{Token: true, TagsPerPage: 2}), repo: t.TempDir()}
	kreg := testkreg.Start(t, map[string]string{"ghcr.io": f.ghcr.URL})
	f.Retagger = &Retagger{Client: kreg.Client, Upstreams: kreg.Upstreams, Log: expect.Silence()}
	f.git("init", "--initial-branch=release-0.30")
	return f
}

func (f fixture) git(args ...string) string {
	cmd := exec.Command("git", append([]string{"-C", f.repo, "-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	return strings.TrimSpace(string(expect.Must(cmd.Output())))
}

func (f fixture) commit() string {
	f.git("commit", "--allow-empty", "--message=change")
	return f.git("rev-parse", "HEAD")
}

func (f fixture) request() Request {
	return Request{Source: "ghcr.io/t/kcp", Git: Git{URL: f.repo, Ref: "release-0.30"}}
}

func TestCommitTagIsDetected(t *testing.T) {
	f := setUp(t)
	for _, tc := range []struct {
		template, prefix string
		length           int
	}{{"", "", 7}, {"", "", 9}, {"", "", 23}, {"", "", 40}, {"", "sha-", 7}, {"{branch}-{commit}", "release-0.30-", 11}, {"g{commit:8}", "g", 8}} {
		tag := tc.prefix + f.commit()[:tc.length]
		f.ghcr.Image("t/kcp:" + tag)
		req := f.request()
		req.Git.CommitTag = tc.template
		if choice, err := f.Choose(t.Context(), req); err != nil || choice.Original.Tag != tag || choice.Name != "ghcr.io/t/kcp:v0.30.999" {
			t.Errorf("%+v: got %+v, %v", tc, choice, err)
		}
	}
}

func TestGoingBackIsBounded(t *testing.T) {
	f := setUp(t)
	built := f.commit()
	f.ghcr.Image("t/kcp:" + built[:15])
	f.git("switch", "--create", "topic")
	f.ghcr.Image("t/kcp:" + f.commit()[:15]) // Built for a pull request, and never the branch's head.
	f.git("switch", "release-0.30")
	f.git("merge", "--no-ff", "--message=merge", "topic")
	f.commit()

	req := f.request()
	req.Git.Depth = 2
	if _, err := f.Choose(t.Context(), req); err == nil || !strings.Contains(err.Error(), "newest 2 commits") {
		t.Errorf("got %v", err)
	}
	req.Git.Depth = 3
	for range 2 {
		if choice, err := f.Choose(t.Context(), req); err != nil || choice.Alias.Commit != built {
			t.Errorf("got %+v, %v", choice, err)
		}
		f.ghcr.Fail(mockregistry.Fault{Path: "/tags/list", Status: http.StatusMethodNotAllowed})
	}
}

func TestAnOutageIsNotTakenForAMissingImage(t *testing.T) {
	f := setUp(t)
	f.ghcr.Image("t/kcp:" + f.commit()[:7])
	f.ghcr.Fail(mockregistry.Fault{Path: f.commit()[:7], Status: http.StatusNotImplemented})
	if choice, err := f.Choose(t.Context(), f.request()); err == nil {
		t.Errorf("got %+v", choice)
	}
}

func TestAliasIsRecordedReplayedAndUpdated(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	first := f.commit()
	index := f.ghcr.Index("t/kcp:"+first[:9], "linux/amd64", "linux/arm64")
	expect.Must(f.Serve(ctx, expect.Must(f.Choose(ctx, f.request()))))
	if m := expect.Must(artifact.Read(ctx, artifact.Stored(f.Client, "ghcr.io/t/kcp"), "v0.30.999")); m.Digest != expect.Must(index.Digest()) || len(m.Children) != 2 {
		t.Errorf("got %s with %d platforms", m.Digest, len(m.Children))
	}
	f.Locked = expect.Must(Aliases(ctx, f.Client))
	want := lockfile.Alias{Name: "ghcr.io/t/kcp:v0.30.999", Source: "ghcr.io/t/kcp:" + first[:9], Git: f.repo, Branch: "release-0.30", Commit: first, Digest: expect.Must(index.Digest()).String()}
	if !slices.Equal(f.Locked, []lockfile.Alias{want}) {
		t.Fatalf("got %+v", f.Locked)
	}

	second := f.commit()
	f.ghcr.Image("t/kcp:" + second[:9])
	if got := expect.Must(f.Choose(ctx, f.request())); *got.Alias != want {
		t.Errorf("a locked alias moved to %+v", got.Alias)
	}
	updated := expect.Must(f.Update(ctx, want))
	if got := expect.Must(Aliases(ctx, f.Client)); updated.Commit != second || !slices.Equal(got, []lockfile.Alias{updated}) {
		t.Errorf("updated to %+v, and serving %+v", updated, got)
	}
}

func TestNames(t *testing.T) {
	const commit = "0123456789012345678901234567890123456789"
	for want, git := range map[string]Git{
		"a:v1.10.999":           {Ref: "release/v1.10.x"},
		"a:v0.32.999":           {Ref: "main", Release: "v0.32"},
		"a:fix-x-012345678":     {Ref: "fix/x", Alias: "{branch}-{commit:9}"},
		"a:2_5":                 {Ref: "2.5", Alias: "{major}_{minor}"},
		"as in --release 0.32":  {Ref: "main"},
		"is not MAJOR.MINOR":    {Ref: "main", Release: "1"},
		"must be from 7 to 40":  {Alias: "{commit:6}"},
		"template has no {sha}": {Alias: "{sha}"},
		"which is not a tag":    {Alias: "a/b"},
	} {
		got, err := Request{Target: "a", Git: git}.nameFor(commit)
		if err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %s, %v; want %s", git, got, err, want)
		}
	}
	if got := withoutLogin("https://user:token@example.com/r.git"); got != "https://example.com/r.git" {
		t.Errorf("got %s", got)
	}
}

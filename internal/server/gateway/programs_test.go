package gateway_test

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/inprocess"
	"github.com/kreg-dev/kreg/internal/testing/mockgit"
	"github.com/kreg-dev/kreg/internal/upstream"
	"github.com/kreg-dev/kreg/internal/upstream/fetch"
	"github.com/kreg-dev/kreg/internal/upstream/git"
)

// project runs real programs through a kreg with an empty store.
type project struct {
	t       *testing.T
	kreg    *client.Client
	fetcher *fetch.Client
	pins    []api.Item
}

func newProject(t *testing.T, upstreams map[string]string) *project {
	options := upstream.Options{Upstreams: map[string]upstream.Upstream{}}
	for host, url := range upstreams {
		options.Upstreams[host] = upstream.Upstream{URL: url}
	}
	fetcher := expect.Must(fetch.New(options))
	t.Cleanup(fetcher.Close)
	kreg := inprocess.Start(t, upstreams).Client.With(sessionOf(t))
	p := &project{t: t, kreg: kreg, fetcher: fetcher}
	p.lock(nil)
	return p
}

func (p *project) lock(pins []api.Item) {
	p.pins = pins
	expect.OK(p.t, p.kreg.HandOver(p.t.Context(), api.Handover{Project: p.kreg.Project(), Items: pins}))
}

func (p *project) pull() {
	p.t.Helper()
	for _, need := range git.Needs(p.pins) {
		expect.OK(p.t, need.Pull(p.t.Context(), p.fetcher, p.kreg.PutFile))
	}
	for _, pin := range p.pins {
		if pin.Digest != "" {
			body := expect.Must(p.fetcher.Open(p.t.Context(), pin, nil))
			expect.Must(p.kreg.PutFile(p.t.Context(), api.StoredFile{Item: pin}, body))
			body.Close()
		}
	}
}

type outcome struct {
	stdout, stderr string
	err            error
	rows           []api.Pull
}

const online, offline = false, true

// try runs a script in a new folder, which is also its home.
func (p *project) try(isOffline bool, script string) outcome {
	run := expect.Must(p.kreg.StartRun(p.t.Context(), api.NewRun{Offline: isOffline}))
	defer run.End()
	dir := expect.Files(p.t, p.t.TempDir(), map[string]string{"ca.pem": run.CA})
	ca := filepath.Join(dir, "ca.pem")
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(p.t.Context(), "sh", "-ec", script)
	cmd.Dir = dir
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	cmd.Env = append(mockgit.Env(), "PATH="+os.Getenv("PATH"), "HOME="+dir, "SSL_CERT_FILE="+ca, "GIT_SSL_CAINFO="+ca,
		"https_proxy="+run.Proxy().String(), "http_proxy="+run.Proxy().String())
	err := cmd.Run()
	record := expect.Must(run.Record(p.t.Context()))
	return outcome{stdout: stdout.String(), stderr: stderr.String(), err: err, rows: record.Pulls}
}

// run is try for a script that must succeed, with nothing refused.
func (p *project) run(isOffline bool, script string) outcome {
	p.t.Helper()
	got := p.try(isOffline, script)
	if got.err != nil || len(got.names(api.Refused)) > 0 {
		p.t.Fatalf("offline=%v: %v, refused %q\n%s%s", isOffline, got.err, got.names(api.Refused), got.stdout, got.stderr)
	}
	return got
}

func (o outcome) names(source api.Source) []string {
	var names []string
	for _, row := range o.rows {
		switch {
		case row.Source != source:
		case row.IsImage():
			names = append(names, row.Name)
		default:
			names = append(names, row.Item.Key())
		}
	}
	return names
}

// pins returns what a lock would hold of the run.
func (o outcome) pins() []api.Item {
	byKey := map[string]api.Item{}
	for _, row := range o.rows {
		earlier, repeated := byKey[row.Item.Key()]
		if row.Reason == "" && (!repeated || git.Deeper(row.Item.Depth, earlier.Depth)) {
			byKey[row.Item.Key()] = *row.Item
		}
	}
	return slices.SortedFunc(maps.Values(byKey), func(a, b api.Item) int { return cmp.Compare(a.Key(), b.Key()) })
}

func describe(pins []api.Item) string {
	var words []string
	for _, pin := range pins {
		switch {
		case git.IsID(pin.Ref):
			words = append(words, fmt.Sprint("ID:", pin.Depth))
		case pin.Kind == api.KindGit:
			words = append(words, fmt.Sprint(pin.Ref, ":", pin.Depth))
		case pin.Chart != "":
			words = append(words, fmt.Sprint(pin.Chart, ":", pin.Version, ":", pin.Latest))
		default:
			words = append(words, fmt.Sprint(pin.Kind, ":", pin.Name))
		}
	}
	return strings.Join(words, " ")
}

func sessionOf(t *testing.T) client.Session { return client.Session{Project: t.TempDir()} }

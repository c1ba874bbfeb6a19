package pinning

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/inprocess"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

func sha(letter string) string { return "sha256:" + strings.Repeat(letter, 64) }

func pin(name, letter string) imageref.Ref {
	return expect.Must(imageref.Home{}.ParseUntagged(name + "@" + sha(letter)))
}

func TestPodsThatPulled(t *testing.T) {
	var items []string
	for image, id := range map[string]string{
		"quay.io/t/app:1":                 "quay.io/t/app@" + sha("a"),
		"quay.io/t/twin:1":                "quay.io/t/app@" + sha("a"),
		"quay.io/t/exact:1@" + sha("c"):   "quay.io/t/exact@" + sha("c"),
		"manager:dev":                     "docker.io/library/manager@" + sha("d"),
		"localhost:5001/own:1":            "localhost:5001/own@" + sha("e"),
		"direct.test/t/app:1":             "direct.test/t/app@" + sha("e"),
		"registry.k8s.io/coredns:1":       sha("e"),
		"registry.k8s.io/kube-proxy:1.34": "docker.io/library/import-2025-01-01@" + sha("e"),
		"quay.io/t/pending:1":             "",
	} {
		items = append(items, fmt.Sprintf(`{"spec":{"initContainers":[{"name":"c","image":%q}]},"status":{"initContainerStatuses":[{"name":"c","imageID":%q}]}}`, image, id))
	}
	pods, err := parsePods([]byte(`{"items":[`+strings.Join(items, ",")+`]}`), imageref.Home{Port: 5001})
	if err != nil {
		t.Fatal(err)
	}
	got := observe(nil, pods, []api.Image{
		{Name: "quay.io/t/twin:1", Digest: sha("b"), Origin: api.Cached},
		{Name: "registry.k8s.io/coredns:1", Digest: sha("b"), Origin: api.Cached},
		{Name: "docker.io/library/manager:dev", Digest: sha("f"), Origin: api.StandIn},
	}, []string{"direct.test"})
	want := Usage{
		Images:   []imageref.Ref{pin("quay.io/t/app:1", "a"), pin("quay.io/t/exact", "c"), pin("quay.io/t/twin:1", "b")},
		StandIns: []imageref.Ref{pin("manager:dev", "d")},
	}
	expect.Equal(t, "the usage", got, want, cmp.AllowUnexported(Usage{}))
}

func TestAddAndTidy(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	usage := observe([]api.Pull{
		{Name: "quay.io/t/new:1", Digest: sha("b"), Source: api.FromNetwork, Last: at(2)},
		{Name: "quay.io/t/new:1", Digest: sha("a"), Source: api.FromCache, Last: at(1)},
		{Name: "quay.io/t/new:1", Source: api.Refused, Last: at(3)},
		{Name: "quay.io/t/new", Digest: sha("b"), Source: api.FromCache},
		{Name: "quay.io/t/held:1", Digest: sha("b"), Source: api.FromCache},
		{Name: "quay.io/t/by-digest", Digest: sha("a"), Source: api.FromPin},
		{Name: "quay.io/t/hidden:1", Digest: sha("b"), Source: api.FromStandIn},
		{Name: "quay.io/t/refused:1", Source: api.Refused},
		{Name: "own:1", Digest: sha("a"), Source: api.FromPush},
	}, nil, nil, nil)
	f := &lockfile.File{}
	for _, name := range []string{"held", "by-digest", "hidden", "refused", "unused"} {
		f.Set(pin("quay.io/t/"+name+":1", "a"))
	}
	if diff := cmp.Diff([]Change{{Name: "quay.io/t/new:1", New: sha("b")}}, usage.Add(f)); diff != "" {
		t.Error(diff)
	}
	dropped, err := usage.Tidy(f)
	if diff := cmp.Diff([]Change{{Name: "quay.io/t/unused:1", Old: sha("a")}}, dropped); diff != "" || err != nil {
		t.Error(diff, err)
	}
	if diff := cmp.Diff([]string{"quay.io/t/hidden:1"}, usage.LeftOut(f)); diff != "" {
		t.Error(diff)
	}
}

func TestANodeImageIsUsedButIsNoSignOfARun(t *testing.T) {
	c := inprocess.With(t, api.Settings{Offline: true})
	node, app := pin("kindest/node:v1", "a"), pin("quay.io/t/app:1", "b")
	running := []Running{{Ref: node.WithDigest(""), ID: node.Repository + "@" + node.Digest, Node: true}}
	f := &lockfile.File{Images: []imageref.Ref{app}}

	idle := expect.Must(Observe(t.Context(), c, api.Settings{}, api.Record{}, running))
	expect.Equal(t, "added", idle.Add(f), []Change{{Name: "docker.io/kindest/node:v1", New: node.Digest}})
	_, err := idle.Tidy(f)
	expect.Error(t, err, "nothing has been pulled")

	pulls := []api.Pull{{Name: "quay.io/t/app:1", Digest: app.Digest, Source: api.FromPin}}
	expect.Equal(t, "dropped", expect.Must(expect.Must(Observe(t.Context(), c, api.Settings{}, api.Record{Pulls: pulls}, running)).Tidy(f)), nil)
}

func TestVetDropsWhatNobodyOffers(t *testing.T) {
	quay := mockregistry.Start(t, mockregistry.Options{})
	hash, _ := quay.Image("t/node:1").Digest()
	offered, pinned := pin("quay.io/t/node:1", "a").WithDigest(hash.String()), pin("quay.io/t/node:pinned", "b")
	k := inprocess.Start(t, map[string]string{"quay.io": quay.URL})
	u := Usage{Images: []imageref.Ref{offered, pin("quay.io/t/node:local", "a"), pinned}}
	reasons := u.Vet(t.Context(), k.Client, &lockfile.File{Images: []imageref.Ref{pinned}}, k.Upstreams)
	if diff := cmp.Diff([]imageref.Ref{offered, pinned}, u.Images); diff != "" || len(reasons) != 1 {
		t.Error(diff, reasons)
	}
}

func TestARecordThatLostPullsStopsTidyAndCheck(t *testing.T) {
	c := inprocess.With(t, api.Settings{Offline: true})
	record := api.Record{
		Pulls:   []api.Pull{{Name: "quay.io/t/new:1", Digest: sha("a"), Source: api.FromCache}},
		Dropped: map[string]int{"kind": 3},
	}
	usage := expect.Must(Observe(t.Context(), c, api.Settings{}, record, nil))
	path := filepath.Join(t.TempDir(), "kreg.lock")

	_, err := Edit{Usage: usage}.Check(path, &lockfile.File{})
	expect.Error(t, err, "cannot tell", "lost 3 pulls")
	_, err = Edit{Usage: usage, Tidy: true}.Write(t.Context(), path)
	expect.Error(t, err, "--tidy could drop", "lost 3 pulls")
	expect.Equal(t, "the pins that lock still adds", expect.Must(Edit{Usage: usage}.Write(t.Context(), path)).Pins, 1)
}

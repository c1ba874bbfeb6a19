package upgrade

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/testing/kubetest"
)

const failThenPass = `
samples: [widget.yaml]
releases: [{name: a, manifests: 1.yaml}, {name: bad, manifests: 2.yaml, before: "false"}, {name: good, manifests: 2.yaml}]
paths: [[a, bad], [a, good]]
`

// fakeClusters gives each path an API server of its own.
type fakeClusters struct {
	*world
	calls []string
}

func (c *fakeClusters) Create(_ context.Context, kubeconfig string) (string, error) {
	name, server := fmt.Sprint("c", len(c.calls)), kubetest.New(c.t)
	server.Admit, c.calls = c.Admit, append(c.calls, "+"+name)
	return name, server.Client(kube.Options{}).WriteKubeconfig(kubeconfig, "")
}

func (c *fakeClusters) Delete(ctx context.Context, name, _ string) error {
	c.calls = append(c.calls, "-"+name)
	return ctx.Err()
}

func TestEachPathHasAClusterAndOnlyAFailedOneIsKept(t *testing.T) {
	for keep, want := range map[bool]string{false: "[+c0 -c0 +c2 -c2]", true: "[+c0 +c1 -c1]"} {
		w := newWorld(t)
		clusters := &fakeClusters{world: w}
		w.opts.Clusters, w.opts.Keep = clusters, keep
		paths := w.run(t.Context(), failThenPass)
		wantVerdict(t, paths[0], "bad: before")
		wantVerdict(t, paths[1], "passed")
		_, err := os.Stat(filepath.Join(paths[0].Artifacts, "kubeconfig"))
		if got := fmt.Sprint(clusters.calls); got != want || (err == nil) != keep || w.left() != "[]" {
			t.Errorf("keep=%v: the clusters were %s, want %s; kubeconfig: %v; the named cluster has %s", keep, got, want, err, w.left())
		}
	}
}

func TestAnInterruptStillDeletesTheCluster(t *testing.T) {
	w := newWorld(t)
	ctx, cancel := context.WithCancel(t.Context())
	clusters := &fakeClusters{world: w}
	w.opts.Clusters, w.opts.Keep = clusters, true
	w.onUpgrade = func() error { cancel(); return errors.New("too late") }
	paths := w.run(ctx, strings.Replace(failThenPass, "[[a, bad], [a, good]]", "[[a, good], [a, bad]]", 1))
	wantVerdict(t, paths[0], "good: upgrade: interrupted")
	wantVerdict(t, paths[1], "skipped")
	if got := fmt.Sprint(clusters.calls); got != "[+c0 -c0]" {
		t.Errorf("the clusters were %s", got)
	}
}

func TestASharedClusterIsCleanedDespiteFinalizers(t *testing.T) {
	w := newWorld(t)
	w.write("widget.yaml", strings.Replace(widget, "name: w,", "name: w, finalizers: [example.com/hold],", 1))
	wantVerdict(t, w.run(t.Context(), strings.Replace(failThenPass, ", [a, good]", "", 1))[0], "bad: before")
	if w.left() != "[]" {
		t.Errorf("the path left %s", w.left())
	}
}

func TestKeepInASharedClusterStopsLaterPaths(t *testing.T) {
	w := newWorld(t)
	w.opts.Keep = true
	paths := w.run(t.Context(), failThenPass)
	wantVerdict(t, paths[1], "skipped")
	kept := w.left()
	if paths[0].Kept != "kind-test" || !strings.Contains(kept, "Widget upgrade-test/w") {
		t.Errorf("kept %q, with %s", paths[0].Kept, kept)
	}

	// To another run, these are the user's own objects.
	w.opts.Keep = false
	wantVerdict(t, w.run(t.Context(), twoReleases)[0], "1: install", "would not start clean", "kubectl --context kind-test delete crd widgets.example.com")
	if w.left() != kept {
		t.Errorf("the cluster had %s, and has %s", kept, w.left())
	}
}

func TestARunningOperatorIsNotOverwritten(t *testing.T) {
	w := newWorld(t)
	w.Put("{apiVersion: apps/v1, kind: Deployment, metadata: {name: manager, namespace: upgrade-test}}")
	wantVerdict(t, w.run(t.Context(), twoReleases)[0], "1: install", "already has the operator's Deployment upgrade-test/manager")
}

func TestAnExistingClusterMustBeNamed(t *testing.T) {
	opts := newWorld(t).opts
	opts.Kube.Context = ""
	if _, err := Run(t.Context(), opts); !strings.Contains(fmt.Sprint(err), "only when its context is named") {
		t.Errorf("got %v", err)
	}
}

//go:build e2e

package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kreg-dev/kreg/internal/operator/upgrade/outcome"
	"github.com/kreg-dev/kreg/internal/testing/corpus"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

// copyUpgradeExample copies a file or directory of examples/upgrade to a new
// name, and replaces pairs of old and new text in it.
func (r *rig) copyUpgradeExample(t *testing.T, from, to string, oldnew ...string) {
	t.Helper()
	example := os.DirFS(repoPath(t, "examples", "upgrade"))
	err := fs.WalkDir(example, from, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			text := strings.NewReplacer(oldnew...).Replace(string(must(fs.ReadFile(example, path))(t)))
			r.write(t, filepath.Join(to, must(filepath.Rel(from, path))(t)), text)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

// upgradeTest runs `kreg upgrade test` in the cluster, and returns its paths.
func (c *kindCluster) upgradeTest(t *testing.T, args ...string) []outcome.Path {
	t.Helper()
	got := c.try(t, append([]string{"upgrade", "test", "-o", "json", "--context", c.context(), "--namespace", unique(), "--settle", "2s"}, args...)...)
	t.Log(got.stderr)
	result := decode[outcome.Report](t, got.stdout)
	if (got.code == 0) != (result.Status == outcome.Passed) {
		t.Errorf("the test %s, and kreg exited with %d", result.Status, got.code)
	}
	return result.Paths
}

func passes(t *testing.T, path outcome.Path) {
	t.Helper()
	if path.Status != outcome.Passed {
		t.Errorf("the path %s %s: %+v", path.Name, path.Status, path.Failure())
	}
}

// failsAt checks that a path failed in its last hop, at that step alone.
func failsAt(t *testing.T, path outcome.Path, step outcome.StepName, causes ...string) {
	t.Helper()
	failed := slices.DeleteFunc(slices.Clone(path.Steps), func(s outcome.Step) bool { return s.Status != outcome.Failed })
	if len(failed) != 1 || failed[0].Name != step || failed[0].Hop != len(path.Releases)-1 {
		t.Fatalf("the path %s should fail at %s, and its failures are %+v", path.Name, step, failed)
	}
	t.Log(failed[0].Error)
	expect.Contains(t, failed[0].Error, causes...)
}

func TestUpgradeExampleByBundle(t *testing.T) {
	expect.Programs(t, "make")
	c := shared(t)
	c.copyUpgradeExample(t, ".", ".")
	out := c.run(t, "make", "test-bundles", "FLAGS=--settle 2s --junit junit.xml --context "+c.context())
	t.Log(out)
	expect.Contains(t, out, "0.2.0 (previous-minor)", "0.3.0 (latest)", "1 passed, 0 failed")
	expect.Contains(t, c.run(t, "cat", "junit.xml"), `name="latest: checks: the webhook refuses a large widget"`, `failures="0" skipped="0"`)
	left := c.kubectl(t, "get", "namespaces,crds,clusterroles,validatingwebhookconfigurations", "-o", "name")
	if strings.Contains(left, "widget-operator") || strings.Contains(left, "namespace/widgets") {
		t.Errorf("the path left objects behind:\n%s", left)
	}
}

func TestUpgradeExampleByHelmInItsOwnCluster(t *testing.T) {
	full(t)
	expect.Programs(t, "make")
	expect.Programs(t, "helm")
	r, prefix := newRig(t), unique()
	r.copyUpgradeExample(t, ".", ".")
	r.kreg(t, "up", "--offline")
	out := r.run(t, "make", "test", "FLAGS=--cluster-prefix "+prefix)
	t.Log(out)
	expect.Contains(t, out, "0.1.0 (previous-minor)", "0.2.0 (latest)", "1 passed, 0 failed")
	if clusters := r.withKindProvider().run(t, "kind", "get", "clusters"); strings.Contains(clusters, prefix+"-") {
		t.Errorf("the path's cluster is among: %s", clusters)
	}
}

func TestUpgradeOfALockedPlanOfflineKeepsItsFailure(t *testing.T) {
	full(t)
	r, image := newRig(t), workload(t, "locked")
	upstream := r.startUpstream(t, mockregistry.Options{})
	upstream.put(t, "t/locked:1", image)
	r.write(t, "kreg.lock", "version: 1\nimages: ['quay.io/t/locked:1@"+digestOf(t, image)+"']\n")
	r.kreg(t, "up", "--upstream", "quay.io="+upstream.url)
	r.kreg(t, "pull")
	r.kreg(t, "up", "--offline")
	upstream.stop(t)

	job := "{apiVersion: batch/v1, kind: Job, metadata: {name: locked}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: 'quay.io/t/locked:1'}]}}}}"
	deployment := "{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {serviceAccountName: %[1]s, containers: [{name: c, image: 'quay.io/t/unlocked:1'}]}}}}"
	r.write(t, "job.yaml", job)
	r.write(t, "unlocked.yaml", fmt.Sprintf(deployment, "default"))
	r.write(t, "no-account.yaml", fmt.Sprintf(deployment, "nobody"))
	r.write(t, "kind.yaml", "{kind: Cluster, apiVersion: kind.x-k8s.io/v1alpha4, nodes: [{role: control-plane, labels: {from: plan}}]}")
	r.write(t, "kreg-upgrade.yaml", `
cluster: {config: kind.yaml}
setup: [{name: the config was used, run: "kubectl get nodes -l from=plan -o name | grep control-plane"}]
releases: [{name: old, manifests: job.yaml}, {name: new, manifests: unlocked.yaml}]
`)
	got := r.try(t, "upgrade", "test", "--keep", "--cluster-prefix", unique(), "-o", "json")
	t.Log(got.stderr)
	path := decode[outcome.Report](t, got.stdout).Paths[0]
	kept := &kindCluster{r.with("KUBECONFIG=" + filepath.Join(r.dir, path.Artifacts, "kubeconfig")), strings.TrimPrefix(path.Kept, "kind-")}
	if path.Kept == "" {
		t.Fatalf("no cluster was kept: %+v", path.Failure())
	}
	t.Cleanup(func() { r.quietly(suite.kreg, "cluster", "delete", "--name", kept.name) })
	failsAt(t, path, outcome.Ready, "gave up on", "cannot pull quay.io/t/unlocked:1: kreg refused it")
	expect.Contains(t, kept.kubectl(t, "logs", "job/locked"), "locked")

	failsAt(t, kept.upgradeTest(t, "--from", "job.yaml", "--to", "no-account.yaml")[0], outcome.Ready,
		"gave up on", `serviceaccount "nobody" not found`, "event FailedCreate")
}

// The faults run all at once, whatever -parallel says, since they mostly wait: the
// crash takes a minute of the kubelet's back-off.
func TestUpgradeFaults(t *testing.T) {
	cluster := shared(t)
	var all sync.WaitGroup
	defer all.Wait()
	start := func(name string, test func(*testing.T, *kindCluster)) {
		all.Go(func() {
			t.Run(name, func(t *testing.T) { test(t, &kindCluster{cluster.in(t.TempDir()), cluster.name}) })
		})
	}
	start("stale CRDs", namesWhatHelmLeavesStale)
	for _, tc := range []struct {
		flag   string
		step   outcome.StepName
		causes []string
	}{
		{"--never-ready=0.2.0", outcome.Ready, []string{"timed out", "readiness probe", "event Unhealthy", "0.2.0 was made with --never-ready"}},
		{"--crash=0.2.0", outcome.Ready, []string{"gave up on Deployment", "condition Ready=False", "keeps crashing: exit code 1", "0.2.0 was made with --crash"}},
		{"--break-crd=0.2.0", outcome.CRDCheck, []string{"spec.size", "/sample"}},
		{"--break-crd=0.2.0=drop-version", outcome.CRDCheck, []string{"v1", "stored"}},
		{"--change-selector=0.2.0", outcome.Upgrade, []string{"the selector of Deployment", "immutable"}},
	} {
		start(tc.flag, func(t *testing.T, c *kindCluster) {
			args := []string{"--from", "bundles/0.1.0", "--to", "bundles/0.2.0", "--samples", "samples.yaml"}
			if strings.HasPrefix(tc.flag, "--never-ready") {
				full(t)
				args = append(args, "--timeout", "80s")
			}
			name := unique()
			c.kreg(t, "fake-operator", "create", "--name", name, "--output-dir", "bundles", tc.flag)
			c.copyUpgradeExample(t, "samples.yaml", "samples.yaml", "widget-operator", name)
			path := c.upgradeTest(t, args...)[0]
			failsAt(t, path, tc.step, tc.causes...)
			expect.Contains(t, c.run(t, "sh", "-c", `cd "$0" && cat cause.txt events.txt objects.yaml logs/*`, path.Artifacts),
				tc.causes[0], "ScalingReplicaSet", "kind: Widget", "version 0.1.0 is watching")
		})
	}
}

func namesWhatHelmLeavesStale(t *testing.T, c *kindCluster) {
	expect.Programs(t, "helm")
	name := unique()
	c.kreg(t, "fake-operator", "create", "--name", name, "--versions", "0.3.0")
	rename := []string{"widget-operator", name, "localhost:5001", c.host}
	c.copyUpgradeExample(t, "chart", "old", rename...)
	c.copyUpgradeExample(t, "chart", "new", append(rename, "size: {type: integer}", "size: {type: integer}\n                colour: {type: string}")...)
	c.copyUpgradeExample(t, "chart/crds/widgets.yaml", "new/crds/gadgets.yaml", append(rename, "widgets", "gadgets", "Widget", "Gadget")...)
	c.write(t, "kreg-upgrade.yaml", `
releases:
  - {name: old, helm: old}
  - {name: new, helm: new}
  - {name: new with its CRDs, helm: new, applyCRDs: true, checks: [{name: left alone, notRestarted: Deployment/`+name+`}]}
paths: [[old, new], [old, new with its CRDs]]
`)
	paths := c.upgradeTest(t)
	failsAt(t, paths[0], outcome.StaleCRDs, "widgets."+name+".example.com is stale: it lacks v1 spec.colour", "gadgets."+name+".example.com is missing")
	passes(t, paths[1])
}

// The operator passes its readiness probe, and some seconds later fails a liveness probe.
func TestUpgradeFailsOnALateRestart(t *testing.T) {
	full(t)
	c, name := shared(t), unique()
	c.kreg(t, "fake-operator", "create", "--name", name, "--output-dir", ".")
	c.write(t, "late/all.yaml", c.kreg(t, "bundle", "convert", "./0.2.0", "--namespace", name))
	c.write(t, "late/kustomization.yaml", `
resources: [all.yaml]
patches:
  - target: {kind: Deployment}
    patch: "- {op: add, path: /spec/template/spec/containers/0/livenessProbe, value: {tcpSocket: {port: 1}, initialDelaySeconds: 10, periodSeconds: 1, failureThreshold: 1}}"
`)
	path := c.upgradeTest(t, "--from", "./0.1.0", "--to", "late", "--namespace", name, "--settle", "1m")[0]
	failsAt(t, path, outcome.Steady, "restarted after the release was ready", "version 0.2.0 is watching")
}

func TestUpgradeStopsEarlyOnRefusedPods(t *testing.T) {
	full(t)
	cluster := shared(t)
	const template = "template: {metadata: {labels: {a: b}}, spec: {serviceAccountName: nobody, %s containers: [{name: c, image: never-pulled.invalid/c}]}}"
	for kind, fields := range map[string]string{
		"StatefulSet": "apiVersion: apps/v1, spec: {selector: {matchLabels: {a: b}}, " + fmt.Sprintf(template, "") + "}",
		"DaemonSet":   "apiVersion: apps/v1, spec: {selector: {matchLabels: {a: b}}, " + fmt.Sprintf(template, "") + "}",
		"Job":         "apiVersion: batch/v1, spec: {" + fmt.Sprintf(template, "restartPolicy: Never,") + "}",
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			c := &kindCluster{cluster.in(t.TempDir()), cluster.name}
			c.write(t, "old.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}")
			c.write(t, "new.yaml", "{kind: "+kind+", metadata: {name: w}, "+fields+"}")
			failsAt(t, c.upgradeTest(t, "--from", "old.yaml", "--to", "new.yaml", "--timeout", "1m")[0], outcome.Ready, "gave up on "+kind, `serviceaccount "nobody" not found`)
		})
	}
}

// The first path ends with a sample that has a finalizer, under a CRD whose
// conversion Service is gone.
func TestUpgradePathStartsCleanAfterAWreck(t *testing.T) {
	full(t)
	c, name := shared(t), unique()
	c.kreg(t, "fake-operator", "create", "--name", name, "--webhooks", "all", "--finalizer", "--output-dir", ".")
	c.copyUpgradeExample(t, "samples.yaml", "samples.yaml", "widget-operator", name)
	c.write(t, "kreg-upgrade.yaml", `
releases:
  - {name: old, bundle: ./0.1.0}
  - {name: wreck, bundle: ./0.2.0, before: ["kubectl delete service,deployment --all; exit 3"]}
  - {name: dev, bundle: ./0.2.0}
paths: [[old, wreck], [old, dev]]
samples: [samples.yaml]
checks: [{name: held, object: Widget/sample, field: metadata.finalizers}]
`)
	paths := c.upgradeTest(t)
	failsAt(t, paths[0], outcome.Before, "exit status 3")
	passes(t, paths[1])
}

// The fake operator's image stands in for the real one; the rest is as published.
func TestUpgradeOfCertUtilsFailsOnItsSelector(t *testing.T) {
	full(t)
	published := must(filepath.Abs(corpus.Glob(t, "cert-utils-operator")[0]))(t)
	c, name := shared(t), unique()
	c.kreg(t, "fake-operator", "create", "--name", name)
	for _, version := range []string{"1.0.5", "1.0.6"} {
		c.write(t, version+"/all.yaml", c.kreg(t, "bundle", "convert", filepath.Join(published, version), "--namespace", name, "--omit-custom-kinds"))
		c.write(t, version+"/kustomization.yaml", fmt.Sprintf(`
resources: [all.yaml]
images: [{name: quay.io/redhat-cop/cert-utils-operator, newName: "%s/%s", newTag: v0.1.0}]
patches:
  - patch: "{apiVersion: apps/v1, kind: Deployment, metadata: {name: cert-utils-operator-controller-manager, namespace: %[2]s}, spec: {template: {spec: {containers: [{name: manager, command: null, args: null}]}}}}"
`, c.host, name))
	}
	failsAt(t, c.upgradeTest(t, "--from", "1.0.5", "--to", "1.0.6")[0], outcome.Upgrade,
		"the selector of Deployment "+name+"/cert-utils-operator-controller-manager changed from control-plane=controller-manager")
}

//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/testing/corpus"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/operator/bundle"
)

func TestAPIServerAcceptsPublishedBundles(t *testing.T) {
	bundles := corpus.Bundles(t)
	c, namespace := shared(t), unique()
	// A dry run creates no namespace for the objects that follow it.
	for _, name := range []string{namespace, namespace + "-a", namespace + "-b"} {
		c.kubectl(t, "create", "namespace", name)
		t.Cleanup(func() { c.kubectl(t, "delete", "namespace", name, "--wait=false") })
	}
	// Modes share most objects, the large CRDs among them, so each is sent once.
	sent := map[string]bool{}
	for name, dir := range bundles {
		dir = must(filepath.Abs(dir))(t)
		for mode, targets := range corpus.Modes(must(bundle.FromFS(os.DirFS(dir)))(t).CSV, namespace) {
			manifests := c.kreg(t, "bundle", "convert", dir, "-n", namespace, "--target-namespace", strings.Join(targets, ","),
				"--omit-custom-kinds", "--cert-dir", "certs")
			var fresh []string
			for object := range strings.SplitSeq(strings.TrimPrefix(manifests, "---\n"), "\n---\n") {
				if !sent[object] {
					sent[object], fresh = true, append(fresh, object)
				}
			}
			c.write(t, filepath.Join("converted", name+"-"+string(mode)+".yaml"), strings.Join(fresh, "\n---\n")+"\n")
		}
	}
	accepted := c.kubectl(t, "apply", "--server-side", "--dry-run=server", "-f", "converted")
	if got := strings.Count(accepted, "(server dry run)"); got != len(sent) {
		t.Errorf("%d of %d objects were accepted:\n%s", got, len(sent), accepted)
	}
	t.Logf("%d objects from %d conversions", len(sent), len(must(os.ReadDir(filepath.Join(c.dir, "converted")))(t)))
}

func TestConvertedOperatorServesWebhooks(t *testing.T) {
	c, name := shared(t), unique()
	group, selector := name+".example.com", bundle.PackageLabel+"="+name+","+bundle.NamespaceLabel+"="+name
	c.kreg(t, "fake-operator", "create", "--name", name, "--webhooks", "all", "--output-dir", "bundles")
	image := c.kreg(t, "bundle", "build", "bundles/0.1.0", "--tag", c.host+"/"+name+"-rebuilt:1")

	// create needs the admission webhooks and, since v1 is stored, the conversion.
	create := func(widget, size string) result {
		return c.input(`{"apiVersion": "`+group+`/v2", "kind": "Widget", "metadata": {"name": "`+widget+`"}, "spec": {"text": "hello", "size": `+size+`}}`).
			attempt(t, "kubectl", "--context", c.context(), "-n", name, "create", "-f", "-")
	}
	serves := func(widget, version string) {
		t.Helper()
		c.kubectl(t, "-n", name, "rollout", "status", "deployment", "-l", selector, "--timeout=4m")
		eventually(t, func() error {
			c.attempt(t, "kubectl", "--context", c.context(), "-n", name, "delete", "widgets.v1."+group, widget)
			if got := create(widget, "1"); got.code != 0 {
				return errors.New(got.stderr)
			}
			got := c.attempt(t, "kubectl", "--context", c.context(), "-n", name, "get", "widgets.v1."+group, widget,
				"-o", "jsonpath={.spec.message} {.metadata.annotations}")
			if !strings.HasPrefix(got.stdout, "hello ") || !strings.Contains(got.stdout, `/admitted-by":"`+version) {
				return errors.New("not converted, or not mutated by " + version + ": " + got.stdout + got.stderr)
			}
			if got := create("large", "101"); !strings.Contains(got.stderr, "may be at most 100") {
				return errors.New("not refused by the webhook: " + got.stdout + got.stderr)
			}
			return nil
		})
	}
	caBundle := func() string { return c.kubectl(t, "get", "crd", "widgets."+group, "-o", "jsonpath={..caBundle}") }

	t.Cleanup(func() {
		c.kubectl(t, "delete", "crds,validatingwebhookconfigurations,mutatingwebhookconfigurations", "-l", selector)
		c.kubectl(t, "delete", "namespaces,clusterroles,clusterrolebindings,rolebindings", "-A", "-l", selector, "--wait=false")
	})
	c.apply(t, c.kreg(t, "bundle", "convert", image, "-n", name, "--cert-dir", ".certs"))
	serves("first", "0.1.0")
	ca := caBundle()

	c.kreg(t, "bundle", "apply", "bundles/0.2.0", "-n", name, "--cert-dir", ".certs")
	serves("second", "0.2.0")
	if after := caBundle(); ca == "" || after != ca {
		t.Errorf("the CA was %q, and the upgrade made it %q", ca, after)
	}
}

func TestBundleApplyLeavesOnlyTheNewVersion(t *testing.T) {
	c, name := shared(t), unique()
	selector := bundle.PackageLabel + "=" + name
	c.kreg(t, "fake-operator", "create", "--name", name, "--versions", "0.1.0", "--webhooks", "validating,mutating", "--output-dir", ".")
	c.kreg(t, "fake-operator", "create", "--name", name, "--versions", "0.2.0", "--output-dir", ".")
	t.Cleanup(func() { c.kubectl(t, "delete", "-k", "out", "--wait=false", "--ignore-not-found") })
	first := c.write(t, "first.yaml", c.kreg(t, "bundle", "convert", "./0.1.0", "-n", name, "--target-namespace", name+"-a"))
	// An apply removes only the fields of its own manager, such as the volumes of a dropped webhook.
	c.kubectl(t, "apply", "--server-side", "--field-manager=kreg", "-f", first)
	// The fake operator serves no API, so this stands for one that 0.1.0 had.
	c.apply(t, fmt.Sprintf(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.%[1]s.test, labels: {%[2]s: %[1]s, %[3]s: %[1]s}},
spec: {group: %[1]s.test, version: v1, groupPriorityMinimum: 1, versionPriority: 1}}`, name, bundle.PackageLabel, bundle.NamespaceLabel))

	next := []string{"./0.2.0", "-n", name, "--target-namespace", name + "-a"}
	c.kreg(t, slices.Concat([]string{"bundle", "convert", "--output-dir", "out"}, next)...)
	expect.Contains(t, c.kreg(t, slices.Concat([]string{"bundle", "apply"}, next)...), "deleted APIService v1."+name+".test")
	names := func(args ...string) []string {
		return slices.Sorted(slices.Values(strings.Fields(c.kubectl(t, append(args, "-o", "jsonpath={range .items[*]}{.kind}/{.metadata.namespace}/{.metadata.name} {end}")...))))
	}
	const kinds = "namespaces,crds,deployments,services,serviceaccounts,secrets,roles,rolebindings,clusterroles,clusterrolebindings," +
		"validatingwebhookconfigurations,mutatingwebhookconfigurations,apiservices"
	expect.Equal(t, "the objects", names("get", kinds, "-A", "-l", selector), names("get", "-k", "out"))
}

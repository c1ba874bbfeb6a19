//go:build e2e

package e2e

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

// actionFile is the part of action.yml that running it needs.
type actionFile struct {
	Inputs map[string]struct{ Default string }
	Runs   struct {
		Steps []struct {
			Name, ID, If, Run, Uses string
			Env, With               map[string]string
		}
	}
}

// runner plays GitHub's runner for one job: it evaluates the few kinds of
// expression that action.yml has, and keeps the Actions cache in a folder.
type runner struct {
	*rig
	cache, temp string
	// values are the inputs and step outputs of the last use of the action.
	values map[string]string
}

// use runs the action, and returns the result of the step that failed, if any.
func (r *runner) use(t *testing.T, inputs map[string]string) result {
	t.Helper()
	var action actionFile
	if err := yaml.Unmarshal(must(os.ReadFile(repoPath(t, "action.yml")))(t), &action); err != nil {
		t.Fatal(err)
	}
	r.values = map[string]string{}
	for name, input := range action.Inputs {
		r.values["inputs."+name] = input.Default
	}
	for name, value := range inputs {
		r.values["inputs."+name] = value
	}
	for _, step := range action.Runs.Steps {
		if !r.holds(t, step.If) {
			continue
		}
		if step.Uses != "" {
			r.useCache(t, step.Uses, r.expand(step.With["key"]), r.expand(step.With["path"]))
			continue
		}
		outputs := filepath.Join(t.TempDir(), "outputs")
		shell := r.with("GITHUB_ACTION_PATH="+repoPath(t), "GITHUB_OUTPUT="+outputs, "GITHUB_STEP_SUMMARY="+r.summary(),
			"RUNNER_TEMP="+r.temp, "RUNNER_OS=Linux", "RUNNER_ARCH=X64")
		for name, value := range step.Env {
			shell = shell.with(name + "=" + r.expand(value))
		}
		if got := shell.attempt(t, "bash", "-eo", "pipefail", "-c", step.Run); got.code != 0 {
			return got
		}
		written, _ := os.ReadFile(outputs)
		for line := range strings.Lines(string(written)) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
			r.values["steps."+step.ID+".outputs."+name] = value
		}
	}
	return result{}
}

func (r *runner) summary() string { return filepath.Join(r.temp, "summary.md") }

func (r *runner) expand(text string) string {
	return regexp.MustCompile(`\$\{\{ \S+ \}\}`).ReplaceAllStringFunc(text, func(e string) string { return r.values[strings.Trim(e, "${} ")] })
}

func (r *runner) holds(t *testing.T, condition string) bool {
	t.Helper()
	for term := range strings.SplitSeq(condition, " && ") {
		parts := regexp.MustCompile(`^(\S+) ([=!])= '(.*)'$`).FindStringSubmatch(term)
		if parts == nil && term != "" {
			t.Fatalf("the test cannot evaluate %q", condition)
		}
		if parts != nil && (r.values[parts[1]] == parts[3]) != (parts[2] == "=") {
			return false
		}
	}
	return true
}

func (r *runner) useCache(t *testing.T, uses, key, path string) {
	t.Helper()
	entry := filepath.Join(r.cache, key)
	if strings.HasPrefix(uses, "actions/cache/save@") {
		r.run(t, "cp", path, entry)
	} else if r.attempt(t, "cp", entry, path).code == 0 {
		r.values["steps.restore.outputs.cache-hit"] = "true"
	}
}

// lockedProject returns the files of a project whose lock has quay.io/t/locked:1.
func lockedProject(t *testing.T, quay *mockUpstream) map[string]string {
	t.Helper()
	image := workload(t, "locked")
	quay.put(t, "t/locked:1", image)
	return map[string]string{
		"kreg.yaml": "version: 1\nupstreams:\n  quay.io: " + quay.url + "\n",
		"kreg.lock": "version: 1\nimages:\n  - quay.io/t/locked:1@" + digestOf(t, image) + "\n",
	}
}

func TestAction(t *testing.T) {
	quay := newRig(t).startUpstream(t, mockregistry.Options{})
	files, cache := lockedProject(t, quay), t.TempDir()
	const project = "e2e tests; $(false)"
	job := func(inputs map[string]string) *runner {
		r := &runner{rig: newRig(t), cache: cache, temp: t.TempDir()}
		for name, text := range files {
			r.write(t, filepath.Join(project, name), text)
		}
		maps.Copy(inputs, map[string]string{"version": "installed", "project": project, "offline": "true"})
		if name := inputs["cluster"]; name != "" {
			t.Cleanup((&kindCluster{rig: r.rig, name: name}).discard)
		}
		if got := r.use(t, inputs); got.code != 0 {
			t.Fatalf("%+v", got)
		}
		expect.Contains(t, r.values["steps.fill.outputs.registry"], r.host)
		return r
	}

	report := map[string]string{"command": "report", "project": project, "check": "true"}
	first := job(map[string]string{})
	if first.values["steps.fill.outputs.exported"] != "true" {
		t.Fatal("the first job cached nothing")
	}
	if got := first.use(t, report); got.code != 0 {
		t.Errorf("filling the registry counted against the tests: %+v", got)
	}
	quay.stop(t)

	// The second job has only the cache to get the image from.
	inputs := map[string]string{
		"run":   "echo \"it's\" >ran\n" + suite.testprog + " fetch https://quay.io/v2/ quay.io/t/locked:1 >>ran",
		"check": "true",
	}
	if os.Getenv("KREG_E2E_FULL") != "" {
		inputs["cluster"] = unique()
	}
	second := job(inputs)
	if second.values["steps.fill.outputs.exported"] != "" {
		t.Error("the second job saved the cache again")
	}
	expect.Contains(t, second.run(t, "cat", "ran"), "it's\n", "schemaVersion")
	expect.Contains(t, second.run(t, "cat", second.summary()), "quay.io/t/locked:1")
	if name := inputs["cluster"]; name != "" {
		c := &kindCluster{rig: second.rig, name: name}
		c.awaitReady(t)
		c.says(t, pod{image: "quay.io/t/locked:1"}, "locked")
	}
	fetch := func(tag string) string {
		return second.run(t, suite.testprog, "get", "http://"+second.host+"/v2/quay.io/t/locked/manifests/"+tag)
	}
	expect.Contains(t, fetch("1"), "200 OK")
	if got := second.use(t, report); got.code != 0 {
		t.Errorf("the report of a hermetic run failed: %+v", got)
	}
	expect.Contains(t, fetch("2"), "404")
	if got := second.use(t, report); got.code != 1 {
		t.Errorf("the report of a refused pull gave %+v", got)
	}
	expect.Contains(t, string(must(os.ReadFile(second.summary()))(t)), "### Images", "quay.io/t/locked:1", "quay.io/t/locked:2")

	// A command that fails gives the step its exit code, and still gets its report.
	second.run(t, "rm", second.summary())
	failing := map[string]string{"version": "installed", "project": project, "run": "(exit 7) | cat\ntrue"}
	if got := second.use(t, failing); got.code != 7 {
		t.Errorf("a command that exits with 7 gave %+v", got)
	}
	expect.Contains(t, second.run(t, "cat", second.summary()), "### Images")
}

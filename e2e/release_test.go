//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

const releaseTag = "v0.999.0"

// taggedClone returns a rig in a clone of the repository, whose head is a release.
func taggedClone(t *testing.T) *rig {
	t.Helper()
	full(t)
	expect.Programs(t, "git")
	r := newRig(t)
	r.run(t, "git", "clone", "--no-tags", "--no-local", repoPath(t), ".")
	r.run(t, "git", "tag", releaseTag)
	return r
}

// doesMainJob has a kreg, far from any checkout, run a pushed and an upstream image in a new cluster.
func doesMainJob(t *testing.T, kreg string) {
	t.Helper()
	r := newRig(t)
	expect.Contains(t, r.run(t, kreg, "version"), "kreg "+releaseTag+" ")
	quay := r.startUpstream(t, mockregistry.Options{})
	quay.put(t, "t/app:1", workload(t, "from quay"))
	r.run(t, kreg, "up", "--upstream", "quay.io="+quay.url)
	c := r.reserveCluster(t.Cleanup)
	r.run(t, kreg, "cluster", "create", "--name", c.name)
	c.awaitReady(t)
	push(t, r.host+"/app:1", workload(t, "pushed"))
	c.says(t, pod{image: r.host + "/app:1"}, "pushed")
	c.says(t, pod{image: "quay.io/t/app:1"}, "from quay")
	expect.Contains(t, r.run(t, kreg, "status"), releaseTag)
}

// installByAction runs the action's installer from clone, and returns the folder that it adds to PATH.
func installByAction(t *testing.T, clone *rig, inputs ...string) string {
	t.Helper()
	temp := t.TempDir()
	pathFile := filepath.Join(temp, "path")
	arch := map[string]string{"amd64": "X64", "arm64": "ARM64"}[runtime.GOARCH]
	clone.with("GITHUB_ACTION_PATH="+clone.dir, "GITHUB_PATH="+pathFile, "RUNNER_TEMP="+temp, "RUNNER_OS=Linux", "RUNNER_ARCH="+arch).
		with(inputs...).run(t, filepath.Join(clone.dir, "scripts/action/install.sh"))
	return strings.TrimSpace(string(must(os.ReadFile(pathFile))(t)))
}

func TestActionBuildsFromSource(t *testing.T) {
	clone := taggedClone(t)
	expect.Contains(t, clone.run(t, filepath.Join(installByAction(t, clone, "INPUT_VERSION="), "kreg"), "version"), runtime.GOOS+"/"+runtime.GOARCH)
}

func TestReleaseArchive(t *testing.T) {
	clone := taggedClone(t)
	expect.Programs(t, "goreleaser")
	if runtime.GOOS != "linux" {
		t.Skip("builds only the Linux archive")
	}
	// Each further target would compile everything once more.
	var config map[string]any
	if err := yaml.Unmarshal(must(os.ReadFile(filepath.Join(clone.dir, ".goreleaser.yaml")))(t), &config); err != nil {
		t.Fatal(err)
	}
	config["builds"], config["archives"] = config["builds"].([]any)[:1], config["archives"].([]any)[:1]
	config["builds"].([]any)[0].(map[string]any)["goarch"] = []string{runtime.GOARCH}
	native := clone.write(t, "../goreleaser.yaml", string(must(yaml.Marshal(config))(t)))
	clone.run(t, "git", "remote", "set-url", "origin", "https://github.com/kreg-dev/kreg")
	clone.run(t, "goreleaser", "release", "--skip=publish,announce", "--config", native)

	// The action's installer checks the archive's name and checksum.
	downloads := t.TempDir()
	clone.run(t, "mv", "dist", filepath.Join(downloads, releaseTag))
	unpacked := installByAction(t, clone, "INPUT_VERSION="+releaseTag, "INPUT_DOWNLOAD_URL=file://"+downloads)
	if err := os.RemoveAll(clone.dir); err != nil {
		t.Fatal(err)
	}
	must(os.Stat(filepath.Join(unpacked, "completions", "_kreg")))(t)

	kreg := filepath.Join(unpacked, "kreg")
	doesMainJob(t, kreg)
	push(t, startService(t, newRig(t), kreg, "scratch").host+"/app:1", workload(t, "pushed"))
}

func TestGoInstall(t *testing.T) {
	clone := taggedClone(t)
	r := newRig(t)
	const module = "github.com/kreg-dev/kreg"
	// A module cache of its own keeps the made-up version out of the user's. It
	// takes the other modules from the user's, with no network.
	modules := r.run(t, "go", "env", "GOMODCACHE")
	bin := t.TempDir()
	r.with(
		"GOBIN="+bin, "GOMODCACHE="+t.TempDir(), "GOFLAGS=-modcacherw -trimpath", "CGO_ENABLED=0",
		"GOPROXY=file://"+filepath.Join(modules, "cache", "download"), "GONOPROXY="+module, "GOSUMDB=off",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+clone.dir+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module,
		"GIT_ALLOW_PROTOCOL=file",
	).run(t, "go", "install", module+"@"+releaseTag)
	if err := os.RemoveAll(clone.dir); err != nil {
		t.Fatal(err)
	}
	doesMainJob(t, filepath.Join(bin, "kreg"))
}

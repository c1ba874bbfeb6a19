// Package scripts holds the tests of the GitHub Action that need no engine.
package scripts

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func need(t *testing.T, tool string) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("the action does not run on Windows")
	}
	expect.Programs(t, tool)
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	expect.OK(t, err)
	return string(data)
}

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	files, _ := filepath.Glob(pattern)
	if len(files) == 0 {
		t.Fatalf("no file matches %s", pattern)
	}
	return files
}

func TestShellcheck(t *testing.T) {
	need(t, "shellcheck")
	files := append(glob(t, "action/*.sh"), "../internal/cli/completions/kreg.bash")
	if out, err := exec.Command("shellcheck", files...).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

// TestActionlint points the examples at a local copy of the action, which makes
// actionlint check their inputs against it.
func TestActionlint(t *testing.T) {
	need(t, "actionlint")
	repo := t.TempDir()
	workflows := filepath.Join(repo, ".github", "workflows")
	expect.OK(t, errors.Join(os.MkdirAll(workflows, 0o755), os.Mkdir(filepath.Join(repo, ".git"), 0o755)))
	expect.OK(t, os.WriteFile(filepath.Join(repo, "action.yml"), []byte(read(t, "../action.yml")), 0o644))
	for _, example := range glob(t, "../examples/ci/github-*.yml") {
		text := strings.ReplaceAll(read(t, example), "kreg-dev/kreg@main", "./")
		expect.OK(t, os.WriteFile(filepath.Join(workflows, filepath.Base(example)), []byte(text), 0o644))
	}
	cmd := exec.Command("actionlint")
	cmd.Dir = repo
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestStepsOnlyCallScripts(t *testing.T) {
	call := regexp.MustCompile(`^'"\$GITHUB_ACTION_PATH/scripts/action/\w+\.sh"'$`)
	runs := regexp.MustCompile(`(?m)^[ -]+run: (.*)$`).FindAllStringSubmatch(read(t, "../action.yml"), -1)
	if len(runs) == 0 {
		t.Fatal("the action runs nothing")
	}
	for _, run := range runs {
		if !call.MatchString(run[1]) {
			t.Errorf("inputs must reach a script as variables, but a step runs %s", run[1])
		}
	}
}

// runScript runs one of the action's scripts, as if the action were used at ref.
// It returns what the script printed, and what it handed to the runner.
func runScript(t *testing.T, ref, name string, env ...string) (output, handed string, err error) {
	t.Helper()
	need(t, "bash")
	temp := t.TempDir()
	action, file := filepath.Join(temp, ref), filepath.Join(temp, "handed")
	root, err := filepath.Abs("..")
	expect.OK(t, errors.Join(err, os.Symlink(root, action), os.WriteFile(file, nil, 0o644)))
	cmd := exec.Command(filepath.Join(action, "scripts", "action", name))
	cmd.Env = append([]string{
		"PATH=" + os.Getenv("PATH"), "RUNNER_OS=Linux", "RUNNER_ARCH=ARM64", "RUNNER_TEMP=" + temp, "GITHUB_ACTION_PATH=" + action,
		"GITHUB_PATH=" + file, "GITHUB_ENV=" + file, "GITHUB_OUTPUT=" + file,
	}, env...)
	out, err := cmd.CombinedOutput()
	return string(out), read(t, file), err
}

func TestInstallFromARelease(t *testing.T) {
	need(t, "curl")
	const program = "#!/bin/sh\necho kreg from the archive\n"
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	expect.OK(t, files.WriteHeader(&tar.Header{Name: "kreg", Mode: 0o755, Size: int64(len(program))}))
	_, err := files.Write([]byte(program))
	expect.OK(t, errors.Join(err, files.Close(), zipped.Close()))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/v1.2.3/kreg_1.2.3_linux_arm64.tar.gz", "/v1.2.4/kreg_1.2.4_linux_arm64.tar.gz":
			_, _ = w.Write(archive.Bytes())
		case "/v1.2.3/checksums.txt", "/v1.2.4/checksums.txt":
			fmt.Fprintf(w, "%x  kreg_1.2.3_linux_arm64.tar.gz\n%064d  kreg_1.2.4_linux_arm64.tar.gz\n", sha256.Sum256(archive.Bytes()), 0)
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()

	for _, c := range []struct{ ref, version, want string }{
		{"main", "v1.2.3", "kreg from the archive"},
		{"main", "1.2.3", "kreg from the archive"},
		{"v1.2.3", "", "kreg from the archive"},
		{"main", "v1.2.4", "does not match its checksum"},
		{"main", "v9.0.0", "cannot download"},
		{"main", "latest", "write a release such as v1.2.3"},
	} {
		output, path, err := runScript(t, c.ref, "install.sh", "INPUT_VERSION="+c.version, "INPUT_DOWNLOAD_URL="+server.URL)
		installs := strings.HasPrefix(c.want, "kreg")
		if !strings.Contains(output, c.want) || installs != (err == nil) || installs != (path != "") {
			t.Errorf("%+v: %v, GITHUB_PATH %q:\n%s", c, err, path, output)
		}
	}
}

func TestInputs(t *testing.T) {
	valid := []string{"INPUT_COMMAND=setup", "INPUT_RUN=make test", "INPUT_PORT=5002", "INPUT_CACHE=true", "INPUT_OFFLINE=false", "INPUT_CHECK=false"}
	if output, env, err := runScript(t, "main", "inputs.sh", valid...); err != nil || env != "KREG_HOST_PORT=5002\n" {
		t.Errorf("%v, GITHUB_ENV %q:\n%s", err, env, output)
	}
	output, env, err := runScript(t, "main", "inputs.sh", append(valid, "INPUT_OFFLINE=yes", "INPUT_PORT=1\nA=b")...)
	if err == nil || env != "" || !strings.Contains(output, `"offline" is yes`) || !strings.Contains(output, `"port"`) {
		t.Errorf("%v, GITHUB_ENV %q:\n%s", err, env, output)
	}
	output, _, err = runScript(t, "main", "inputs.sh", append(valid, "INPUT_COMMAND=report")...)
	if err == nil || !strings.Contains(output, `no command beside "run"`) {
		t.Errorf("%v:\n%s", err, output)
	}
}

package build

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// shownLines is how much of a failed build's output its error holds.
const shownLines = 40

// runDocker builds text as the Dockerfile, and returns the image's name in the engine.
func (s *dockerfileSource) runDocker(ctx context.Context, text []byte) (string, error) {
	program, err := exec.LookPath("docker")
	if err != nil {
		if program, err = exec.LookPath("podman"); err != nil {
			return "", errors.New("a Dockerfile needs docker or podman on PATH; install one, or use binary or files, which need no engine")
		}
	}
	// The tag keeps the last build, and so the classic builder's cache, in the
	// engine. The lock keeps another kreg from moving it until it has been read.
	id := hashOf([]byte(s.Project.Dir + "\n" + s.name))[len("sha256:"):][:16]
	tag := fmt.Sprintf("localhost/kreg-build-%d:%s", s.Client.Home().Port, id)
	lock := flock.New(filepath.Join(os.TempDir(), fmt.Sprintf("kreg-build-%d-%s.lock", os.Getuid(), id)))
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return "", err
	}
	s.cleanups = append(s.cleanups, lock.Close)

	dir, err := os.MkdirTemp("", "kreg-build-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "Dockerfile")
	if err := os.WriteFile(file, text, 0o600); err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, program, s.arguments(file, tag)...)
	cmd.Env = append(os.Environ(), "BUILDX_NO_DEFAULT_ATTESTATIONS=1", "BUILDKIT_PROGRESS=plain")
	if s.ownIgnore != "" {
		patterns, err := os.ReadFile(s.ownIgnore)
		if err == nil {
			err = os.WriteFile(file+".dockerignore", patterns, 0o600)
		}
		if err != nil {
			return "", err
		}
		cmd.Env = append(cmd.Env, "DOCKER_BUILDKIT=1") // The classic builder would not read it.
	}
	output := &buildLog{each: func(line string) { s.Log.Debugf("%s: %s", s.name, line) }}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = output, output, time.Second
	if err := cmd.Run(); ctx.Err() != nil {
		return "", ctx.Err()
	} else if err != nil {
		return "", fmt.Errorf("%s build of %s failed (%w); its last lines follow, and --verbose shows all:\n%s", filepath.Base(program), s.file, err, output)
	}
	return tag, nil
}

func (s *dockerfileSource) arguments(file, tag string) []string {
	args := []string{"build", "--file=" + file, "--tag=" + tag}
	for _, name := range slices.Sorted(maps.Keys(s.image.Args)) {
		args = append(args, "--build-arg="+name+"="+s.image.Args[name])
	}
	for _, name := range slices.Sorted(maps.Keys(s.image.Labels)) {
		args = append(args, "--label="+name+"="+s.image.Labels[name])
	}
	if s.image.Target != "" {
		args = append(args, "--target="+s.image.Target)
	}
	if s.image.Platform != "" {
		args = append(args, "--platform="+s.image.Platform)
	}
	return append(args, s.Project.Path(s.context))
}

// buildLog hands on each line of a build's output, and keeps the last ones.
type buildLog struct {
	each    func(line string)
	lines   []string
	partial string
}

func (l *buildLog) Write(p []byte) (int, error) {
	lines := strings.Split(l.partial+string(p), "\n")
	lines, l.partial = lines[:len(lines)-1], lines[len(lines)-1]
	for _, line := range lines {
		l.each(line)
	}
	l.lines = append(l.lines, lines...)
	l.lines = l.lines[max(len(l.lines)-shownLines, 0):]
	return len(p), nil
}

func (l *buildLog) String() string {
	return strings.TrimRight("  "+strings.Join(append(l.lines, l.partial), "\n  "), " \n")
}

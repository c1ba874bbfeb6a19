package retag

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

// gitTimeout bounds one run of git.
const gitTimeout = 2 * time.Minute

// errBranch is wrapped by errors that say that a branch is unknown.
var errBranch = errors.New("branch")

// gitRemote reads a branch with the user's git, and so with their logins.
type gitRemote struct {
	url, branch, dir string
}

func (g gitRemote) ref() string { return "refs/heads/" + g.branch }

func (g gitRemote) head(ctx context.Context) (string, error) {
	out, err := g.run(ctx, "ls-remote", "--", g.url, g.ref())
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(out) {
		if fields := strings.Fields(line); len(fields) == 2 && fields[1] == g.ref() && len(fields[0]) >= maxCommitLength {
			return fields[0], nil
		}
	}
	return "", fmt.Errorf("%s has no %w %s", withoutLogin(g.url), errBranch, g.branch)
}

// history lists the branch's newest commits, following first parents: the commits
// of a merged branch were never its head, so CI built no image of them.
func (g gitRemote) history(ctx context.Context, depth int) ([]string, error) {
	dir, err := os.MkdirTemp("", "kreg-git-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	var out string
	for _, args := range [][]string{
		{"init", "--quiet", "--bare", "--template="},
		{"fetch", "--quiet", "--no-tags", "--filter=tree:0", "--depth=" + strconv.Itoa(depth), "--", g.url, g.ref()},
		{"rev-list", "--first-parent", "--max-count=" + strconv.Itoa(depth), "FETCH_HEAD"},
	} {
		if out, err = g.run(ctx, append([]string{"--git-dir=" + dir}, args...)...); err != nil {
			return nil, err
		}
	}
	return strings.Fields(out), nil
}

func (g gitRemote) run(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = g.dir, &stderr, time.Second
	// In a git hook, these variables describe the user's own repository.
	cmd.Env = slices.DeleteFunc(append(os.Environ(), "GIT_TERMINAL_PROMPT=0"), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return name == "GIT_DIR" || name == "GIT_WORK_TREE" || name == "GIT_INDEX_FILE" || name == "GIT_OBJECT_DIRECTORY"
	})
	out, err := cmd.Output()
	shown := withoutLogin(g.url)
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return "", errors.New("following a branch needs git on PATH; install it")
	case ctx.Err() != nil:
		return "", fmt.Errorf("git got no answer from %s: %w", shown, ctx.Err())
	case err != nil:
		reason, _, _ := strings.Cut(strings.TrimSpace(strings.ReplaceAll(stderr.String(), g.url, shown)), "\n")
		return "", fmt.Errorf("git cannot read %s (%w): %s; check the URL and your access to it", shown, err, reason)
	}
	return string(out), nil
}

// withoutLogin returns a git URL that is safe to print and to put in kreg.lock.
func withoutLogin(gitURL string) string {
	u, err := url.Parse(gitURL)
	if err != nil || u.User == nil || !strings.HasPrefix(u.Scheme, "http") {
		return gitURL
	}
	u.User = nil
	return u.String()
}

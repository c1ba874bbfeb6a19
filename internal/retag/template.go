package retag

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/kreg-dev/kreg/internal/imageref"
)

// DefaultAlias makes a branch's image the newest patch of its release. A
// pre-release suffix would not do: semver ranges leave those out.
const DefaultAlias = "v{release}.999"

// The lengths that a commit may be cut to in a tag.
const (
	minCommitLength = 7
	maxCommitLength = 40
)

// nameFor returns the target with its tag, for the image of commit.
func (req Request) nameFor(commit string) (string, error) {
	if req.Target != imageref.WithoutTag(req.Target) {
		return req.Target, nil
	}
	tag, err := fill(cmp.Or(req.Git.Alias, DefaultAlias), req.Git, commit)
	return req.Target + ":" + tag, err
}

// fill makes a tag from a template. A bare {commit} is all of commit.
func fill(template string, git Git, commit string) (string, error) {
	var failure error
	tag := regexp.MustCompile(`\{[^{}]*\}`).ReplaceAllStringFunc(template, func(placeholder string) string {
		value, err := placeholderValue(strings.Trim(placeholder, "{}"), git, commit)
		failure = cmp.Or(failure, err)
		return value
	})
	if failure == nil && !regexp.MustCompile(`^\w[\w.-]{0,127}$`).MatchString(tag) {
		failure = fmt.Errorf("the template %q gives %q, which is not a tag; write one like sha-{commit:7} or %s", template, tag, DefaultAlias)
	}
	return tag, failure
}

func placeholderValue(name string, git Git, commit string) (string, error) {
	switch name {
	case "commit":
		return commit, nil
	case "branch":
		return regexp.MustCompile(`[^\w.-]`).ReplaceAllString(git.Ref, "-"), nil
	case "release", "major", "minor":
		major, minor, err := release(git)
		return map[string]string{"release": major + "." + minor, "major": major, "minor": minor}[name], err
	}
	if digits, ok := strings.CutPrefix(name, "commit:"); ok {
		length, err := strconv.Atoi(digits)
		if err != nil || length < minCommitLength || length > maxCommitLength {
			return "", fmt.Errorf("the length in {%s} must be from %d to %d", name, minCommitLength, maxCommitLength)
		}
		return commit[:min(length, len(commit))], nil
	}
	return "", fmt.Errorf("a template has no {%s}; it has {commit}, {commit:N}, {branch}, {release}, {major} and {minor}", name)
}

func release(git Git) (major, minor string, err error) {
	if git.Release != "" {
		if match := regexp.MustCompile(`^v?(\d+)\.(\d+)$`).FindStringSubmatch(git.Release); match != nil {
			return match[1], match[2], nil
		}
		return "", "", fmt.Errorf("the release %q is not MAJOR.MINOR; write one like 0.32", git.Release)
	}
	if match := regexp.MustCompile(`(\d+)\.(\d+)`).FindStringSubmatch(git.Ref); match != nil {
		return match[1], match[2], nil
	}
	return "", "", fmt.Errorf("the branch %s has no version in its name; say which release it leads to, as in --release 0.32, or release: 0.32 in kreg.yaml", git.Ref)
}

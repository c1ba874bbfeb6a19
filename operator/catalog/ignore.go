package catalog

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/moby/patternmatcher"

	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
)

const ignoreFile = ".indexignore"

// catalogFiles lists the files that hold blobs: all but hidden ones, backups
// and those that an .indexignore excludes.
func catalogFiles(fsys fs.FS) ([]string, error) {
	var files, patterns []string
	matcher := &patternmatcher.PatternMatcher{}
	err := fs.WalkDir(fsys, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		hidden := name != "." && kubeyaml.Ignored(name)
		if !entry.IsDir() {
			ignored, err := matcher.MatchesOrParentMatches(name)
			if !ignored && !hidden {
				files = append(files, name)
			}
			return err
		}
		if hidden {
			return fs.SkipDir
		}
		rules := path.Join(name, ignoreFile)
		data, err := fs.ReadFile(fsys, rules)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		patterns = append(patterns, ignorePatterns(name, string(data))...)
		if matcher, err = patternmatcher.New(patterns); err != nil {
			return fmt.Errorf("%s: %w", rules, err)
		}
		return nil
	})
	return files, err
}

// ignorePatterns turns the .gitignore syntax of the file in dir into
// .dockerignore patterns, which are all relative to the root.
func ignorePatterns(dir, text string) []string {
	var patterns []string
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		line, negated := strings.CutPrefix(line, "!")
		line, dirOnly := strings.CutSuffix(line, "/")
		if !strings.Contains(line, "/") {
			line = "**/" + line
		}
		if dirOnly {
			line += "/*"
		}
		line = path.Join(dir, line)
		if negated {
			line = "!" + line
		}
		patterns = append(patterns, line)
	}
	return patterns
}

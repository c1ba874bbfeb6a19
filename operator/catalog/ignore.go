package catalog

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/moby/patternmatcher"

	"github.com/kreg-dev/kreg/internal/base/text"
	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
)

const ignoreFile = ".indexignore"

// catalogFiles lists the files that hold blobs: all but hidden ones, backups
// and those that an .indexignore excludes.
func catalogFiles(fsys fs.FS) ([]string, error) {
	var files []string
	rules := ignoreRules{matcher: &patternmatcher.PatternMatcher{}}
	err := fs.WalkDir(fsys, ".", func(name string, entry fs.DirEntry, err error) error {
		hidden := name != "." && kubeyaml.Ignored(name)
		switch {
		case err != nil:
			return err
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden:
			return nil
		case entry.IsDir():
			return rules.read(fsys, name)
		}
		excluded, err := rules.matcher.MatchesOrParentMatches(name)
		if err != nil {
			return err
		}
		if !excluded {
			files = append(files, name)
		}
		return nil
	})
	return files, err
}

// ignoreRules are those of the .indexignore files read so far.
type ignoreRules struct {
	patterns []string
	matcher  *patternmatcher.PatternMatcher
}

// read adds the rules in dir, which need not have any.
func (r *ignoreRules) read(fsys fs.FS, dir string) error {
	file := path.Join(dir, ignoreFile)
	data, err := fs.ReadFile(fsys, file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	r.patterns = append(r.patterns, ignorePatterns(dir, data)...)
	matcher, err := patternmatcher.New(r.patterns)
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	r.matcher = matcher
	return nil
}

// ignorePatterns turns the .gitignore syntax of the file in dir into
// .dockerignore patterns, which are all relative to the root.
func ignorePatterns(dir string, data []byte) []string {
	var patterns []string
	for line := range strings.Lines(string(text.Decode(data))) {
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

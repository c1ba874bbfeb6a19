package build

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"

	"github.com/kreg-dev/kreg/internal/layer"
)

// contextFiles lists what docker would send of dir, given its ignore file.
func contextFiles(dir, ignoreFile string) ([]layer.File, error) {
	ignore, err := readIgnoreFile(ignoreFile)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ignoreFile, err)
	}
	root, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, fmt.Errorf("context: %w", err)
	}
	var files []layer.File
	parents := map[string]patternmatcher.MatchInfo{}
	err = filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == root {
			return err
		}
		relative, err := filepath.Rel(root, name)
		if err != nil {
			return err
		}
		ignored, info, err := ignore.MatchesUsingParentResults(relative, parents[filepath.Dir(relative)])
		if entry.IsDir() {
			parents[relative] = info
		}
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", ignoreFile, err)
		case ignored && entry.IsDir() && !mayHoldException(ignore, relative):
			return filepath.SkipDir
		case ignored || entry.Type()&(fs.ModeSocket|fs.ModeNamedPipe|fs.ModeDevice) != 0:
			return nil
		}
		file, err := layer.FromDisk(name, filepath.ToSlash(relative), entry)
		files = append(files, file)
		return err
	})
	return files, err
}

func readIgnoreFile(name string) (*patternmatcher.PatternMatcher, error) {
	f, err := os.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return patternmatcher.New(nil)
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	patterns, err := ignorefile.ReadAll(f)
	if err != nil {
		return nil, err
	}
	return patternmatcher.New(patterns)
}

// mayHoldException reports whether a "!" line could match something in dir.
func mayHoldException(ignore *patternmatcher.PatternMatcher, dir string) bool {
	dir += string(filepath.Separator)
	return slices.ContainsFunc(ignore.Patterns(), func(p *patternmatcher.Pattern) bool {
		literal := p.String()
		wild := strings.IndexAny(literal, "*?[")
		if wild >= 0 {
			literal = literal[:wild]
		}
		return p.Exclusion() && (strings.HasPrefix(literal, dir) || wild >= 0 && strings.HasPrefix(dir, literal))
	})
}

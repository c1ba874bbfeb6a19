package plan

import (
	"errors"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kreg-dev/kreg/internal/base/yamlfile"
	"github.com/kreg-dev/kreg/internal/project"
)

// Read reads a plan, and reports all of its problems at once.
func Read(path string, env project.LookupEnv) (*Plan, error) {
	file, err := yamlfile.Open(path)
	if err != nil {
		return nil, err
	}
	if err := file.CheckVersion(formatVersion); err != nil {
		return nil, err
	}
	command := regexp.MustCompile(`\.(run|before|after)(\[\d+\])?$`)
	file.Expand = func(at, value string) (string, error) {
		// The shell reads a command's variables, so that their values stay text.
		if command.MatchString(at) {
			return value, nil
		}
		return project.Expand(value, func(name string) (string, bool) {
			if name == "version" {
				return Placeholder, true
			}
			return env(name)
		})
	}
	p := &Plan{Dir: filepath.Dir(path)}
	file.Decode(p)
	p.fillDefaults()
	validator{p, file.Problemf}.plan()
	problems, failed := errors.AsType[yamlfile.Problems](file.Err())
	if !failed {
		return p, nil
	}
	for i, problem := range problems {
		if strings.Contains(problem.Path, ".helm.set.") {
			problems[i].Message += "; set takes single values, and lists and maps go in a file under values"
		}
	}
	return nil, problems
}

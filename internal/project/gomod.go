package project

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/mod/modfile"

	"github.com/kreg-dev/kreg/internal/base/text"
)

// goModules is a go.mod that is read when it is first needed.
type goModules struct {
	file func() (*modfile.File, error)
}

// newGoModules reads path, or if that is empty the nearest go.mod at or above dir.
func newGoModules(dir, path string) *goModules {
	read := func() (*modfile.File, error) { return readGoMod(dir, path) }
	return &goModules{file: sync.OnceValues(read)}
}

func readGoMod(dir, path string) (*modfile.File, error) {
	if path == "" {
		root, ok := findUp(dir, "go.mod")
		if !ok {
			return nil, fmt.Errorf("there is no go.mod in or above %s; name one with goMod in %s", dir, ConfigFile)
		}
		path = filepath.Join(root, "go.mod")
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return modfile.Parse(path, text.Decode(data), nil)
}

// ModuleVersion returns the version of a module in the project's go.mod, such as
// "v1.50.0". A replace line that names a version wins, and "+incompatible",
// which no tag can hold, is left off.
func (p *Project) ModuleVersion(module string) (string, error) {
	file, err := p.modules.file()
	if err != nil {
		return "", err
	}
	for _, required := range file.Require {
		if required.Mod.Path != module {
			continue
		}
		version := required.Mod.Version
		for _, replace := range file.Replace {
			coversVersion := replace.Old.Version == "" || replace.Old.Version == required.Mod.Version
			if replace.Old.Path == module && coversVersion && replace.New.Version != "" {
				version = replace.New.Version
			}
		}
		return strings.TrimSuffix(version, "+incompatible"), nil
	}
	return "", fmt.Errorf("%s does not require %s; write the module's full path as it is there", file.Syntax.Name, module)
}

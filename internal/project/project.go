// Package project finds the project that a directory belongs to, and reads its
// kreg.yaml.
package project

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kreg-dev/kreg/internal/base/yamlfile"
)

// The files whose folder is a project.
const (
	ConfigFile = "kreg.yaml"
	LockFile   = "kreg.lock"
)

// Version is the newest version of kreg.yaml that this kreg reads.
const Version = 1

// Project is a folder and what its kreg.yaml says, with variables expanded.
type Project struct {
	// Dir is absolute. It is where kreg.lock is, or would be written.
	Dir string
	// Found reports whether Dir holds kreg.yaml or kreg.lock.
	Found bool
	Config
	// PublishToErr says why the variables of publishTo could not be expanded.
	PublishToErr error

	modules *goModules
}

// LookupEnv reads a variable, as os.LookupEnv does.
type LookupEnv func(name string) (string, bool)

// Find loads the nearest project at or above dir. If there is none, the result
// is an empty project in dir with Found unset.
func Find(dir string, env LookupEnv) (*Project, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if root, ok := findUp(dir, ConfigFile, LockFile, "kreg.yml"); ok {
		dir = root
	}
	return Load(dir, env)
}

// Load reads the project in dir itself, which may have no kreg.yaml. All that is
// wrong with the file is reported in one error, except that a variable which
// only images use is reported in their Err.
func Load(dir string, env LookupEnv) (*Project, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("project %s is not a directory; name the folder that holds %s", dir, ConfigFile)
	}
	p := &Project{Dir: dir, modules: newGoModules(dir, "")}
	file, err := yamlfile.Open(p.Path(ConfigFile))
	if errors.Is(err, fs.ErrNotExist) {
		if exists(p.Path("kreg.yml")) {
			return nil, fmt.Errorf("%s is not read under that name; rename it to %s", p.Path("kreg.yml"), ConfigFile)
		}
		p.Found = exists(p.LockPath())
		return p, nil
	}
	if err != nil {
		return nil, err
	}
	if err := file.CheckVersion(Version); err != nil {
		return nil, err
	}
	p.Found = true
	p.decode(file, env)
	p.validate(file)
	if err := file.Err(); err != nil {
		return nil, err
	}
	return p, nil
}

// Path makes a path written in kreg.yaml absolute.
func (p *Project) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(p.Dir, filepath.FromSlash(name))
}

// RequireConfig returns an error if the project has no kreg.yaml.
func (p *Project) RequireConfig() error {
	if !exists(p.Path(ConfigFile)) {
		return fmt.Errorf("there is no %s in %s", ConfigFile, p.Dir)
	}
	return nil
}

// LockPath is the path of the project's kreg.lock, which need not exist.
func (p *Project) LockPath() string { return p.Path(LockFile) }

// findUp returns the nearest folder at or above dir that holds one of names.
func findUp(dir string, names ...string) (string, bool) {
	for {
		for _, name := range names {
			if exists(filepath.Join(dir, name)) {
				return dir, true
			}
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return "", false
		}
		dir = parent
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

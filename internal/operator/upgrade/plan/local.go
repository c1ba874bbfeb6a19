package plan

import (
	"os"
	"path/filepath"
	"strings"
)

// IsLocal reports whether a location is a path, rather than an image, a URL or
// a chart in a repository. It is if it looks like one, or if it exists.
func (p *Plan) IsLocal(location string) bool {
	if strings.HasPrefix(location, ".") || filepath.IsAbs(location) {
		return true
	}
	return exists(p.Path(location)) || len(p.LocalVersions(location)) > 0
}

// LocalVersions returns each value of the placeholder for which a path exists.
func (p *Plan) LocalVersions(location string) []string {
	before, after, found := strings.Cut(location, Placeholder)
	if !found {
		return nil
	}
	dir, prefix := filepath.Split(before)
	suffix, _, _ := strings.Cut(filepath.ToSlash(after), "/")
	entries, _ := os.ReadDir(p.Path(dir)) // A directory that cannot be read has none.
	var versions []string
	for _, entry := range entries {
		version := strings.TrimSuffix(strings.TrimPrefix(entry.Name(), prefix), suffix)
		if exists(p.Path(strings.ReplaceAll(location, Placeholder, version))) {
			versions = append(versions, version)
		}
	}
	return versions
}

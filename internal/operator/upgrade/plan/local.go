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

// AtRevision splits a location that is written as REV:PATH or git:REV:PATH, and
// is no path. An image with a tag is written in the same way.
func (p *Plan) AtRevision(location string) (revision, path string, ok bool) {
	if p.IsLocal(location) || strings.Contains(location, "://") || strings.HasPrefix(location, "git::") {
		return "", "", false
	}
	revision, path, ok = strings.Cut(location, ":")
	if revision == "git" && strings.Contains(path, ":") {
		return strings.Cut(path, ":")
	}
	isRemote := strings.Contains(revision, "@") && !strings.Contains(revision, "@{") // git's USER@HOST:PATH
	return revision, path, ok && !isRemote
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

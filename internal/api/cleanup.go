package api

import "time"

// Removal asks for names to be removed. A name with a digest removes that
// manifest and its tags.
type Removal struct {
	Names []string `json:"names,omitempty"`
	// StandIns removes every stand-in as well.
	StandIns bool `json:"standIns,omitempty"`
	// IgnoreMissing skips the names that are not stored. Otherwise one of them
	// fails the request, and nothing is removed.
	IgnoreMissing bool `json:"ignoreMissing,omitempty"`
}

// Removed is a name that was removed.
type Removed struct {
	Name
	// Now is the pin or the cached image that the name gives instead, if any.
	Now *Name `json:"now,omitempty"`
}

// Prune asks for what no name refers to to be freed.
type Prune struct {
	DryRun bool `json:"dryRun,omitempty"`
	// OlderThan, in nanoseconds, also evicts the cached tags unused for so long.
	OlderThan time.Duration `json:"olderThan,omitempty"`
	// MaxSize also evicts the least recently used cached tags until the store fits.
	MaxSize int64 `json:"maxSize,omitempty"`
	// Forget names projects whose pins, settings, logins and record need no longer be kept.
	Forget []string `json:"forget,omitempty"`
}

// Pruned says what was freed, or would be.
type Pruned struct {
	DryRun     bool    `json:"dryRun"`
	Evicted    []Image `json:"evicted"`
	Manifests  int     `json:"manifests"`
	Blobs      int     `json:"blobs"`
	FreedBytes int64   `json:"freedBytes"`
	// Files are the evicted files, charts, modules and git packs.
	Files []Item `json:"files,omitempty"`
	// SparedBytes have no name yet, but belong to a push that may be in progress.
	SparedBytes    int64 `json:"sparedBytes"`
	RemainingBytes int64 `json:"remainingBytes"`
	// Projects are the folders whose pins were kept.
	Projects []string `json:"projects"`
}

package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/xrash/smetrics"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
)

// Miss is a name that was refused or failed, and has not been served since.
type Miss struct {
	// Name is as a pod or a command writes it.
	Name   string     `json:"name"`
	Source api.Source `json:"source"`
	Reason string     `json:"reason,omitempty"`
	// Hint names the likely mistake and its cure. It is empty if none is known.
	Hint string `json:"hint,omitempty"`

	// key is what Requested gives for its rows.
	key string
}

// Presence is what an engine knows of an image.
type Presence int

// The answers of an engine.
const (
	// NotBuilt is an image that the engine lacks, or has pulled.
	NotBuilt Presence = iota
	// Built is one that has never been in a registry.
	Built
	// MaybeBuilt is one in an engine that does not tell the two apart.
	MaybeBuilt
)

// Adviser finds the mistakes behind misses.
type Adviser struct {
	Home imageref.Home
	Lock *lockfile.File
	// InEngine looks up an image by the name that docker takes.
	InEngine func(ctx context.Context, name string) Presence
	// IsStored reports whether kreg has the image by now.
	IsStored func(ctx context.Context, ref imageref.Ref) bool
}

// mostHints bounds the questions to the engine, for a record that is full of misses.
const mostHints = 100

// Misses returns those among pulls, sorted by name.
func (a Adviser) Misses(ctx context.Context, pulls []api.Pull) []Miss {
	var misses []Miss
	for _, pull := range stillUnserved(pulls) {
		miss := Miss{Name: Requested(pull), Source: pull.Source, Reason: pull.Reason, key: Requested(pull)}
		ref, err := imageref.FromString(miss.key)
		isImage := pull.IsImage() && err == nil
		if isImage {
			miss.Name = a.Home.Format(ref)
		}
		switch {
		case len(misses) >= mostHints:
		case !isImage:
			miss.Hint = a.typoHint(miss.key)
		case a.IsStored(ctx, ref):
			continue
		default:
			miss.Hint = a.imageHint(ctx, ref, pull.Source)
		}
		misses = append(misses, miss)
	}
	return misses
}

// stillUnserved returns the last row of each name, if that was refused or failed.
func stillUnserved(pulls []api.Pull) []api.Pull {
	notFound := notFoundImages(pulls)
	last := map[string]api.Pull{}
	for _, pull := range pulls {
		name := Requested(pull)
		if !pull.IsImage() && notFound[name] {
			continue // The image's own row tells of it.
		}
		if !pull.Last.Before(last[name].Last) {
			last[name] = pull
		}
	}
	var unserved []api.Pull
	for _, pull := range last {
		if pull.Source == api.Refused || pull.Source == api.Failed {
			unserved = append(unserved, pull)
		}
	}
	slices.SortFunc(unserved, func(a, b api.Pull) int { return cmp.Compare(Requested(a), Requested(b)) })
	return unserved
}

func (a Adviser) imageHint(ctx context.Context, ref imageref.Ref, source api.Source) string {
	if _, pinned := a.Lock.Lookup(ref); pinned || ref.Tag == "" {
		return ""
	}
	if hint := a.engineHint(ctx, ref, source); hint != "" {
		return hint
	}
	if !imageref.IsUpstream(ref.Repository) {
		return "nothing has that name in kreg: push it, or store it with `kreg load` or `kreg build`"
	}
	return a.typoHint(lockfile.Key(ref))
}

// LoadHint returns the cure for an image that a pod is to run, if the engine
// has it and kreg does not. Otherwise it returns "".
func (a Adviser) LoadHint(ctx context.Context, name string, source api.Source) string {
	ref, err := a.Home.Parse(name)
	if err != nil || ref.Digest != "" {
		return ""
	}
	if _, pinned := a.Lock.Lookup(ref); pinned {
		return ""
	}
	hint := a.engineHint(ctx, ref, source)
	if hint == "" || a.IsStored(ctx, ref) {
		return ""
	}
	return hint
}

func (a Adviser) engineHint(ctx context.Context, ref imageref.Ref, source api.Source) string {
	for _, name := range a.engineNames(ref) {
		presence := a.InEngine(ctx, name)
		switch {
		case presence == NotBuilt:
		case presence == Built || !imageref.IsUpstream(ref.Repository):
			return fmt.Sprintf("the engine has it, but it was never loaded: run `kreg load %s`", name)
		case source == api.Refused:
			return fmt.Sprintf("the engine has it: if you built it, run `kreg load %s`, and if not, `kreg pull %[1]s`", name)
		default:
			return fmt.Sprintf("the engine has it: if you built it, run `kreg load %s`", name)
		}
	}
	return ""
}

// engineNames returns the names of the engine's images that `kreg load` would serve as ref.
func (a Adviser) engineNames(ref imageref.Ref) []string {
	name := a.Home.Format(ref)
	if !imageref.IsUpstream(ref.Repository) {
		return []string{name, ref.String()}
	}
	// podman finds what it has built only by the short name.
	short := strings.TrimPrefix(strings.TrimPrefix(name, "docker.io/library/"), "docker.io/")
	return []string{short}
}

// typoHint names a pin that differs from name in one character.
func (a Adviser) typoHint(name string) string {
	var locked []string
	for _, ref := range a.Lock.Refs() {
		locked = append(locked, lockfile.Key(ref))
	}
	for _, item := range a.Lock.SortedItems() {
		if item.Kind != api.KindMissing {
			locked = append(locked, item.Key())
		}
	}
	if slices.Contains(locked, name) {
		return ""
	}
	for _, pin := range locked {
		if differByOne(name, pin) {
			return fmt.Sprintf("did you mean %s, which kreg.lock has? If not, fetch it online and run `kreg lock`", pin)
		}
	}
	return ""
}

func differByOne(a, b string) bool {
	return max(len(a), len(b))-min(len(a), len(b)) <= 1 && smetrics.WagnerFischer(a, b, 1, 1, 1) == 1
}

// HintFor returns the hint for the name that [Requested] gives, or "".
func HintFor(misses []Miss, requested string) string {
	for _, miss := range misses {
		if miss.key == requested {
			return miss.Hint
		}
	}
	return ""
}

// Package git fetches from a git repository over smart HTTP, with no git
// program. It owns the bundle, which is how kreg stores what it fetched, and
// what a pin needs of a repository.
package git

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/kreg-dev/kreg/internal/upstream/git/pktline"
)

// Head is the ref that names a repository's default branch.
const Head = "HEAD"

// Others stands in a pin for all the branches and tags that have no pin of their
// own, where a command used too many to list. It has no commit.
const Others = "refs/*"

// maxRefs bounds a listing.
const maxRefs = 1_000_000

// Ref is a name and what it points to.
type Ref struct {
	// Name is the commit itself for one that was asked for by its ID.
	Name   string
	Commit string
	// Tag is the ID of an annotated tag's own object.
	Tag string
	// Target is the branch that HEAD names.
	Target string
}

// ID is the object that a client asks for to get the ref.
func (r Ref) ID() string {
	return cmp.Or(r.Tag, r.Commit)
}

// IsTag reports whether the ref is a tag, annotated or not.
func (r Ref) IsTag() bool {
	return strings.HasPrefix(r.Name, "refs/tags/")
}

// Cloned reports whether a plain clone takes the ref. It leaves out the likes
// of refs/pull/1/head.
func (r Ref) Cloned() bool {
	return r.Matches(clonePrefixes())
}

func clonePrefixes() []string {
	return []string{Head, "refs/heads/", "refs/tags/"}
}

// Matches reports whether the name starts with one of prefixes, or there are none.
func (r Ref) Matches(prefixes []string) bool {
	starts := func(prefix string) bool { return strings.HasPrefix(r.Name, prefix) }
	return len(prefixes) == 0 || slices.ContainsFunc(prefixes, starts)
}

// Overlay returns the named refs of both lists in git's order, with those of top
// in place of base's. HEAD follows its branch, unless top has HEAD too.
func Overlay(base, top []Ref) []Ref {
	byName := make(map[string]Ref, len(base))
	for _, ref := range base {
		byName[ref.Name] = ref
	}
	head := byName[Head]
	for _, ref := range top {
		if head.Target != "" && ref.Name == head.Target {
			head.Commit = ref.Commit
			byName[Head] = head
		}
	}
	for _, ref := range top {
		byName[ref.Name] = ref
	}
	maps.DeleteFunc(byName, func(_ string, ref Ref) bool { return ref.Name == Others || IsID(ref.Name) })
	return slices.SortedFunc(maps.Values(byName), func(a, b Ref) int { return cmp.Compare(a.Name, b.Name) })
}

// WriteRefs writes refs as the answer to the ls-refs command.
func WriteRefs(w *pktline.Writer, refs []Ref) {
	for _, ref := range refs {
		words := []string{ref.ID(), ref.Name}
		if ref.Target != "" {
			words = append(words, "symref-target:"+ref.Target)
		}
		if ref.Tag != "" {
			words = append(words, "peeled:"+ref.Commit)
		}
		w.Line(words...)
	}
	w.Flush()
}

// readRefs reads the answer to the ls-refs command.
func readRefs(r *pktline.Reader) ([]Ref, error) {
	var refs []Ref
	err := r.Section(func(line string) error {
		ref, err := parseRef(line)
		if err != nil {
			return err
		}
		refs = append(refs, ref)
		return checkCount(refs)
	})
	return refs, err
}

func checkCount(refs []Ref) error {
	if len(refs) > maxRefs {
		return fmt.Errorf("it has more than %d refs, which is kreg's limit", maxRefs)
	}
	return nil
}

func parseRef(line string) (Ref, error) {
	words := strings.Split(line, " ")
	if len(words) < 2 {
		return Ref{}, fmt.Errorf("%.100q is not a ref", line)
	}
	ref := Ref{Name: words[1], Commit: words[0]}
	for _, attribute := range words[2:] {
		name, value, _ := strings.Cut(attribute, ":")
		switch name {
		case "symref-target":
			ref.Target = value
		case "peeled":
			ref.Tag = words[0]
			ref.Commit = value
		}
	}
	if !IsID(ref.Commit) || !IsID(ref.ID()) {
		return Ref{}, fmt.Errorf("%.100q does not name a SHA-1 object", line)
	}
	return ref, nil
}

// IsID reports whether s is a whole SHA-1 object ID.
func IsID(s string) bool {
	return plumbing.IsHash(s)
}

package api

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Kind says what a row of the record or a pin is about.
type Kind string

// The kinds of things that a suite fetches.
const (
	KindImage  Kind = ""
	KindFile   Kind = "file"
	KindChart  Kind = "chart"
	KindGit    Kind = "git"
	KindModule Kind = "module"
	// KindMissing is a 404, of a file or an image.
	KindMissing Kind = "missing"
	// KindLive is what cannot be replayed. The row's Reason says why.
	KindLive Kind = "live"
)

// Limits on items.
const (
	// MaxFileSize bounds one stored body.
	MaxFileSize = 32 << 30
	// MaxTextSize is the largest file whose text goes into kreg.lock.
	MaxTextSize = 4 << 10
	// MaxItems bounds one project's pins of all kinds but images.
	MaxItems = 20_000
	// MaxNameLength bounds an address.
	MaxNameLength = 8 << 10
)

// Item is a thing other than an image: what was fetched, and all that a pin of it needs.
// It never holds a secret.
type Item struct {
	Kind Kind `json:"kind"`
	// Name is the address of a file, of a chart's archive or of a git repository.
	// For KindMissing it may also be an image's name, which has no "://".
	Name string `json:"name"`
	// Private says that it was fetched with credentials. It is served only to its project.
	Private bool `json:"private,omitempty"`

	// Accept is the request's header, unless that took anything. It is part of a file's identity.
	Accept string `json:"accept,omitempty"`
	// Digest and Size describe the body, as "sha256:HEX" and in bytes.
	Digest string `json:"digest,omitempty"`
	Size   int64  `json:"size,omitempty"`
	// From is an address that will give the same bytes when Name has moved on.
	From string `json:"from,omitempty"`
	// ContentType is empty for application/octet-stream.
	ContentType string `json:"contentType,omitempty"`
	// Encoding is the Content-Encoding of a server that compresses even when asked not to.
	Encoding string `json:"encoding,omitempty"`
	// Text is the whole body, if that is text of at most MaxTextSize and not private.
	Text string `json:"text,omitempty"`

	// Repository is a Helm repository's address, without /index.yaml.
	Repository string `json:"repository,omitempty"`
	Chart      string `json:"chart,omitempty"`
	Version    string `json:"version,omitempty"`
	// Latest says that the chart had no newer version when it was recorded.
	Latest bool `json:"latest,omitempty"`
	// Series, such as 1.x or 1.2.x, is the widest in which a chart that was not the latest had no newer version.
	Series string `json:"series,omitempty"`

	// Ref is a git ref in full, such as HEAD or refs/tags/v1, or a commit that was asked for by its ID.
	// "refs/*", which has no Commit, stands for branches and tags that are too many to pin.
	Ref    string `json:"ref,omitempty"`
	Commit string `json:"commit,omitempty"`
	// Tag is the ID of an annotated tag's own object, which peels to Commit.
	Tag string `json:"tag,omitempty"`
	// Target is the ref that a symbolic one, such as HEAD, points at.
	Target string `json:"target,omitempty"`
	// Depth is how many commits of history are needed: 0 for a ref that was only listed, and -1 for all.
	Depth int `json:"depth,omitempty"`
}

// Key identifies what was asked for, whatever the answer was: a project has at most one pin for each.
// It is also the key under which the last answer to a GET is stored.
func (i Item) Key() string {
	if i.Ref != "" {
		return i.Name + " " + i.Ref
	}
	if i.Accept != "" {
		return i.Name + " Accept: " + i.Accept
	}
	return i.Name
}

// Host returns the HOST or HOST:PORT of the item's address or, for a missing image, of its name.
func (i Item) Host() string {
	name := i.Name
	if _, rest, hasScheme := strings.Cut(name, "://"); hasScheme {
		name = rest
	}
	host, _, _ := strings.Cut(name, "/")
	return host
}

// Check refuses an item that could not have been fetched.
func (i Item) Check() error {
	kinds := []Kind{KindFile, KindChart, KindGit, KindModule, KindMissing, KindLive}
	switch {
	case i.Name == "" || len(i.Name) > MaxNameLength:
		return fmt.Errorf("the name %.100q is empty, or longer than the limit of %d bytes", i.Name, MaxNameLength)
	case !slices.Contains(kinds, i.Kind):
		return fmt.Errorf("%s cannot be of the kind %.100q", i.Name, i.Kind)
	case i.Digest != "" && !sha256Digest.MatchString(i.Digest):
		return fmt.Errorf("%s: %.100q is not a sha256 digest", i.Name, i.Digest)
	case i.Text != "" && fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(i.Text))) != i.Digest:
		return fmt.Errorf("the text of %s does not have the digest %s; correct kreg.lock", i.Name, i.Digest)
	}
	return nil
}

var sha256Digest = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

// Pull returns the row that says where the item came from.
func (i Item) Pull(source Source) Pull {
	return Pull{Kind: i.Kind, Name: i.Name, Digest: i.Digest, Source: source, Item: &i}
}

// IsImage reports whether the row is an image's.
func (p Pull) IsImage() bool { return p.Kind == KindImage }

// ImagePulls returns the rows of images.
func ImagePulls(pulls []Pull) []Pull {
	return slices.DeleteFunc(slices.Clone(pulls), func(pull Pull) bool { return !pull.IsImage() })
}

// ExpectsMissing reports whether one of the patterns of expectMissing matches an address or an image's name.
// A * stands for any text, slashes included. A pattern may leave out the scheme.
func ExpectsMissing(patterns []string, name string) bool {
	_, withoutScheme, hasScheme := strings.Cut(name, "://")
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return matchWildcards(pattern, name) || (hasScheme && matchWildcards(pattern, withoutScheme))
	})
}

func matchWildcards(pattern, name string) bool {
	parts := strings.Split(pattern, "*")
	rest, ok := strings.CutPrefix(name, parts[0])
	if !ok {
		return false
	}
	if len(parts) == 1 {
		return rest == ""
	}
	for _, part := range parts[1 : len(parts)-1] {
		_, rest, ok = strings.Cut(rest, part)
		if !ok {
			return false
		}
	}
	return strings.HasSuffix(rest, parts[len(parts)-1])
}

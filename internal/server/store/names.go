package store

import (
	_ "crypto/sha256" // go-digest offers only the algorithms that are linked in
	_ "crypto/sha512"
	"fmt"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// Limits on names, from the OCI distribution specification.
const (
	MaxRepositoryLength = 255
	MaxTagLength        = 128
)

// Ref names a blob or a manifest in a repository.
type Ref struct {
	Repo   string
	Digest digest.Digest
}

func (r Ref) String() string { return r.Repo + "@" + string(r.Digest) }

// ParseName reads a name as the /kreg/v1 routes write it, with a tag, a digest, both or neither.
func ParseName(text string) (Name, error) {
	var name Name
	repo, digestText, hasDigest := strings.Cut(text, "@")
	if hasDigest {
		d, err := ParseDigest(digestText)
		if err != nil {
			return Name{}, err
		}
		name.Digest = d
	}
	if i := strings.LastIndexAny(repo, ":/"); i >= 0 && repo[i] == ':' {
		name.Tag = repo[i+1:]
		repo = repo[:i]
		if err := CheckTag(name.Tag); err != nil {
			return Name{}, err
		}
	}
	if host, path, ok := strings.Cut(repo, "/"); ok && strings.Contains(host, ":") {
		repo = imageref.Repository(host, path)
	}
	name.Repo = imageref.Canonical(repo)
	if err := CheckRepository(name.Repo); err != nil {
		return Name{}, err
	}
	return name, nil
}

// ParseNameAndDigest reads a name and, unless it is empty, the digest that came beside it.
func ParseNameAndDigest(text, digest string) (Name, error) {
	name, err := ParseName(text)
	if err == nil && digest != "" {
		name.Digest, err = ParseDigest(digest)
	}
	if err != nil {
		return Name{}, fmt.Errorf("%.300q: %w", text, err)
	}
	return name, nil
}

// String returns the repository, as its upstream calls it, and the tag.
func (n Name) String() string { return imageref.Ref{Repository: n.Repo, Tag: n.Tag}.String() }

// CheckRepository accepts the repository names of the OCI specification.
// It runs on every request, where a regular expression would cost as much as the answer.
func CheckRepository(name string) error {
	if len(name) > MaxRepositoryLength {
		return fmt.Errorf("the repository name has %d characters; the limit is %d", len(name), MaxRepositoryLength)
	}
	for component := range strings.SplitSeq(name, "/") {
		if !validComponent(component) {
			return fmt.Errorf("%q is not a repository name; use lower-case letters and digits, joined by /, ., _ or -", name)
		}
	}
	return nil
}

func validComponent(s string) bool {
	start := 0 // of the separator that ends at i
	for i := range len(s) {
		if c := s[i]; !isLower(c) && !isDigit(c) {
			continue
		}
		if sep := s[start:i]; sep != "" && (start == 0 || !validSeparator(sep)) {
			return false
		}
		start = i + 1
	}
	return s != "" && start == len(s)
}

func validSeparator(s string) bool {
	return s == "." || s == "_" || s == "__" || strings.Trim(s, "-") == ""
}

// CheckTag accepts the tags of the OCI specification.
func CheckTag(tag string) error {
	if len(tag) > MaxTagLength {
		return fmt.Errorf("the tag has %d characters; the limit is %d", len(tag), MaxTagLength)
	}
	if !validTag(tag) {
		return fmt.Errorf("%q is not a tag; use letters, digits, _, . and -, and start with neither . nor -", tag)
	}
	return nil
}

func validTag(tag string) bool {
	for _, c := range []byte(tag) {
		if !isLower(c) && !isUpper(c) && !isDigit(c) && c != '_' && c != '.' && c != '-' {
			return false
		}
	}
	return tag != "" && tag[0] != '.' && tag[0] != '-'
}

// ParseDigest accepts sha256 and sha512 digests.
func ParseDigest(s string) (digest.Digest, error) {
	if !isDigest(s) {
		return "", fmt.Errorf("%.150q is not a sha256 or sha512 digest", s)
	}
	return digest.Digest(s), nil
}

func isDigest(s string) bool {
	algorithm, hex, _ := strings.Cut(s, ":")
	for _, c := range []byte(hex) {
		if !isHex(c) {
			return false
		}
	}
	return (algorithm == "sha256" && len(hex) == 64) || (algorithm == "sha512" && len(hex) == 128)
}

func isHex(c byte) bool { return isDigit(c) || ('a' <= c && c <= 'f') }

func isLower(c byte) bool { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool { return 'A' <= c && c <= 'Z' }
func isDigit(c byte) bool { return '0' <= c && c <= '9' }

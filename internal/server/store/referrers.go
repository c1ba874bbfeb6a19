package store

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"slices"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// upstreamReferrersFile names the file that holds a mirror's last answer about a subject.
func upstreamReferrersFile(mirror string) string {
	if mirror == NoMirror {
		return "upstream.json"
	}
	return "upstream-" + digest.FromString(mirror).Encoded() + ".json"
}

// referrersTag returns the tag under which clients list a subject's referrers
// in a registry that lacks the referrers API.
func referrersTag(subject digest.Digest) string {
	return string(subject.Algorithm()) + "-" + subject.Encoded()[:64]
}

func (s *Store) addReferrer(repo string, m *Manifest) error {
	if m.Subject == "" {
		return nil
	}
	return s.writeFile(s.referrersPath(Ref{repo, m.Subject}, digestPath(m.Digest)), nil, unsynced)
}

// Referrers lists, sorted by digest, the manifests whose subject is given:
// those stored here, those under its referrersTag and those that the first of mirrors listed.
func (s *Store) Referrers(subject Ref, mirrors []string) ([]ocispec.Descriptor, error) {
	digests, err := s.referrerCandidates(subject)
	if err != nil {
		return nil, err
	}
	referrers := []ocispec.Descriptor{}
	for _, d := range digests {
		m, err := s.Manifest(Ref{subject.Repo, d})
		if errors.Is(err, ErrNotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if m.Subject == subject.Digest {
			referrers = append(referrers, m.asReferrer())
		}
	}
	referrers = append(referrers, s.upstreamReferrers(subject, mirrors)...)
	slices.SortStableFunc(referrers, func(a, b ocispec.Descriptor) int { return cmp.Compare(a.Digest, b.Digest) })
	isSame := func(a, b ocispec.Descriptor) bool { return a.Digest == b.Digest }
	return slices.CompactFunc(referrers, isSame), nil
}

// referrerCandidates returns the digests that were noted for a subject, which may be gone by now.
func (s *Store) referrerCandidates(subject Ref) ([]digest.Digest, error) {
	digests, err := listDigests(s.referrersPath(subject, ""))
	if err != nil {
		return nil, err
	}
	tag, err := s.Tag(subject.Repo, referrersTag(subject.Digest))
	if err != nil {
		return nil, err
	}
	if tag.Pushed == "" {
		return digests, nil
	}
	if index, err := s.Manifest(Ref{subject.Repo, tag.Pushed}); err == nil {
		digests = append(digests, index.Children...)
	}
	return digests, nil
}

// upstreamReferrers takes a torn file for a missing one.
func (s *Store) upstreamReferrers(subject Ref, mirrors []string) []ocispec.Descriptor {
	for _, mirror := range mirrors {
		data, err := os.ReadFile(s.referrersPath(subject, upstreamReferrersFile(mirror)))
		if err != nil {
			continue
		}
		var referrers []ocispec.Descriptor
		if err := json.Unmarshal(data, &referrers); err == nil {
			return referrers
		}
	}
	return nil
}

// SetUpstreamReferrers remembers what a mirror lists for a subject.
func (s *Store) SetUpstreamReferrers(subject Ref, mirror string, referrers []ocispec.Descriptor) error {
	defer s.change(subject.Repo)()
	path := s.referrersPath(subject, upstreamReferrersFile(mirror))
	if len(referrers) == 0 {
		return removeFile(path)
	}
	data, err := json.Marshal(referrers)
	if err != nil {
		return err
	}
	return s.writeFile(path, data, unsynced)
}

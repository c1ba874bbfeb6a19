package store

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"slices"

	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"
)

// upstreamReferrersFile holds the upstream's last answer about a subject.
const upstreamReferrersFile = "upstream.json"

// ReferrersTag returns the tag under which clients list a subject's referrers
// in a registry that lacks the referrers API.
func ReferrersTag(subject digest.Digest) string {
	return string(subject.Algorithm()) + "-" + subject.Encoded()[:64]
}

func (s *Store) addReferrer(repo string, m *Manifest) error {
	if m.Subject == "" {
		return nil
	}
	return s.writeFile(s.referrersPath(Ref{repo, m.Subject}, digestPath(m.Digest)), nil, fileMode, unsynced)
}

// Referrers lists, sorted by digest, the manifests whose subject is given:
// those stored here, those under its ReferrersTag and those that the upstream listed.
func (s *Store) Referrers(subject Ref) ([]v1.Descriptor, error) {
	digests, err := listDigests(s.referrersPath(subject, ""))
	if err != nil {
		return nil, err
	}
	tag, err := s.Tag(subject.Repo, ReferrersTag(subject.Digest))
	if err != nil {
		return nil, err
	}
	if tag.Pushed != "" {
		if index, err := s.Manifest(Ref{subject.Repo, tag.Pushed}); err == nil {
			digests = append(digests, index.Children...)
		}
	}

	referrers := []v1.Descriptor{}
	for _, d := range digests {
		m, err := s.Manifest(Ref{subject.Repo, d})
		if errors.Is(err, ErrNotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if m.Subject == subject.Digest {
			referrers = append(referrers, m.Descriptor())
		}
	}
	var upstream []v1.Descriptor
	if data, err := os.ReadFile(s.referrersPath(subject, upstreamReferrersFile)); err == nil && json.Unmarshal(data, &upstream) == nil {
		referrers = append(referrers, upstream...)
	}
	slices.SortStableFunc(referrers, func(a, b v1.Descriptor) int { return cmp.Compare(a.Digest, b.Digest) })
	return slices.CompactFunc(referrers, func(a, b v1.Descriptor) bool { return a.Digest == b.Digest }), nil
}

// SetUpstreamReferrers remembers what the upstream lists for a subject.
func (s *Store) SetUpstreamReferrers(subject Ref, referrers []v1.Descriptor) error {
	defer s.change(subject.Repo)()
	path := s.referrersPath(subject, upstreamReferrersFile)
	if len(referrers) == 0 {
		return removeFile(path)
	}
	data, err := json.Marshal(referrers)
	if err != nil {
		return err
	}
	return s.writeFile(path, data, fileMode, unsynced)
}

package publish

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/kreg-dev/kreg/internal/artifact"
	"github.com/kreg-dev/kreg/internal/imageref"
	"github.com/kreg-dev/kreg/internal/retag"
)

var errTagTaken = errors.New("exists with the digest")

func (p *Publisher) planOne(ctx context.Context, name string) (step, error) {
	var s step
	source, err := p.Client.Home().Parse(name)
	if err != nil {
		return s, err
	}
	if s.destination, err = Destination(p.Client.Home(), name, p.To); err != nil {
		return s, err
	}
	if s.destination.Tag != "" {
		s.destination.Digest = ""
	}
	s.manifest, err = artifact.Read(ctx, artifact.Stored(p.Client, source.Repository), source.Identifier())
	if errors.Is(err, artifact.ErrNotFound) {
		return s, errors.New("kreg does not hold it whole; run `kreg build`, `kreg load` or `kreg pull` first")
	} else if err != nil {
		return s, err
	}
	s.Result = Result{Source: p.Client.Home().Format(source), Name: s.destination.WithDigest("").String(), Digest: s.manifest.Digest.String(), Action: Push}
	if s.isCatalog, err = p.checkOperatorContent(ctx, s.manifest, s.destination); err != nil {
		return s, err
	}
	switch there, err := p.digestAt(ctx, s.destination); {
	case err != nil:
		return s, err
	case there == s.Digest:
		s.Action = Skip
	case there != "" && !p.Overwrite:
		return s, fmt.Errorf("%s %w %s, and this image has %s; use another tag, or move it with --overwrite", s.Name, errTagTaken, there, s.Digest)
	case there != "":
		s.Action, s.Previous = Overwrite, there
	}
	if s.Action != Skip && len(s.manifest.Absent) > 0 {
		return s, fmt.Errorf("kreg lacks %d of the manifests in its index (%s), and a registry wants them all; pull every platform, or load an archive saved with --platform",
			len(s.manifest.Absent), strings.Join(s.manifest.AbsentPlatforms(), ", "))
	}
	s.referrers, err = p.missingReferrers(ctx, source.Repository, s.item)
	s.Referrers = len(s.referrers)
	return s, err
}

// missingReferrers finds what kreg holds about an image, its platforms and those
// referrers in turn, and the destination does not.
func (p *Publisher) missingReferrers(ctx context.Context, repository string, image item) ([]item, error) {
	stored := artifact.Stored(p.Client, repository)
	subjects := append([]*artifact.Manifest{image.manifest}, image.manifest.Children...)
	var missing []item
	for n := 0; n < len(subjects); n++ {
		refs, err := attachedTo(ctx, stored, subjects[n])
		if err != nil {
			return nil, err
		}
		for _, ref := range refs {
			m, err := artifact.Read(ctx, stored, ref.Identifier())
			if errors.Is(err, artifact.ErrNotFound) {
				continue
			} else if err != nil {
				return nil, err
			}
			if ref.Digest != "" {
				subjects = append(subjects, m)
			}
			ref.Repository = image.destination.Repository
			switch there, err := p.digestAt(ctx, ref); {
			case err != nil:
				return nil, err
			case there == "" || there != m.Digest.String() && p.Overwrite:
				missing = append(missing, item{m, ref})
			case there != m.Digest.String():
				p.Log.Warnf("%s exists with other content and stays as it is; --overwrite would move it", ref)
			}
		}
	}
	return missing, nil
}

// attachedTo lists subject's referrers, and the tags that cosign uses instead.
func attachedTo(ctx context.Context, stored *artifact.Repository, subject *artifact.Manifest) ([]imageref.Ref, error) {
	referrers, err := stored.Referrers(ctx, subject.Digest.String())
	var refs []imageref.Ref
	for _, referrer := range referrers {
		if referrer.ArtifactType != retag.NoteType {
			refs = append(refs, imageref.Ref{Digest: referrer.Digest.String()})
		}
	}
	for _, suffix := range []string{".sig", ".att", ".sbom"} {
		refs = append(refs, imageref.Ref{Tag: subject.Digest.Algorithm + "-" + subject.Digest.Hex + suffix})
	}
	return refs, err
}

package catalog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// semverTemplate is opm's olm.semver template. Its keys match in any case.
type semverTemplate struct {
	Schema                       string
	GenerateMajorChannels        bool
	GenerateMinorChannels        bool
	DefaultChannelTypePreference string
	Candidate, Fast, Stable      semverTier
}

type semverTier struct {
	Bundles []struct{ Image string }
}

func parseSemverTemplate(blob []byte) (*semverTemplate, error) {
	var t semverTemplate
	decoder := json.NewDecoder(bytes.NewReader(blob))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&t); err != nil {
		return nil, fmt.Errorf("%w; the keys are GenerateMajorChannels, GenerateMinorChannels, DefaultChannelTypePreference, "+
			"and Candidate, Fast and Stable, each with Bundles: [{Image: NAME}]", plainJSONError(err))
	}
	t.GenerateMinorChannels = t.GenerateMinorChannels || !t.GenerateMajorChannels
	switch preference := t.DefaultChannelTypePreference; {
	case preference != "" && preference != "major" && preference != "minor":
		return nil, fmt.Errorf("DefaultChannelTypePreference is %q; use major or minor", preference)
	case preference == "major" && !t.GenerateMajorChannels, preference == "minor" && !t.GenerateMinorChannels:
		return nil, fmt.Errorf("DefaultChannelTypePreference is %[1]s, but no %[1]s channels are generated; turn them on or remove the preference", preference)
	}
	if len(t.images()) == 0 {
		return nil, errors.New("the template lists no bundles; add them under Candidate, Fast or Stable")
	}
	return &t, nil
}

func (t *semverTemplate) images() []string {
	var images []string
	for _, b := range slices.Concat(t.Candidate.Bundles, t.Fast.Bundles, t.Stable.Bundles) {
		images = append(images, b.Image)
	}
	return images
}

// render builds the template's one package from its resolved images.
func (t *semverTemplate) render(resolved map[string]described) (*Catalog, error) {
	c := &Catalog{}
	pkg := Package{Name: resolved[t.images()[0]].blob.Package}
	for _, tier := range []struct {
		name string
		semverTier
	}{{"candidate", t.Candidate}, {"fast", t.Fast}, {"stable", t.Stable}} {
		var members []described
		for _, b := range tier.Bundles {
			m := resolved[b.Image]
			if m.blob.Package != pkg.Name {
				return nil, fmt.Errorf("%s belongs to the package %q, not %q; write one template for each package", b.Image, m.blob.Package, pkg.Name)
			}
			members = append(members, m)
			c.addBlob(m.blob)
		}
		if len(members) == 0 {
			continue
		}
		entries, err := semverEntries(members)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", tier.name, err)
		}
		// Tiers come in order of stability, so the last one sets the default.
		pkg.DefaultChannel = t.addChannels(c, tier.name, members, entries)
		members[len(members)-1].decorate(&pkg)
	}
	c.Packages = []Package{pkg}
	return c, nil
}

// addChannels spreads a tier's sorted entries over its channels, and returns the
// one that starts at the highest version. As in opm, the preference only breaks a tie.
func (t *semverTemplate) addChannels(c *Catalog, tier string, members []described, entries []Entry) (newest string) {
	for i, m := range members {
		var names []string
		if t.GenerateMajorChannels {
			names = append(names, fmt.Sprintf("%s-v%d", tier, m.version.Major))
		}
		if t.GenerateMinorChannels {
			names = append(names, fmt.Sprintf("%s-v%d.%d", tier, m.version.Major, m.version.Minor))
		}
		if t.DefaultChannelTypePreference == "major" {
			slices.Reverse(names)
		}
		for _, name := range names {
			ch := c.channel(m.blob.Package, name)
			if len(ch.Entries) == 0 {
				newest = name
			}
			ch.Entries = append(ch.Entries, entries[i])
		}
	}
	return newest
}

// semverEntries sorts members by version and returns their entries. The top
// patch of each minor version replaces that of the minor before, and skips all
// other earlier versions. No edge crosses a major version.
func semverEntries(members []described) ([]Entry, error) {
	slices.SortStableFunc(members, func(a, b described) int { return a.version.compare(b.version) })
	entries := make([]Entry, len(members))
	var earlier []string
	var previousTop string
	for i, m := range members {
		if i > 0 && members[i-1].version.EQ(m.version.Version) {
			return nil, fmt.Errorf("%s (%s) and %s (%s) cannot be ordered by version; keep one", members[i-1].blob.Name, members[i-1].version, m.blob.Name, m.version)
		}
		entries[i].Name = m.blob.Name
		endsMajor := i == len(members)-1 || members[i+1].version.Major != m.version.Major
		if endsMajor || members[i+1].version.Minor != m.version.Minor {
			entries[i].Replaces = previousTop
			for _, name := range slices.Sorted(slices.Values(earlier)) {
				if name != previousTop {
					entries[i].Skips = append(entries[i].Skips, name)
				}
			}
			previousTop = m.blob.Name
		}
		earlier = append(earlier, m.blob.Name)
		if endsMajor {
			earlier, previousTop = nil, ""
		}
	}
	return entries, nil
}

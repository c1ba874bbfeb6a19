package catalog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/kreg-dev/kreg/operator/internal/property"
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
		const keys = "GenerateMajorChannels, GenerateMinorChannels, DefaultChannelTypePreference, " +
			"and Candidate, Fast and Stable, each with Bundles: [{Image: NAME}]"
		return nil, fmt.Errorf("%w; the keys are %s", property.PlainJSONError(err), keys)
	}
	if !t.GenerateMajorChannels {
		t.GenerateMinorChannels = true
	}
	if err := t.checkPreference(); err != nil {
		return nil, err
	}
	if len(t.images()) == 0 {
		return nil, errors.New("the template lists no bundles; add them under Candidate, Fast or Stable")
	}
	return &t, nil
}

func (t *semverTemplate) checkPreference() error {
	preference := t.DefaultChannelTypePreference
	if preference == "" {
		return nil
	}
	channelTypes := map[string]bool{"major": t.GenerateMajorChannels, "minor": t.GenerateMinorChannels}
	generated, known := channelTypes[preference]
	if !known {
		return fmt.Errorf("DefaultChannelTypePreference is %q; use major or minor", preference)
	}
	if !generated {
		return fmt.Errorf("DefaultChannelTypePreference is %[1]s, but no %[1]s channels are generated; "+
			"turn them on or remove the preference", preference)
	}
	return nil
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
	first := resolved[t.images()[0]]
	pkg := Package{Name: first.blob.Package}
	// Tiers are in order of stability, so the last that has bundles sets the default.
	tiers := []struct {
		name string
		semverTier
	}{{"candidate", t.Candidate}, {"fast", t.Fast}, {"stable", t.Stable}}
	for _, tier := range tiers {
		members, err := tier.members(pkg.Name, resolved)
		if err != nil {
			return nil, err
		}
		if len(members) == 0 {
			continue
		}
		for _, member := range members {
			c.addBlob(member.blob)
		}
		sortByVersion(members)
		entries, err := semverEntries(members)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", tier.name, err)
		}
		pkg.DefaultChannel = t.addChannels(c, tier.name, members, entries)
		members[len(members)-1].decorate(&pkg)
	}
	c.Packages = []Package{pkg}
	return c, nil
}

// members returns the tier's bundles, which must all belong to pkg.
func (t semverTier) members(pkg string, resolved map[string]described) ([]described, error) {
	var members []described
	for _, b := range t.Bundles {
		member := resolved[b.Image]
		if member.blob.Package != pkg {
			return nil, fmt.Errorf("%s belongs to the package %q, not %q; write one template for each package",
				b.Image, member.blob.Package, pkg)
		}
		members = append(members, member)
	}
	return members, nil
}

// addChannels spreads a tier's sorted entries over its channels, and returns the
// one that starts at the highest version. As in opm, the preference only breaks a tie.
func (t *semverTemplate) addChannels(c *Catalog, tier string, members []described, entries []Entry) (newest string) {
	for i, member := range members {
		for _, name := range t.channelNames(tier, member.version) {
			channel := c.channel(member.blob.Package, name)
			if len(channel.Entries) == 0 {
				newest = name
			}
			channel.Entries = append(channel.Entries, entries[i])
		}
	}
	return newest
}

// channelNames returns the channels of a version in a tier, the preferred one last.
func (t *semverTemplate) channelNames(tier string, v version) []string {
	var names []string
	if t.GenerateMajorChannels {
		names = append(names, fmt.Sprintf("%s-v%d", tier, v.Major))
	}
	if t.GenerateMinorChannels {
		names = append(names, fmt.Sprintf("%s-v%d.%d", tier, v.Major, v.Minor))
	}
	if t.DefaultChannelTypePreference == "major" {
		slices.Reverse(names)
	}
	return names
}

// semverEntries returns the entries of members, which are in version order. The
// top patch of each minor version replaces that of the minor before, and skips
// all other earlier versions. No edge crosses a major version.
func semverEntries(members []described) ([]Entry, error) {
	if err := checkDistinctVersions(members); err != nil {
		return nil, err
	}
	entries := make([]Entry, len(members))
	var earlier []string
	var previousTop string
	for i, member := range members {
		entry := &entries[i]
		entry.Name = member.blob.Name
		endsMajor := i == len(members)-1 || members[i+1].version.Major != member.version.Major
		endsMinor := endsMajor || members[i+1].version.Minor != member.version.Minor
		if endsMinor {
			entry.Replaces = previousTop
			for _, name := range slices.Sorted(slices.Values(earlier)) {
				if name != previousTop {
					entry.Skips = append(entry.Skips, name)
				}
			}
			previousTop = entry.Name
		}
		earlier = append(earlier, entry.Name)
		if endsMajor {
			earlier = nil
			previousTop = ""
		}
	}
	return entries, nil
}

func checkDistinctVersions(sorted []described) error {
	for i := 1; i < len(sorted); i++ {
		a, b := sorted[i-1], sorted[i]
		if a.version.EQ(b.version.Version) {
			return fmt.Errorf("%s (%s) and %s (%s) cannot be ordered by version; keep one",
				a.blob.Name, a.version, b.blob.Name, b.version)
		}
	}
	return nil
}

package retag

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"

	"github.com/kreg-dev/kreg/internal/artifact"
	"github.com/kreg-dev/kreg/internal/client"
	"github.com/kreg-dev/kreg/internal/imageref"
	"github.com/kreg-dev/kreg/internal/lockfile"
)

// NoteType is the artifact type of the referrer that says where an alias came
// from. The image cannot say so itself and keep its digest.
const NoteType = "application/vnd.kreg.alias.v1"

// A note's annotations. Two branches may give one image the same name, and then
// the note with the higher serial number is the later.
const (
	aliasAnnotation  = "dev.kreg.alias"
	serialAnnotation = "dev.kreg.alias.serial"
)

// Aliases lists the stand-ins that were found through a branch.
func Aliases(ctx context.Context, c *client.Client) ([]lockfile.Alias, error) {
	status, err := c.Status(ctx)
	if err != nil {
		return nil, err
	}
	var aliases []lockfile.Alias
	for _, name := range status.StandIns {
		ref, err := imageref.Home{}.Parse(name)
		if err != nil {
			return nil, err
		}
		m, err := artifact.Peek(ctx, artifact.Stored(c, ref.Repository), ref.Identifier())
		if errors.Is(err, artifact.ErrNotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		alias, serial, err := latestNote(ctx, c, ref.WithDigest(m.Digest.String()))
		if err != nil {
			return nil, err
		}
		if serial > 0 {
			aliases = append(aliases, alias)
		}
	}
	return aliases, nil
}

// latestNote returns serial 0 if ref, which has a tag and a digest, has no note.
func latestNote(ctx context.Context, c *client.Client, ref imageref.Ref) (latest lockfile.Alias, serial int, err error) {
	referrers, err := artifact.Stored(c, ref.Repository).Referrers(ctx, ref.Digest)
	for _, note := range referrers {
		var alias lockfile.Alias
		n, _ := strconv.Atoi(note.Annotations[serialAnnotation])
		if note.ArtifactType == NoteType && n > serial && json.Unmarshal([]byte(note.Annotations[aliasAnnotation]), &alias) == nil && alias.Ref() == ref {
			latest, serial = alias, n
		}
	}
	return latest, serial, err
}

// leaveNote leaves none for an alias with a name of kreg's own on either side,
// which kreg.lock cannot hold.
func (r *Retagger) leaveNote(ctx context.Context, m *artifact.Manifest, alias lockfile.Alias) error {
	for _, name := range []string{alias.Name, alias.Source} {
		ref, err := r.Client.Home().Parse(name)
		if _, _, ok := ref.Upstream(); !ok {
			return err
		}
	}
	latest, serial, err := latestNote(ctx, r.Client, alias.Ref())
	if err != nil || latest == alias {
		return err
	}
	text, err := json.Marshal(alias)
	if err != nil {
		return err
	}
	note, err := artifact.About(m, NoteType, map[string]string{aliasAnnotation: string(text), serialAnnotation: strconv.Itoa(serial + 1)})
	if err != nil {
		return err
	}
	return artifact.Store(ctx, r.Client, note, nil, alias.Ref().WithDigest(note.Digest.String()))
}

package source

import (
	"context"
	"errors"
	"fmt"

	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// openImage reads a name as a pod would, through kreg, if that is running: with
// its stand-ins, pins and cache. It asks the image's registry itself only when
// that goes around none of them.
func (o Opener) openImage(ctx context.Context, s *Source) error {
	kreg, err := o.Kreg()
	if err != nil {
		return err
	}
	ref, err := kreg.Home().Parse(s.Name)
	if err != nil {
		return fmt.Errorf("there is no such file, and %w", err)
	}
	host, _, isUpstream := ref.Upstream()
	status, down := kreg.Status(ctx)

	var m *image.Manifest
	switch {
	case !isUpstream:
		if down != nil && o.Start != nil {
			kreg, down = o.Start(ctx)
		}
		if down != nil {
			return down
		}
		m, err = image.Read(ctx, kreg.Through(ref.Repository), ref.Identifier())
		if errors.Is(err, image.ErrNotFound) {
			err = fmt.Errorf("%w; `kreg images` lists what is stored", err)
		}
	case down != nil:
		m, err = o.readDirectly(ctx, ref)
	case imageref.IsLoopback(host):
		// kreg's container has a localhost of its own, and a developer's tags move.
		if m, err = o.readDirectly(ctx, ref); err != nil {
			if stored, missing := image.Read(ctx, kreg.Stored(ref.Repository), ref.Identifier()); missing == nil {
				m, err = stored, nil
			}
		}
	default:
		m, err = image.Read(ctx, kreg.Through(ref.Repository, client.Recorded), ref.Identifier())
		if err != nil && !status.Offline && status.Pins == 0 {
			// The user may have a login, or a route, that the daemon lacks.
			if direct, failed := o.readDirectly(ctx, ref); failed == nil {
				m, err = direct, nil
			}
		}
	}
	if err != nil {
		return err
	}
	s.Ref = ref.WithDigest(m.Digest.String())
	return s.setImage(ctx, m)
}

func (o Opener) readDirectly(ctx context.Context, ref imageref.Ref) (*image.Manifest, error) {
	upstreams, err := o.Upstreams(ctx)
	if err != nil {
		return nil, err
	}
	if o.Lock != nil && ref.Digest == "" {
		lock, err := o.Lock()
		if err != nil {
			return nil, err
		}
		ref.Digest, _ = lock.Lookup(ref)
	}
	host, path, _ := ref.Upstream()
	return image.Read(ctx, upstreams.Repository(host, path).Images(), ref.Identifier())
}

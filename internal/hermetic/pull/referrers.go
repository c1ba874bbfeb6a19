package pull

import (
	"context"

	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// Referrers caches the signatures and the like that the upstream lists for a
// stored image, which ref names by digest.
func (p *Puller) Referrers(ctx context.Context, ref imageref.Ref) error {
	subject, err := image.Read(ctx, p.Kreg.Stored(ref.Repository), ref.Digest)
	if err != nil {
		return err
	}
	from := p.Direct(ref)
	referrers, err := image.ReadReferrers(ctx, from, subject)
	if err != nil {
		return err
	}
	for _, referrer := range referrers {
		if err := from.Copy(ctx, referrer, p.Kreg.Cache(ref.Repository), referrer.Digest.String(), nil); err != nil {
			return err
		}
	}
	return nil
}
